"""Seeded calls with odd values give a right answer or a clear error. The sanitizers run these."""

import inspect
import math
import random

import pytest
import torch

from pineugode import ops
from tests.ops import cases
from tests.ops.cases import assert_agree, seeded

ODD = (math.nan, math.inf, -math.inf, 3e38, -1e30, 1e10, 1e-42, 0.0)
SIZES = (5, 0, 1, 9)
ONE_STEP = {"solver": cases.EULER, "times": (0.1,)}
CROWDS = [cases.pair_force, cases.social_force_rollout, cases.formula_crowd_rollout]
CROWDS += [cases.message_passing, cases.graph_rollout, cases.steered_rollout]
WITH_SETTINGS = [*cases.ROLLOUTS, cases.pair_force, cases.wall_force, cases.message_passing]


def brief(make, seed=0, sizes=SIZES):
    return seeded(make, seed, sizes=sizes, **(ONE_STEP if make in cases.ROLLOUTS else {}))


def spoil(tensor, draw):
    """In place, with odd values in a few places or in all."""
    entries = tensor.detach().view(-1)
    if draw.random() < 0.2:
        entries.fill_(draw.choice(ODD))
    for _ in range(draw.randint(1, 4)):
        entries[draw.randrange(len(entries))] = draw.choice(ODD)


def changing(monkeypatch, make, **changes):
    """Make a case call its op with other arguments."""
    op = getattr(ops, make.__name__)

    def changed(*args, **kwargs):
        given = inspect.signature(op).bind(*args, **kwargs).arguments
        return op(**given | {name: change(given.get(name)) for name, change in changes.items()})

    monkeypatch.setattr(ops, make.__name__, changed)


def check_that_the_first_scene_stays_apart(make, device, sizes, seeds):
    clean = brief(make, sizes=sizes).to(device)
    expected, expected_grad, *_ = clean.result_and_grads()
    rest = (slice(None),) * clean.agent_axis + (slice(sizes[0], None),)
    for seed in seeds:
        case = brief(make, sizes=sizes).to(device)
        case.inputs[0] = case.inputs[0].detach().contiguous().requires_grad_()
        spoil(case.inputs[0][: sizes[0]], random.Random(seed))
        result, grad, *_ = case.result_and_grads()
        assert_agree([result[rest], grad[sizes[0] :]], [expected[rest], expected_grad[sizes[0] :]])


@pytest.mark.parametrize("make", cases.ALL)
def test_an_odd_state_spoils_no_other_scene(device, make):
    check_that_the_first_scene_stays_apart(make, device, SIZES, range(4))


@pytest.mark.parametrize("make", CROWDS)
def test_nor_in_the_cell_list(best_device, make):
    check_that_the_first_scene_stays_apart(make, best_device, (257, 3), range(2))


@pytest.mark.parametrize("make", cases.ALL)
def test_odd_values_in_any_input_repeat_bit_for_bit(best_device, make):
    """Memory that was never written would not."""
    for index in range(len(brief(make).inputs)):
        case = brief(make, index)
        case.inputs[index] = case.inputs[index].contiguous()
        spoil(case.inputs[index], random.Random(index))
        first, second = (case.to(best_device).result_and_grads() for _ in range(2))
        torch.testing.assert_close(first, second, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("make", cases.ALL)
@pytest.mark.parametrize("sizes", [(1,), SIZES])
def test_agents_at_one_point(best_device, make, sizes):
    case = brief(make, sizes=sizes)
    case.inputs[0] = case.inputs[0][:1].expand_as(case.inputs[0])  # with a stride of zero
    results = case.to(best_device).result_and_grads()
    assert all(result.isfinite().all() for result in results)
    assert_agree(results[:1], [case.to(torch.float64)()], 1e-3)


@pytest.mark.parametrize("value", [math.nan, math.inf, 1e30])
@pytest.mark.parametrize("far_walls", [0, 60])
def test_steering_passes_over_a_wall_that_is_not_finite(device, monkeypatch, value, far_walls):
    def with_odd_wall(walls):
        odd = walls.new_tensor([[[value, 100], [100, 100]]])
        return torch.cat([odd, odd.new_full((far_walls, 2, 2), 200), walls])

    expected = brief(cases.steered_rollout).to(device).result_and_grads()
    changing(monkeypatch, cases.steered_rollout, walls=with_odd_wall)
    assert_agree(brief(cases.steered_rollout).to(device).result_and_grads(), expected)


@pytest.mark.parametrize("make", WITH_SETTINGS)
def test_extreme_settings(best_device, monkeypatch, make):
    """A leader's step of 1e-320 s would overflow the index of its samples."""
    parameters = inspect.signature(getattr(ops, make.__name__)).parameters
    for name in {"cutoff", "radius", "leader_step", "guide_step", "max_braking"} & {*parameters}:
        for value in (1e-320, 1e-12, 1e38, 1e300, math.inf, math.nan):
            with monkeypatch.context() as patch:
                changes = {name: lambda _, value=value: value}
                if name == "leader_step" and value < 1:
                    changes["times"] = lambda _, value=value: [value]
                changing(patch, make, **changes)
                case = brief(make)
                if value in (1e-12, 1e38, math.inf):
                    assert_agree([case.to(best_device)()], [case.to(torch.float64)()], 1e-3)
                else:
                    with pytest.raises(ValueError, match=f"{name} must be"):
                        case.to(best_device)()
