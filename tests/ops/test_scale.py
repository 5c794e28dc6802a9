"""Scenes far too large for all their pairs, against SciPy; and the memory that they ask for."""

import itertools
import math

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from torch.profiler import ProfilerActivity, profile

from pineugode import ops
from tests.ops import cases
from tests.ops.cases import SOCIAL_FORCE, assert_agree, seeded
from tests.ops.test_large import spread_out
from tests.ops.test_numerics import crowd_rollouts

CROWDS = [cases.social_force_rollout, cases.formula_crowd_rollout, cases.steered_rollout]
CROWDS += [cases.graph_rollout, cases.message_passing]


def corridor(count, angle):
    along = (torch.rand(count, 2) - 0.5) * torch.tensor([count / 4, 4])
    return ops.into_frame(along, torch.tensor(angle))


def square(count, density=1.0):
    return (torch.rand(count, 2) - 0.5) * (count / density) ** 0.5


LAYOUTS = {
    "square": square,
    "sparse": lambda n: square(n, 0.02),
    "along x": lambda n: corridor(n, 0.0),
    "along y": lambda n: corridor(n, math.pi / 2),
    "slanted": lambda n: corridor(n, 0.7),
    "outliers": lambda n: torch.cat(
        [square(n - 8), 1e4 * torch.randn(4, 2).repeat(2, 1) + square(8)]
    ),
    "clusters": lambda n: square(n, 50) + 500 * torch.randn(40, 2)[torch.randint(40, (n,))],
    "on cell edges": lambda n: square(n, 0.5).round() / 2,
}


def over_pairs(position, reach, term):
    """Each agent's sum of term(offset, distance) over SciPy's pairs."""
    points = position.double().cpu().numpy()
    i, j = KDTree(points).query_pairs(reach, output_type="ndarray").T
    i, j = np.concatenate([i, j]), np.concatenate([j, i])
    offset = torch.from_numpy(points[i] - points[j])
    terms = term(offset, offset.norm(dim=1, keepdim=True))
    return terms.new_zeros(len(points), terms.shape[1]).index_add(0, torch.from_numpy(i), terms)


@pytest.mark.parametrize("count", [257, 1000, 9000])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_pair_counts_once(best_device, layout, count):
    torch.manual_seed(count)
    position = LAYOUTS[layout](count).to(best_device)
    # With so long a range, one pair more or less is a force of one.
    force = ops.pair_force(position, [1.0, 1e9], cutoff=2.1)
    expected = over_pairs(position, 2.1, lambda offset, d: offset / d.clamp(min=0.01))
    torch.testing.assert_close(force.double().cpu(), expected, atol=2e-3, rtol=0)

    ones = position.new_ones(count, 32)
    state, edge = torch.cat([position, position], 1), position.new_zeros(32, 5)
    inbox = ops.message_passing(state, ones[:, 0], ones, 0 * ones, edge, radius=2.1)
    weight = over_pairs(position, 2.1, lambda _, d: (1 - d**2 / 2.1**2) ** 2)
    torch.testing.assert_close(
        inbox[:, :1].double().cpu(), weight / (1 + weight), atol=1e-5, rtol=0
    )


def test_streams_that_cross_keep_their_neighbours(best_device):
    """The cells outlive a step. Each step must still see everyone in reach."""
    torch.manual_seed(0)
    position = square(3000)
    state = torch.cat([position, torch.randn(3000, 2)], 1).to(best_device)
    times, solver = [0.05 * k for k in range(1, 21)], ops.Solver("euler", 0.05)
    coasting = [0, 1e9, 0.1, 1e9, 0, 1]
    path = ops.social_force_rollout(state, state[:, :2], coasting, times, cutoff=2.0, solver=solver)
    for before, after in itertools.pairwise(path):
        expected = over_pairs(before[:, :2], 2.0, lambda offset, d: offset / d.clamp(min=0.01))
        force = (after - before)[:, 2:].double().cpu() / (0.05 * 0.1)
        torch.testing.assert_close(force, expected, atol=0.01, rtol=0)


def test_a_small_scene_beside_a_large_one_is_unchanged(best_device):
    for roll_out in crowd_rollouts(best_device, 420, spread=12):
        assert_agree([roll_out(slice(420), [20, 400])[:, :20]], [roll_out(slice(20), [20])], 1e-6)


@pytest.mark.parametrize("make", CROWDS)
def test_repeats_and_thread_counts_change_no_bit(best_device, make):
    case = spread_out(seeded(make, sizes=(900, 40)), (900, 40), 0.5).to(best_device)
    expected, threads = case.result_and_grads(), torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            assert all(map(torch.equal, case.result_and_grads(), expected))
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize("value", [math.nan, math.inf, 1e30])
def test_a_diverged_crowd_shows_and_spares_other_scenes(best_device, value):
    """As one cell, 300,000 agents would take hours."""
    torch.manual_seed(0)
    state = torch.cat([square(300_400), torch.zeros(300_400, 2)], 1).to(best_device)
    state[300_000:, :2] = square(400)

    def roll_out(state, sizes):
        goal = torch.zeros_like(state[:, :2])
        return ops.social_force_rollout(state, goal, SOCIAL_FORCE, [0.1], sizes=sizes)[0]

    state[:300_000, 0] = value
    result = roll_out(state, [300_000, 400])
    assert not (result[:300_000, 0].abs() < 1e20).any()
    assert_agree([result[300_000:]], [roll_out(state[300_000:], [400])], 1e-5)


def test_an_infinite_cutoff_reaches_everyone(best_device):
    torch.manual_seed(0)
    position = 100 * square(400).to(best_device)
    force = ops.pair_force(position, [1.0, 1e9], cutoff=math.inf)
    assert_agree([force], [over_pairs(position, math.inf, lambda offset, d: offset / d)])


def bytes_allocated(call):
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        call()
    return sum(max(event.self_cpu_memory_usage, 0) for event in profiler.events())


needs_kernels = pytest.mark.skipif("cpu" not in ops.backends(), reason="there are no CPU kernels")


@needs_kernels
@pytest.mark.parametrize("make", [cases.social_force_rollout, cases.steered_rollout])
def test_a_crowd_takes_under_a_kilobyte_an_agent(make):
    count = 30_000
    case = spread_out(seeded(make, sizes=(count,), times=(0.2,)), (count,), 0.5)
    assert 4 * count < bytes_allocated(case) - case().nbytes < 1000 * count


@needs_kernels
@pytest.mark.parametrize(
    ("make", "sizes"), [(cases.idm_rollout, (100,)), (cases.social_force_rollout, (300,))]
)
def test_the_gradient_takes_memory_by_the_root_of_the_steps(make, sizes):
    def needed(steps):
        options = {"solver": ops.Solver("euler", 1 / steps), "times": (1.0,)}
        return bytes_allocated(seeded(make, sizes=sizes, **options).to("cpu").result_and_grads)

    assert needed(400) < needed(10_000) < 5 * needed(400)
