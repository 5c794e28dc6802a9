"""The fallback's cell list, against SciPy and against trying every pair."""

import math

import pytest
import torch
from scipy.spatial import KDTree
from torch.utils._python_dispatch import TorchDispatchMode

from pineugode import ops
from pineugode.ops._fallback import neighbours
from pineugode.ops._fallback.cells import candidates
from tests.ops import cases
from tests.ops.cases import EULER, SOCIAL_FORCE, assert_agree, seeded

DTYPES = [torch.float32, torch.float64]


@pytest.fixture(autouse=True)
def on_the_fallback(monkeypatch):
    monkeypatch.setenv("PINEUGODE_BACKEND", "torch")


@pytest.fixture
def both_ways(monkeypatch):
    """Gives a call's result with a search at any size, and with none."""

    def run(call):
        for few in (0, math.inf):
            for name in ("FEW_AGENTS", "FEW_WALLS", "FEW_WALL_PAIRS"):
                monkeypatch.setattr(neighbours, name, few)
            yield call()

    return run


def scattered(count, side):
    """Points in clusters that lie kilometres apart, of which some share a line or a place."""
    points = side * (torch.rand(count, 2, dtype=torch.float64) - 0.5)
    points[::3] = points[::3].round()
    return points + 7000 * torch.randint(-1, 2, (count, 1)) * (torch.rand(count, 1) < 0.2)


def random_walls(count, side):
    """Of any length up to kilometres. Some are upright, some level and some mere points."""
    along = torch.randn(count, 2) * 10 ** (5 * torch.rand(count, 1) - 1)
    along[::3, 0], along[::4, 1] = 0, 0
    middle = scattered(count, side)
    return torch.stack([middle - along, middle + along], 1)


def as_set(first, second):
    pairs = set(zip(first.tolist(), second.tolist(), strict=True))
    assert len(pairs) == len(first), "a pair is listed twice"
    return pairs


@pytest.mark.parametrize("seed", range(8))
def test_pairs_are_those_of_a_kd_tree(seed):
    torch.manual_seed(seed)
    sizes, reach = [3, 0, 400, 1, 300 + seed], (0.3, 1.0, 2.5, 5.0)[seed % 4]
    position, expected, begin = scattered(sum(sizes), 30), set(), 0
    for scene in position.split(sizes):
        for i, j in KDTree(scene).query_pairs(reach):
            expected |= {(begin + i, begin + j), (begin + j, begin + i)}
        begin += len(scene)
    assert as_set(*neighbours.agent_pairs(sizes, reach, position)(position)) == expected


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("seed", range(8))
def test_every_wall_in_reach_is_found_and_few_others(seed, dtype):
    torch.manual_seed(seed)
    origin = 4e6 * (seed % 2)  # where float32 resolves 0.25 m
    points, walls = ((x + origin).to(dtype) for x in (scattered(500, 60), random_walls(60, 60)))
    groups, wall_groups = torch.randint(3, (500,)), torch.randint(3, (60,))
    reach = torch.tensor([0.4, 1.0, 3.0], dtype=dtype)
    found = as_set(*candidates(points, groups, walls, wall_groups, reach))

    start, end = walls.double()[:, None].unbind(2)
    offset, along = points - start, end - start
    fraction = ((offset * along).sum(-1) / along.square().sum(-1)).nan_to_num().clamp(0, 1)
    reaches = (offset - fraction[..., None] * along).norm(dim=-1) / reach[groups]
    reaches[wall_groups[:, None] != groups] = math.inf
    assert as_set(*(reaches <= 1).nonzero().T) <= found <= as_set(*(reaches < 5).nonzero().T)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (cases.pair_force, {}),
        (cases.wall_force, {}),
        (cases.message_passing, {}),
        (cases.social_force, {"own": True}),
        (cases.social_force_rollout, {"own": True}),
        (cases.formula_crowd_rollout, {"own": True}),
        (cases.graph_rollout, {}),
        (cases.steered_rollout, {"own": True, "solver": EULER}),
    ],
)
def test_a_search_changes_no_value_or_gradient(both_ways, make, options):
    searched, expected = both_ways(seeded(make, **options).to(torch.float64).result_and_grads)
    assert_agree(searched, expected, 1e-10)


def steer(position, velocity, walls, sizes=None, distance=0.3):
    """One Euler step of 0.4 s, with zero weights."""
    weights = ops.GraphWeights(*(0 * x.to(position) for x in cases.graph_weights(2, 0)))
    state, heading = torch.cat([position, 0 * velocity], 1), position.new_zeros(len(position))
    options = {"guide_step": 1.0, "radius": 1.0, "solver": ops.Solver("euler", 0.4)}
    options |= {"walls": walls, "sizes": sizes, "avoidance": ops.Avoidance(distance)}
    return ops.steered_rollout(state, heading, weights, velocity[None], [0.4], **options)[0]


