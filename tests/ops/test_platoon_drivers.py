"""`driver_rollout`: its memories against closed forms, and what its guard promises."""

import math

import pytest
import torch

from pineugode import ops
from tests.ops.cases import EULER, weight


def network(push=0.0, scale=0.0):
    """Random layers, whose output has this scale, around a constant acceleration."""
    layers = [weight(32, 9), weight(32), weight(32, 32), weight(32), scale * weight(1, 32)]
    return ops.DriverWeights(*layers, torch.tensor([push]))


def roll_out(device, position, speed, leader, weights, **settings):
    """One platoon, behind a leader's [steps, 2], with a sample and an output every 0.1 s."""
    state = torch.cat([torch.stack([position, speed], 1), torch.zeros(len(speed), 6)], 1)
    return ops.driver_rollout(
        state.to(device),
        leader[:, None].to(device),
        ops.DriverWeights(*(layer.to(device) for layer in weights)),
        [0.1 * step for step in range(len(leader))],
        leader_step=0.1,
        **{"solver": EULER, **settings},
    ).cpu()


def gaps(leader, path):
    return -torch.cat([leader[:, :1], path[..., 0]], 1).diff()


def braking_leader(speed, rate, start=0.0):
    time = 0.1 * torch.arange(200)
    braked = (time - start).clamp(0, speed / rate)
    way = speed * (time.clamp(max=start) + braked) - rate * braked**2 / 2
    return torch.stack([way, speed - rate * braked], 1)


def test_memories_approach_a_steady_situation_exponentially(device):
    time = 0.1 * torch.arange(21)
    leader = torch.stack([17 + 7 * time, 5 + 0 * time], 1)
    settings = {"solver": ops.Solver("rk4", 0.1), "fading": (0.5, 2.0)}
    path = roll_out(device, torch.zeros(1), torch.tensor([7.0]), leader, network(), **settings)
    felt = torch.tensor([math.log(20), math.log(10), 2])
    expected = torch.cat([felt * (1 - math.exp(-2 / tau)) for tau in (0.5, 2.0)])
    torch.testing.assert_close(path[-1, 0, 2:], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("seed", range(5))
def test_no_network_and_no_start_leads_to_a_collision(device, seed):
    torch.manual_seed(seed)
    # The leader lurches and stops dead, and its speeds have nothing to do with its path.
    way = (3 * torch.rand(80) * (torch.rand(80) < 0.5)).cumsum(0)
    leader = torch.stack([way - way[0], 30 * torch.rand(80)], 1)
    start = -(0.11 + 20 * torch.rand(40) ** 3).cumsum(0), 40 * torch.rand(40), leader
    weights = network(push=3.0, scale=20.0)
    path = roll_out(device, *start, weights)
    assert gaps(leader, path).min() > 0.099
    assert path[..., 0].diff(dim=0).min() >= 0
    assert gaps(leader, roll_out(device, *start, weights, guard=None)).min() < 0


@pytest.mark.parametrize("rate", [3.0, 6.0, 8.0])
def test_brakes_suffice_behind_a_leader_who_brakes_hard(device, rate):
    leader = braking_leader(30.0, rate, start=2.0)
    start = -25 * torch.arange(1.0, 7), torch.full((6,), 30.0)
    path = roll_out(device, *start, leader, network(push=2.0))
    speed = path[..., 0].diff(dim=0) / 0.1
    assert (speed.diff(dim=0) / 0.1).min() > -9.05
    assert gaps(leader, path)[-1].tolist() == pytest.approx([0.1] * 6, abs=0.01)


def test_the_guard_leaves_ordinary_driving_alone(device):
    torch.manual_seed(0)
    start = -30 * torch.arange(1.0, 5), torch.full((4,), 10.0), braking_leader(10.0, 1.0)[:30]
    weights = network(scale=1.0)
    guarded, free = (roll_out(device, *start, weights, guard=own) for own in (ops.Guard(), None))
    assert torch.equal(guarded, free)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fading": (1.0,)}, "two times"),
        ({"fading": (1.0, 0.0)}, "fading must be"),
        ({"guard": ops.Guard(reaction=0.0)}, "guard's reaction"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        roll_out("cpu", torch.zeros(1), torch.zeros(1), torch.ones(2, 2), network(), **settings)
