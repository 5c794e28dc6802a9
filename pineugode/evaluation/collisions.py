"""Who runs into whom."""

import torch
from torch import Tensor

from pineugode.data.platoons import CAR_LENGTH

COLLISION_DISTANCE = 0.2  # m, between two walkers' centres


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
    hits = torch.zeros(2, *paths.shape[:2], dtype=torch.bool, device=paths.device)
    low, high = paths.amin(2), paths.amax(2) + COLLISION_DISTANCE
    # Pairing each walker with the one so many rows on keeps memory linear in the walkers.
    for apart in range(1, len(scene)):
        together = scene[apart:] == scene[:-apart]
        if not together.any():
            break
        boxes_meet = (low[:, apart:] <= high[:, :-apart]) & (low[:, :-apart] <= high[:, apart:])
        sample, first = (together & boxes_meet[..., 0] & boxes_meet[..., 1]).nonzero().T
        between = paths[sample, first + apart] - paths[sample, first]
        close = _closest_approaches(between) < COLLISION_DISTANCE
        for walker in (first, first + apart):
            hits[:, sample, walker] |= close
    return hits[0], hits[1]


def _closest_approaches(between: Tensor) -> Tensor:
    """[2, pairs], at the steps and along the segments, from the offsets [pairs, steps, 2]."""
    move = between.diff(dim=1, append=between[:, -1:])
    share = (-torch.linalg.vecdot(between, move) / move.square().sum(-1)).nan_to_num().clamp(0, 1)
    return torch.stack([between, between + share[..., None] * move]).norm(dim=-1).amin(-1)
