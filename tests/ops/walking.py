"""Steered rollouts without a network, in which only the guide and avoidance move anyone."""

import torch

from pineugode import ops
from tests.ops import cases

IDLE = [torch.zeros_like(weight) for weight in cases.graph_weights(32, 30)]


def walk(device, start, guide, steps=12, step=0.4, walls=None, free=None, **options):
    """The positions at each Euler step, from the first, as [steps + 1, agents, 2] on the host."""

    def placed(values):
        return torch.as_tensor(values, dtype=torch.float32).to(device)

    start, guide = placed(start), placed(guide)
    path = ops.steered_rollout(
        torch.nn.functional.pad(start, (0, 32)),
        start.new_zeros(len(start)),
        ops.GraphWeights(*map(placed, IDLE)),
        guide.view(-1, *start.shape),
        [step * k for k in range(steps + 1)],
        walls=None if walls is None else placed(walls),
        free=None if free is None else torch.tensor(free, device=device),
        **{"guide_step": step, "radius": 4.0, "solver": ops.Solver("euler", step), **options},
    )
    return path[..., :2].cpu()


def straight(start, velocity, steps=12, step=0.4):
    start, velocity = (torch.as_tensor(x, dtype=torch.float32) for x in (start, velocity))
    return start + step * torch.arange(steps + 1)[:, None, None] * velocity


def nearest(path):
    """Each agent's least distance from another, at the frames and on the lines between them."""
    offset = path[..., None, :] - path[..., None, :, :] + 1e3 * torch.eye(path.shape[-2])[..., None]
    before, move = offset[:-1], offset.diff(dim=0)
    share = (-(before * move).sum(-1) / move.square().sum(-1).clamp(min=1e-12)).clamp(0, 1)
    return [x.norm(dim=-1).amin((0, -1)) for x in (offset, before + share[..., None] * move)]


def random_crowds(scenes, agents, density, top_speed):
    """Starts at least 0.35 m apart in a square, and velocities towards other points of it."""
    side, starts = (agents / density) ** 0.5, []
    for _ in range(scenes):
        tried, kept = side * torch.rand(4 * agents, 2), []
        for index, is_near in enumerate((torch.cdist(tried, tried) < 0.35).numpy()):
            if not is_near[kept].any():
                kept.append(index)
        starts.append(tried[kept[:agents]])
    start = torch.cat(starts)
    way = torch.nn.functional.normalize(side * torch.rand_like(start) - start)
    return start, way * top_speed * torch.rand(len(start), 1)
