"""A few futures that stand for many draws."""

import torch
from torch import Tensor

_ROUNDS = 15


def clustered(paths: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each agent's k-means centres of [draws, agents, steps, 2], and the share that each holds."""
    middle = paths.mean(0, keepdim=True)
    points = (paths - middle).flatten(2).transpose(0, 1).contiguous()
    centres = points[:, :count]
    for _ in range(_ROUNDS):
        closeness = (-centres.square().sum(2)[:, None] / 2).baddbmm(points, centres.mT)
        members = torch.zeros_like(closeness).scatter_(2, closeness.max(2, keepdim=True).indices, 1)
        sizes = members.sum(1)[..., None]
        centres = torch.where(sizes > 0, members.mT @ points / sizes.clamp(min=1), centres)
    positions = middle + centres.transpose(0, 1).unflatten(2, paths.shape[2:])
    return positions, sizes[..., 0].T / len(paths)
