"""Steps, batches, orders of agents and threads: what must not change a result."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from pineugode import ops
from tests.ops import cases
from tests.ops.cases import IDM, SOCIAL_FORCE, assert_agree, seeded


def all_equal(results, references):
    return all(torch.equal(a, b) for a, b in zip(results, references, strict=True))


@pytest.mark.parametrize(
    ("times", "step", "steps"),
    [([4.8], 0.4, 12), (torch.tensor([4.8]), 0.4, 12), ([1.0], 0.3, 4), ([0.05], 0.4, 1)],
)
def test_an_interval_takes_the_fewest_equal_steps(device, times, step, steps):
    """A walker who wants to stand loses the same share of speed in each Euler step."""
    state, goal = torch.tensor([[0.0, 0, 1, 0]], device=device), torch.ones(1, 2, device=device)
    solver = ops.Solver("euler", step)
    path = ops.social_force_rollout(state, goal, [0, 2, 0, 1, 0, 1], times, solver=solver)
    expected = (1 - float(times[0]) / steps / 2) ** steps
    assert path[0, 0, 2].item() == pytest.approx(expected, rel=1e-5)


def test_rk4_sees_the_leader_at_its_inner_stages(device):
    """A leader sampled coarsely on a straight line is the same as one sampled finely."""

    def follow(samples):
        time = torch.linspace(0, 4, samples, device=device)
        leader = torch.stack([10 * time, 12 - time], 1)[:, None]
        state, solver = leader.new_tensor([[-20, 14]]), ops.Solver("rk4", 0.5)
        return ops.idm_rollout(
            state, leader, IDM, [4], leader_step=4 / (samples - 1), solver=solver
        )

    torch.testing.assert_close(follow(2), follow(17))
    torch.testing.assert_close(follow(9), follow(17))


def test_platoons_follow_their_own_leaders(device):
    torch.manual_seed(0)
    state, leader = (x.to(device) for x in cases.platoons((2, 3), 2.0))

    def roll_out(cars, leaders, sizes):
        return ops.idm_rollout(
            state[cars], leader[:, leaders], IDM, [2.0], leader_step=0.25, sizes=sizes
        )

    apart = [roll_out(slice(2), [0], [2]), roll_out(slice(2, 5), [1], [3])]
    torch.testing.assert_close(roll_out(slice(5), [0, 1], [2, 3]), torch.cat(apart, 1))


def crowd_rollouts(device, agents, spread):
    """Functions from (rows, sizes) to a rollout of those rows of one seeded crowd."""
    torch.manual_seed(0)
    state = torch.cat([spread * torch.rand(agents, 2), torch.randn(agents, 32)], 1).to(device)
    goal, heading = 9 * torch.rand(agents, 2).to(device), 6 * torch.rand(agents).to(device)
    weights = ops.GraphWeights(*(x.to(device) for x in cases.graph_weights(32, 30)))
    gentle = [1.3, 0.5, 0.05, 1.0, 0, 1]
    return [
        lambda rows, sizes: ops.graph_rollout(
            state[rows], heading[rows], weights, [0.2], radius=3.0, sizes=sizes
        ),
        lambda rows, sizes: ops.social_force_rollout(
            state[rows, :4], goal[rows], gentle, [0.2], sizes=sizes
        ),
    ]


def test_batch_mates_change_no_bit(fused_device):
    for roll_out in crowd_rollouts(fused_device, 90, spread=5):
        alone = roll_out(slice(11, 30), [19])
        assert torch.equal(roll_out(slice(90), [4, 7, 19, 60])[:, 11:30], alone)
        assert torch.equal(roll_out(slice(10, 33), [1, 19, 3])[:, 1:20], alone)


def test_two_hundred_neighbours_all_count_in_any_order(device):
    for roll_out in crowd_rollouts(device, 200, spread=2):
        order, whole = torch.randperm(200), roll_out(slice(200), [200])
        torch.testing.assert_close(roll_out(order, [200]), whole[:, order], atol=1e-4, rtol=1e-4)
        without_last = roll_out(slice(199), [199])
        assert (without_last != whole[:, :199]).any(-1).all()


@pytest.mark.parametrize("make", cases.ALL)
def test_repeats_and_thread_counts_change_no_bit(best_device, make):
    case = seeded(make, sizes=(40, 9, 70, 33, 2, 100, 65)).to(best_device)
    expected, threads = case.result_and_grads(), torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            assert all_equal(case.result_and_grads(), expected)
    finally:
        torch.set_num_threads(threads)


def test_python_threads_can_share_inputs(best_device):
    case = seeded(cases.graph_rollout).to(best_device)
    with ThreadPoolExecutor(4) as pool:
        assert all_equal(pool.map(lambda _: case(), range(8)), [case()] * 8)


@pytest.mark.parametrize("make", cases.ROLLOUTS)
def test_nan_shows_in_its_own_scene_only(device, make):
    case = seeded(make, sizes=(3, 4, 2)).to(device)
    clean = case().detach()
    with torch.no_grad():
        case.inputs[0][3, 0] = torch.nan
    path, state_grad, *_ = case.result_and_grads()
    others = [0, 1, 2, 7, 8]
    assert path[-1, 3:5].isnan().any(-1).all()
    assert_agree([path[:, others]], [clean[:, others]], 1e-6)
    assert state_grad[others].isfinite().all()


def test_a_far_origin_costs_float64_nothing():
    torch.manual_seed(0)
    state, goal = cases.crowd((6,)).double(), 7 * torch.rand(6, 2).double()
    shift = torch.tensor([388096, 3948996, 0, 0], dtype=torch.float64)
    near = ops.social_force_rollout(state, goal, SOCIAL_FORCE, [2.0])
    far = ops.social_force_rollout(state + shift, goal + shift[:2], SOCIAL_FORCE, [2.0])
    torch.testing.assert_close(far - shift, near, atol=1e-3, rtol=0)
