"""The agents of a steered rollout stay on their side of walls, and are not snagged by them."""

import math

import pytest
import torch
from torch.testing import assert_close

from pineugode import ops
from tests.ops.walking import nearest, straight, walk


def polyline(*corners):
    corners = torch.tensor(corners, dtype=torch.float32)
    return torch.stack([corners[:-1], corners[1:]], 1)


def turned(points, angle=0.7):
    return ops.into_frame(torch.as_tensor(points, dtype=torch.float32), torch.tensor(angle))


def crossings(path, walls):
    def side(a, b, point):
        return (b - a)[..., 0] * (point - a)[..., 1] - (b - a)[..., 1] * (point - a)[..., 0]

    p, q = path[:-1, :, None].double(), path[1:, :, None].double()
    a, b = walls.double().unbind(1)
    return ((side(a, b, p) * side(a, b, q) <= 0) & (side(p, q, a) * side(p, q, b) < 0)).sum()


@pytest.mark.parametrize("step", [0.1, 0.4, 0.5])
@pytest.mark.parametrize("speed", [1.5, 30])
def test_nobody_crosses_a_thicket_of_walls(best_device, speed, step):
    torch.manual_seed(0)
    walls = 8 * torch.rand(30, 1, 2) + 1.5 * torch.randn(30, 2, 2)
    start, guide = 8 * torch.rand(600, 2), speed * torch.randn(8, 600, 2)
    options = {"steps": 24, "step": step, "sizes": [60] * 10}
    path = walk(best_device, start, guide, walls=walls, **options)
    assert path.isfinite().all()
    assert crossings(path, walls) == 0
    assert crossings(walk(best_device, start, guide, **options), walls) > 500


def test_the_order_of_walls_and_of_their_ends_does_not_matter(device):
    torch.manual_seed(0)
    walls = polyline(*(5 * torch.rand(12, 2)).tolist())
    start, guide = 5 * torch.rand(300, 2), torch.randn(300, 2)
    options = {"steps": 1, "sizes": [1] * 300}
    path = walk(device, start, guide, walls=walls, **options)
    shuffled = walk(device, start, guide, walls=walls[torch.randperm(11)].flip(1), **options)
    assert_close(shuffled, path, atol=1e-3, rtol=0)


@pytest.mark.parametrize("degrees", [10, 20, 60, 90, 140])
def test_a_walker_comes_to_rest_in_a_corner(best_device, degrees):
    slope = math.tan(math.radians(degrees / 2))
    walls = turned(polyline([-20, 20 * slope], [0, 0], [-20, -20 * slope]))
    path = walk(best_device, turned([[-6, 0.05]]), turned([[2, 0.02]]), steps=200, walls=walls)
    assert crossings(path, walls) == 0
    end = turned(path[-10:, 0], -0.7)
    assert (end - end[0]).abs().max() < 0.01
    assert 0.07 < -end[0, 0] * math.sin(math.radians(degrees / 2)) < 0.16


@pytest.mark.parametrize("inward", [0.0, 0.3, 2.0])
@pytest.mark.parametrize("kink", [0.0, 0.002])
def test_a_walker_slides_past_joints(device, inward, kink):
    walls = turned(polyline(*([0.37 * k - 1, kink * (-1) ** k] for k in range(24))))
    path = walk(device, turned([[0, 0.15]]), turned([[1.3, -inward]]), walls=walls)
    expected = straight([[0, 0.15]], [[1.3, 0]])
    assert_close(turned(path, -0.7), expected, atol=0.2 if kink else 1e-4, rtol=0)


def test_a_door_lets_people_through(best_device):
    walls = torch.cat([polyline([0, -5], [0, -0.4]), polyline([0, 0.4], [0, 5])])
    start = torch.cartesian_prod(torch.linspace(-3, -2, 7), torch.linspace(-0.34, 0.34, 9))
    for speed in 1.0, 3.0:
        path = walk(best_device, start, [[speed, 0]] * 63, walls=walls, sizes=[1] * 63)
        assert (path[-1, :, 0] > 1).all()
        clear = start[:, 1].abs() < 0.25
        assert_close(path[:, clear], straight(start[clear], [speed, 0]))


def test_a_walker_beside_a_wall_leaves_the_dodge_to_the_other(best_device):
    start, velocity = [[0, 0.15], [4, 0.2]], [[1.3, 0], [-1.3, 0]]
    path = walk(best_device, start, velocity, walls=polyline([-9, 0], [9, 0]))
    assert path[:, 0, 1].min() > 0.149
    assert nearest(path)[1].min() > 0.28


def test_a_prescribed_agent_ignores_walls(device):
    start, velocity = [[-1, 0], [-1, 2]], [[1, 0], [1, 0]]
    path = walk(device, start, velocity, walls=polyline([0, -9], [0, 9]), free=[False, True])
    assert_close(path[-1], torch.tensor([[3.8, 0], [-0.15, 2]]))


@pytest.mark.parametrize("wall", [[[0, -1], [0, 1]], [[0, 0], [0, 1]], [[0, 0], [0, 0]]])
def test_an_agent_on_a_wall_or_a_point_is_bounded(device, wall):
    start = torch.tensor([[0.0, 0], [0, 0], [-1, 0]], requires_grad=True)
    path = walk(device, start, [[0, 0], [1, 0], [1, 0]], steps=3, walls=[wall], sizes=[1] * 3)
    assert path.abs().max() < 1.5
    assert path[-1, 2, 0].item() == pytest.approx(-0.15, abs=1e-5)
    grad = torch.autograd.grad(path[-1].sum(), start)[0]
    assert grad[:2].abs().max() < 2
    assert grad[2].abs().max() < 10  # Dead ahead of a point, either way round is open.