@pytest.mark.parametrize("cutoff", [0.7, 1e30, math.inf])
@pytest.mark.parametrize("wall_sizes", [None, [10, 5, 0, 25]])
def test_gradients_reach_the_ends_of_walls(both_ways, wall_sizes, cutoff):
    torch.manual_seed(0)
    options = {"sizes": [30, 0, 20, 50], "wall_sizes": wall_sizes, "cutoff": cutoff}
    inputs = [scattered(100, 10), random_walls(40, 10), cases.varied([3.0, 1.0], (100,))]
    case = cases.Case(lambda *x: ops.wall_force(*x, **options), inputs, 0).to(torch.float64)
    assert_agree(*both_ways(case.result_and_grads), 1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_walls_confine_slow_and_fast_agents_alike(both_ways, seed):
    torch.manual_seed(seed)
    velocity = torch.randn(200, 2) * 10 ** (3 * torch.rand(200, 1) - 1)
    inputs = [scattered(200, 15), velocity, random_walls(40, 15)]
    case = cases.Case(lambda *x: steer(*x, distance=0), inputs, 0).to(torch.float64)
    searched, expected = both_ways(case.result_and_grads)
    assert expected[-1].any()
    assert_agree(searched, expected, 1e-10)


@pytest.mark.parametrize("lost", [[3], [3, 5, 6], [0, 9], range(3, 7)])
@pytest.mark.parametrize(
    "make", [cases.pair_force, cases.wall_force, cases.social_force, cases.message_passing]
)
def test_nan_shows_where_it_does_without_a_search(both_ways, make, lost):
    case = seeded(make, sizes=(3, 4, 2, 1)).to(torch.float64)
    case.inputs[0].detach()[list(lost), 1] = math.nan
    searched, expected = both_ways(lambda: case.result_and_grads()[:2])
    torch.testing.assert_close(searched, expected, equal_nan=True)


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_wall_that_is_not_finite_shows_in_its_own_scene(both_ways, value):
    torch.manual_seed(0)
    position, walls = torch.rand(6, 2), torch.rand(6, 2, 2)
    walls[3, 1, 0] = value
    options = {"sizes": [2, 3, 1], "wall_sizes": [2, 2, 2]}
    for force in both_ways(lambda: ops.wall_force(position, walls, [1.0, 1.0], **options)):
        assert force.isnan().any(1).tolist() == [False, False, True, True, True, False]


class Largest(TorchDispatchMode):
    """Finds the number of elements of the largest tensor that any op returns."""

    elements = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        if torch.is_tensor(result):
            self.elements = max(self.elements, result.numel())
        return result


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("trouble", ["none", "far", "huge", "inf", "nan", "fast"])
def test_no_tensor_grows_with_the_square(trouble, dtype):
    torch.manual_seed(0)
    agents, side = 3000, 100
    position, velocity = side * torch.rand(agents, 2, dtype=dtype), torch.randn(agents, 2).to(dtype)
    walls = side * torch.rand(1000, 1, 2, dtype=dtype) + torch.randn(1000, 2, 2)
    walls[:10, 0] -= 1e4
    factor = {"far": 1e4, "huge": torch.finfo(dtype).max / side, "inf": math.inf, "nan": math.nan}
    position[100:2000] *= factor.get(trouble, 1)
    velocity[100] *= 1e6 if trouble == "fast" else 1
    state, sizes = torch.cat([position, velocity], 1), [100, agents - 100]
    with Largest() as largest:
        force = ops.social_force(state, position, SOCIAL_FORCE, sizes=sizes, walls=walls, cutoff=2)
        moved = steer(position, velocity, walls, sizes)
    assert largest.elements < 40 * agents
    assert force[:100].isfinite().all()
    assert moved[:100].isfinite().all()
    assert force[100:].isnan().all() == (trouble == "nan")


def test_walls_of_other_scenes_cost_nothing():
    torch.manual_seed(0)
    position, walls = torch.rand(2000, 2), torch.rand(1000, 2, 2)
    options = {"sizes": [4] * 500, "wall_sizes": [2] * 500}
    for cutoff in (5.0, math.inf):
        with Largest() as largest:
            ops.wall_force(position, walls, [1.0, 1.0], cutoff=cutoff, **options)
        assert largest.elements < 40 * len(position)


def test_a_scene_may_have_no_finite_agent(both_ways):
    position, walls = torch.full((5, 2), math.nan), torch.rand(3, 2, 2)
    for moved in both_ways(lambda: steer(position, position, walls)):
        assert moved[:, :2].isnan().all()


def test_transforms_take_every_pair(both_ways):
    case = seeded(cases.social_force, own=True).to(torch.float64)
    expected = torch.autograd.grad(case().sum(), case.inputs[0])
    for grad in both_ways(lambda: torch.func.grad(lambda *x: case.call(*x).sum())(*case.inputs)):
        assert_agree([grad], expected, 1e-10)
