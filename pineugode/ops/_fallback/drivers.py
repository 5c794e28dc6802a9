"""Drivers with a memory and a guard: the twin of csrc/fields/drivers.h and csrc/laws/guard.h."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pineugode.ops._fallback.platoon import driver_network

SOFTENING = 3.0  # in m and in m/s


def felt(gap: Tensor, speed: Tensor, closing: Tensor) -> Tensor:
    """[..., 3]: what a driver makes of them. Logarithms keep fast, open roads near the data."""
    softened = ((x.relu() + SOFTENING).log() for x in (gap, speed))
    return torch.stack([*softened, closing], -1)


def settled_memories(gap: Tensor, speed: Tensor, closing: Tensor) -> Tensor:
    """[..., 6]: those of a driver for whom nothing has changed in a long time."""
    return torch.cat([felt(gap, speed, closing)] * 2, -1)


def guarded(
    gap: Tensor, speed: Tensor, closing: Tensor, wanted: Tensor, guard: Sequence[float] | None
) -> tuple[Tensor, Tensor]:
    """The slopes of position and speed."""
    if guard is None:
        return speed, wanted
    reaction, braking, margin = guard
    room, allowance = (gap - margin).relu(), 2 * reaction * braking
    safe = (allowance**2 + (speed - closing) ** 2 + 2 * braking * room).sqrt() - allowance
    most = ((safe - speed) / reaction).clamp(min=-1.5 * braking)
    return speed.clamp(max=room / reaction), wanted.clamp(max=most)


def driver_slopes(
    weights: Sequence[Tensor],
    fading: Sequence[float],
    guard: Sequence[float] | None,
    memories: Tensor,
    gap: Tensor,
    speed: Tensor,
    closing: Tensor,
) -> tuple[Tensor, ...]:
    now = felt(gap, speed, closing)
    changes = [now - memory for memory in memories.chunk(2, -1)]
    wanted = driver_network(torch.cat([now, *changes], -1), weights)[..., 0]
    forgetting = torch.cat([x / time for x, time in zip(changes, fading, strict=True)], -1)
    return *guarded(gap, speed, closing, wanted, guard), *forgetting.unbind(-1)
