"""Known values and hard cases of the laws, on every back end."""

import math

import pytest
import torch

from pineugode import ops
from tests.ops.cases import IDM, SOCIAL_FORCE

FIRM_WALLS = [*SOCIAL_FORCE[:4], 50.0, 0.2]


@pytest.fixture
def tensor(device):
    return lambda values: torch.tensor(values, dtype=torch.float32, device=device)


def test_idm_brakes_when_closing_in(tensor):
    acceleration = ops.idm_acceleration(tensor(30), tensor(20), tensor(10), IDM)
    assert acceleration.item() == pytest.approx(-4.52, abs=0.005)


@pytest.mark.parametrize("length", [0.0, 4.5, 18.0])
def test_idm_settles_at_the_equilibrium_gap(tensor, length):
    leader = tensor([[[0, 29.466]], [[29.466 * 200, 29.466]]])
    path = ops.idm_rollout(
        tensor([[-30 - length, 29]]),
        leader,
        [33.34, 0.9, 2.5, 2.0, 4.0],
        [200.0],
        leader_step=200.0,
        length=length,
        solver=ops.Solver("rk4", 0.5),
    )
    assert (leader[1, 0, 0] - path[0, 0, 0] - length).item() == pytest.approx(46.476, abs=0.01)


@pytest.mark.parametrize("method", ["euler", "rk4", "dopri5"])
def test_hard_braking_stops_and_never_reverses(tensor, method):
    overlapping_leader = tensor([[[-1, 0]], [[-1, 0]]])
    times = [0.1 * step for step in range(11)]
    path = ops.idm_rollout(
        tensor([[0, 2]]), overlapping_leader, IDM, times, leader_step=1.0, solver=ops.Solver(method)
    )
    position, speed = path[:, 0].T
    assert speed[1].item() == pytest.approx(2 - 0.9, abs=1e-4)
    assert speed[-1] == 0
    assert position.diff().min() >= (-1e-5 if method == "dopri5" else 0)


def test_no_gap_means_capped_braking(tensor):
    gap = tensor([1e-6, 0, -10, 10]).requires_grad_()
    acceleration = ops.idm_acceleration(gap, tensor([2] * 4), tensor([0] * 4), IDM)
    assert acceleration[:3].tolist() == [-9] * 3
    assert acceleration[3] > 0
    assert torch.autograd.grad(acceleration.sum(), gap)[0].isfinite().all()


def test_singular_places_have_bounded_forces_and_gradients(tensor):
    on_one_point, on_goal, on_wall = [1, 1, 1, 0], [5, 5, 0, 0], [9, 0, 0, 0]
    state = tensor([on_one_point, on_one_point, on_goal, on_wall]).requires_grad_()
    goal = tensor([[9, 1], [9, 1], [5, 5], [9, 9]]).requires_grad_()
    parameters = tensor(SOCIAL_FORCE).requires_grad_()
    walls = tensor([[[8, 0], [10, 0]], [[9, 0], [9, 0]]])
    force = ops.social_force(state, goal, parameters, walls=walls)
    assert force.abs().max() < 5
    assert force[2].abs().max() < 1e-4
    for grad in torch.autograd.grad(force.sum(), [state, goal, parameters]):
        assert grad.abs().max() < 1e4


def test_messages_between_agents_on_one_point_are_smooth(tensor):
    state = tensor([[1, 1, 0, 0]] * 2).requires_grad_()
    terms, edge = tensor([[0.3] * 32] * 2), tensor([[1] * 5] * 32)
    inbox = ops.message_passing(state, tensor([0, 1]), terms, terms, edge, radius=2.0)
    torch.testing.assert_close(inbox, torch.full_like(inbox, (0.6 + 0.01) / 2))
    assert torch.autograd.grad(inbox.sum(), state)[0].abs().max() < 100


def test_a_runner_stays_inside_a_wall(tensor):
    path = ops.social_force_rollout(
        tensor([[-0.3, 0, 2, 0]]),
        tensor([[10, 0]]),
        FIRM_WALLS,
        [0.4 * step for step in range(1, 13)],
        walls=tensor([[[0, -5], [0, 5]]]),
    )
    assert path[:, 0, 0].max() < 0


def test_each_term_has_its_closed_form(tensor):
    state = tensor([[0, 0, 0.5, 0], [0.6, 0.8, 0, 0]])
    goal, walls = tensor([[0, 7], [0.6, 1.05]]), tensor([[[-3, -0.5], [0, -0.5]]])
    terms = [
        ops.goal_force(state, goal, [1.3, 0.5]),
        ops.pair_force(state[:, :2], [3.3, 0.4]),
        ops.wall_force(state[:, :2], walls, [10.0, 0.3]),
    ]
    from_corner = math.hypot(0.6, 1.3)
    expected = [
        tensor([[-1, 2.6], [0, 1.3]]),
        3.3 * math.exp(-1 / 0.4) * tensor([[-0.6, -0.8], [0.6, 0.8]]),
        10 * tensor([[0, math.exp(-0.5 / 0.3)], [0, 0]])
        + 10 * math.exp(-from_corner / 0.3) / from_corner * tensor([[0, 0], [0.6, 1.3]]),
    ]
    torch.testing.assert_close(terms, expected)
    torch.testing.assert_close(ops.social_force(state, goal, SOCIAL_FORCE, walls=walls), sum(terms))


def test_repulsion_is_accurate_at_every_distance(tensor):
    distance = tensor([0.02 * 1.1**k for k in range(75)])
    position = torch.nn.functional.pad(distance[:, None, None], (0, 1, 1, 0)).flatten(0, 1)
    force = ops.pair_force(position, [1.0, 0.5], sizes=[2] * 75, cutoff=math.inf)
    expected = (-2 * distance.double()).exp().float()
    torch.testing.assert_close(force[1::2, 0], expected, rtol=2e-5, atol=0)


def test_only_walls_within_the_cutoff_act_however_far_one_walks(tensor):
    fence = [[[x, 1], [x + 1, 1]] for x in range(20, 30)]
    distant = [[[x, 500], [x + 1, 500]] for x in range(1000)]

    def end_of_walk(walls):
        state, goal = tensor([[0, 0, 1.3, 0]]), tensor([[99, 0]])
        solver = ops.Solver("euler", 0.25)
        return ops.social_force_rollout(
            state, goal, SOCIAL_FORCE, [20.0], walls=tensor(walls), solver=solver
        )[0, 0]

    assert end_of_walk(fence)[1] < -0.3
    torch.testing.assert_close(end_of_walk(distant + fence), end_of_walk(fence))
