"""How two agents get out of each other's way: the twin of csrc/laws/dodge.h."""

import torch
from torch import Tensor

SLOW = 0.2
KEEP_RIGHT = 0.15
UNDECIDED = 0.1
SETTLED = 1e-5
RIM = 5.0


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1, keepdim=True)


def length(vector: Tensor, floor: float = 1e-6) -> Tensor:
    return dot(vector, vector).clamp(min=floor**2).sqrt()


def _to_clear(miss: Tensor, clearance: Tensor | float, side: Tensor) -> Tensor:
    depth = clearance - length(miss)
    way = miss + KEEP_RIGHT * depth * side
    target = way * clearance / length(way).clamp(min=UNDECIDED * clearance)
    return torch.where(depth > SETTLED, target - miss, 0)


def dodge(
    offset: Tensor,
    velocity: Tensor,
    order: Tensor,
    distance: float,
    look_ahead: float,
    response: float,
    radius: float,
) -> Tensor:
    """The change to each pair's relative velocity. `order` is [pairs, 1], and 1 or -1."""
    speed = length(velocity, SLOW)
    right = torch.stack([velocity[:, 1], -velocity[:, 0]], 1) / speed
    time = (-dot(offset, velocity) / speed.square()).clamp(0, look_ahead)
    clearance = length(offset).clamp(max=distance)
    swerve = _to_clear(offset + time * velocity, clearance, right) / time.clamp(min=response)

    apart = dot(offset, offset) + dot(velocity, velocity) * response**2
    tie = order * (1 - apart / (UNDECIDED * distance) ** 2).relu()
    side = right + torch.cat([tie, torch.zeros_like(tie)], 1)
    part = _to_clear(offset + response * (velocity + swerve), distance, side) / response
    return (swerve + part) * (RIM * (1 - dot(offset, offset) / radius**2)).clamp(0, 1)
