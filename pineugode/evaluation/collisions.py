"""Who runs into whom."""

import torch
from torch import Tensor

from pineugode.data.platoons import CAR_LENGTH

COLLISION_DISTANCE = 0.2  # m, between two walkers' centres
_FURTHEST = 1e6  # m; the sweep takes all that is further away as one place


def collided(leader: Tensor, followers: Tensor, length: float = CAR_LENGTH) -> Tensor:
    """For each platoon, whether a bumper gap is ever zero or less.

    Args:
        leader: [platoons, steps], in m.
        followers: [platoons, cars - 1, steps], in m.
        length: Of every car, in m.
    """
    spacing = -torch.cat([leader[:, None], followers], 1).diff(dim=1)
    return (spacing <= length).flatten(1).any(1)


def walkers_collided(paths: Tensor, scene: Tensor) -> tuple[Tensor, Tensor]:
    """Whether each walker comes too close to another of its scene, in the same sample.

    Args:
        paths: [samples, walkers, steps, 2], in m.
        scene: [walkers], in ascending order.

    Returns:
        [samples, walkers] twice: at some step, and anywhere on the straight lines between steps.
    """
    samples, walkers, steps, _ = paths.shape
    rows = paths.mT.reshape(samples * walkers, 2, steps)
    low, high = rows.amin(2), rows.amax(2) + COLLISION_DISTANCE
    # Samples and scenes lie side by side along x, so that one sweep finds the boxes that meet.
    group = scene + (scene[-1:] + 1) * torch.arange(samples, device=scene.device)[:, None]
    begin, end = (
        3.0 * _FURTHEST * group.flatten().double()
        + x.nan_to_num(empty).clamp(-_FURTHEST, _FURTHEST)
        for x, empty in ((low[:, 0], _FURTHEST), (high[:, 0], -_FURTHEST))
    )
    begin, order = begin.sort()
    last_met = torch.searchsorted(begin, end[order], right=True) - 1
    rows, bottom, top = rows[order], low[order, 1], high[order, 1]
    hits = torch.zeros(2, len(order), dtype=torch.bool, device=paths.device)
    sweeping, apart = torch.arange(len(order), device=order.device), 1
    # Pairing each box with the one so many places on keeps memory linear in the walkers.
    while len(sweeping := sweeping[last_met[sweeping] >= sweeping + apart]):
        others = sweeping + apart
        first = sweeping[(bottom[others] <= top[sweeping]) & (bottom[sweeping] <= top[others])]
        between = rows.index_select(0, first + apart) - rows.index_select(0, first)
        close = _closest_squared(between) < COLLISION_DISTANCE**2
        for walker in (first, first + apart):
            hits[:, order[walker]] |= close
        apart += 1
    return hits[0].view(samples, walkers), hits[1].view(samples, walkers)


def _closest_squared(between: Tensor) -> Tensor:
    """[2, pairs], at the steps and along the segments, from the offsets [pairs, 2, steps]."""
    # With the pairs last, torch's loops vectorise.
    x, y = between = between.permute(1, 2, 0).contiguous()
    dx, dy = between.diff(dim=1, append=between[:, -1:])
    share = (-(x * dx + y * dy) / (dx * dx + dy * dy)).nan_to_num().clamp(0, 1)
    near_x, near_y = x.addcmul(share, dx), y.addcmul(share, dy)
    return torch.stack([x * x + y * y, near_x * near_x + near_y * near_y]).amin(1)
