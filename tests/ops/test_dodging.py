"""The agents of a steered rollout keep apart, and are otherwise left alone."""

import math

import pytest
import torch
from torch.testing import assert_close

from pineugode import ops
from tests.ops.walking import nearest, random_crowds, straight, walk


@pytest.mark.parametrize(("density", "step"), [(0.3, 0.4), (1.0, 0.4), (1.0, 0.5)])
def test_random_crowds_keep_apart(best_device, density, step):
    torch.manual_seed(0)
    start, velocity = random_crowds(40, 50, density, top_speed=3)

    def shares_that_touch(**options):
        path = walk(best_device, start, velocity, step=step, sizes=[50] * 40, **options)
        return [(least < 0.2).float().mean() for least in nearest(path.view(13, 40, 50, 2))]

    at_frames, between = shares_that_touch()
    assert at_frames < 0.004
    assert between < 0.025
    assert shares_that_touch(avoidance=ops.Avoidance(distance=0))[0] > 0.25


@pytest.mark.parametrize("agents", [2, 3, 4, 8, 16])
def test_a_circle_swaps_sides(best_device, agents):
    angle = torch.arange(agents) * 2 * math.pi / agents
    start = 3 * torch.stack([angle.cos(), angle.sin()], 1)
    path = walk(best_device, start, -1.3 * start / 3)
    assert nearest(path)[1].min() > 0.2
    assert ((path[-1] * start).sum(1) / 3 < -2).all()


@pytest.mark.parametrize("step", [0.4, 0.5])
@pytest.mark.parametrize("other_is_free", [True, False])
@pytest.mark.parametrize("speeds", [(1.3, -1.3), (3, -3), (0, -2), (2, 1), (1.5, 1)])
def test_agents_on_one_line_pass_each_other(best_device, speeds, other_is_free, step):
    """At every phase of the steps."""
    start = torch.zeros(20, 2, 2)
    start[:, 1, 0] = 0.3 + (speeds[0] - speeds[1]) * torch.linspace(1, 1.5, 20)
    start, velocity = start.view(40, 2), [[speeds[0], 0], [speeds[1], 0]] * 20
    options = {"step": step, "free": [True, other_is_free] * 20, "sizes": [2] * 20}
    path = walk(best_device, start, velocity, **options).view(13, 20, 2, 2)
    assert nearest(path)[1].min() > 0.25
    offset = path[:, :, 0] - path[:, :, 1]
    assert (offset[-1, :, 0] > 0.3).all()
    # To the right, not much farther than need be, and never back.
    assert offset[-1, :, 1].min() > (-0.5 if speeds[0] < 3 else -0.9)
    assert (offset[..., 1].diff(dim=0) <= 0).all()
    if not other_is_free:
        assert_close(path[:, :, 1], straight(start, velocity, step=step)[:, 1::2])


@pytest.mark.parametrize(
    ("start", "velocity"),
    [
        ([[0, 0], [5, 0.35]], [[1.3, 0], [-1.3, 0]]),
        ([[0, 0], [0, 0.4]], [[1.3, 0], [1.3, 0]]),
        ([[0, 0], [0.31, 0]], [[0, 0], [0, 0]]),
        ([[0, 0], [0.2, 0]], [[-1, 0], [1, 0]]),
    ],
    ids=["passing", "side-by-side", "standing", "parting"],
)
def test_pairs_that_clear_each_other_are_untouched(device, start, velocity):
    path = walk(device, start, velocity)
    assert torch.equal(path, walk(device, start, velocity, avoidance=ops.Avoidance(distance=0)))
    assert_close(path, straight(start, velocity))


@pytest.mark.parametrize("apart", [0.0, 0.1])
def test_an_overlap_is_undone_in_one_step_and_stays_so(device, apart):
    start = torch.tensor([[1.0, 1], [1, 1 + apart]], requires_grad=True)
    path = walk(device, start, [[1, 0], [1, 0]], steps=3)
    assert_close((path[1:, 0] - path[1:, 1]).norm(dim=1), torch.full((3,), 0.3))
    assert_close(path.mean(1), straight(start, [1, 0], steps=3).mean(1))
    assert torch.autograd.grad(path[-1, 0].sum(), start)[0].abs().max() < 20


def test_the_dodge_has_no_jump(best_device):
    """Along a line of starts that enters the radius, and one that changes the side of the pass."""
    share = torch.linspace(0, 1, 4001)[:, None]
    for first, last in ([4.5, 0.1], [0.1, 0.1]), ([1.5, 0.4], [1.5, 0.0]):
        other = torch.tensor(first) * (1 - share) + torch.tensor(last) * share
        start = torch.stack([0 * other, other], 1).view(-1, 2)
        path = walk(best_device, start, [[3, 0], [-3, 0]] * 4001, steps=1, sizes=[2] * 4001)
        aside = path[1, ::2, 1]
        assert aside.min() < -0.05
        assert aside.diff().abs().max() < 0.005
