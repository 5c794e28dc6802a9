"""`steered_rollout` against a reference, and its guide, routes and checks."""

import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from pineugode import ops
from tests.ops import cases
from tests.ops.walking import walk


def dodge(r, v):
    """From docs/ops.md, with the plane as complex numbers, for a pair well within the radius."""
    speed = max(abs(v), 0.2)

    def clear(miss, clearance):
        way = miss + 0.15 * (clearance - abs(miss)) * -1j * v / speed
        target = clearance * way / max(abs(way), 0.1 * clearance)
        return target - miss if clearance - abs(miss) > 1e-5 else 0

    time = np.clip(-(r * v.conjugate()).real / speed**2, 0, 0.8)
    swerve = clear(r + time * v, min(0.3, abs(r))) / max(time, 0.4)
    return swerve + clear(r + 0.4 * (v + swerve), 0.3) / 0.4


def steered_above_a_floor(x, v, free):
    for _ in range(6):
        before = v.copy()
        for i in np.flatnonzero(free):
            for j in np.delete(np.arange(len(x)), i):
                v[i] += dodge(x[i] - x[j], before[i] - before[j]) * (0.5 if free[j] else 1)
            if (through := 0.15 - (x[i] + 0.4 * v[i]).imag) > 1e-5:
                v[i] += 1j * through / 0.4
    return v


def test_euler_steps_match_plain_loops_around_the_graph_rollout():
    torch.manual_seed(0)
    weights = ops.GraphWeights(*(0.5 * x.double() for x in cases.graph_weights(8, 3)))
    state, heading = torch.randn(12, 7).double() / 2, 6 * torch.rand(12).double()
    state[:, :2] = 0.2 + 2 * torch.rand(12, 2)
    guide, free = torch.randn(3, 12, 2).double() / 2, torch.arange(12) % 5 > 0
    options = {"radius": 20.0, "solver": ops.Solver("euler", 0.4)}
    floor = torch.tensor([[[-50.0, 0], [50, 0]]]).double()
    path = ops.steered_rollout(
        state, heading, weights, guide, [1.6], guide_step=0.5, free=free, walls=floor, **options
    )

    for time in 0, 0.4, 0.8, 1.2:
        shares = [np.interp(time, [0, 0.5, 1], knot) for knot in np.eye(3)]
        moving = state.clone()
        moving[:, 2:4] += sum(share * knot for share, knot in zip(shares, guide, strict=True))
        change = ops.graph_rollout(moving, heading, weights, [0.4], **options)[0] - moving
        x, v = moving[:, :4].contiguous().numpy().view(complex).T.copy()
        change[:, :2] = 0.4 * torch.view_as_real(torch.tensor(steered_above_a_floor(x, v, free)))
        change[~free, 2:4] = 0
        state = state + change
    assert_close(path[0], state)


@pytest.mark.parametrize("step", [0.1, 0.4, 1 / 3])
def test_each_euler_step_uses_its_own_knot_alone(device, step):
    guide = torch.rand(31, 1, 2, device=device, requires_grad=True)
    state, weights = guide.new_zeros(1, 34), cases.graph_weights(32, 30)
    idle = ops.GraphWeights(*(0 * weight.to(device) for weight in weights))
    times = step * torch.arange(1.0, 31)  # with float32's rounding
    options = {"guide_step": step, "radius": 1.0, "solver": ops.Solver("euler", step)}
    path = ops.steered_rollout(state, state[:, 0], idle, guide, times, **options)[..., :2]
    assert_close(path, step * guide[:30].cumsum(0))
    for k in 3, 7, 13, 30:
        (grad,) = torch.autograd.grad(path[k - 1].sum(), guide, retain_graph=True)
        assert_close(grad[:k], torch.full_like(grad[:k], step), atol=0, rtol=1e-5)
        assert not grad[k:].any()


def test_the_guide_is_linear_between_knots_and_then_held(device):
    path = walk(device, [[0, 0]], [[[0, 1]], [[2, 1]]], 2, 1.0, solver=ops.Solver("rk4", 0.5))
    assert_close(path[:, 0], torch.tensor([[0.0, 0], [1, 1], [3, 2]]))


def arguments(**changes):
    torch.manual_seed(0)
    return {
        "state": torch.zeros(1, 34),
        "heading": torch.zeros(1),
        "weights": cases.graph_weights(32, 30),
        "guide": torch.tensor([[[3.0, 0]]]),
        "times": [0.4],
        "guide_step": 0.4,
        "radius": 3.0,
        "solver": ops.Solver("euler", 0.4),
        **changes,
    }


def test_walls_that_need_gradients_get_them():
    walls = torch.tensor([[[0.5, -1], [0.5, 1]]], requires_grad=True)
    ops.steered_rollout(**arguments(walls=walls))[0, 0, 0].backward()
    assert walls.grad[0, :, 0].sum().item() == pytest.approx(1)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"guide": torch.zeros(0, 1, 2)}, ValueError, "at least one knot"),
        ({"guide": torch.zeros(3, 2, 2)}, ValueError, r"shape \[knots, 1, 2\]"),
        ({"guide_step": 0.0}, ValueError, "guide_step must be"),
        ({"free": torch.ones(1)}, TypeError, "dtype bool"),
        ({"free": torch.ones(2, dtype=torch.bool)}, ValueError, "free must have shape"),
        ({"free": torch.ones(1, dtype=torch.bool, device="meta")}, ValueError, "free is on meta"),
        ({"walls": torch.zeros(1, 4)}, ValueError, "walls must have shape"),
        ({"avoidance": 0.3}, TypeError, "must be an Avoidance"),
    ],
)
def test_bad_arguments(changes, error, message):
    with pytest.raises(error, match=message):
        ops.steered_rollout(**arguments(**changes))


@pytest.mark.parametrize(
    ("name", "value"),
    [("distance", -1), ("wall_distance", 0), ("look_ahead", math.inf), ("response", math.nan)],
)
def test_bad_avoidance(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        ops.Avoidance(**{name: value})
