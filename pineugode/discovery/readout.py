"""What a forecaster believes: its cars' accelerations, or its pushes between two walkers.

Both are read off its forecasts, so any model will do.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pineugode.data import Batch, CrowdBatch, PlatoonBatch, Timing, Windows
from pineugode.data.history import filled, last_velocity
from pineugode.data.platoons import CAR_LENGTH
from pineugode.data.tracks import spread

WINDOWS, _POINTS = 500, 1000
_NEAR = 3.0  # m

Predict = Callable[[Batch], Tensor]


@torch.no_grad()
def read_out(predict: Predict, windows: Windows, device: str, seed: int) -> tuple[Tensor, Tensor]:
    """Points as [points, variables], and the value at each, in float64 on the CPU."""
    batch = windows.batch(spread(len(windows), WINDOWS), device)[0]
    random = np.random.default_rng(seed)
    if isinstance(batch, PlatoonBatch):
        table = _accelerations(predict, batch, windows.timing)
    else:
        table = _pushes(predict, batch, windows.timing, random)
    table = table[table.isfinite().all(1) & (table[:, 0] > 0.05)].cpu().double()
    table = table[random.permutation(len(table))[:_POINTS].tolist()]
    return table[:, :-1], table[:, -1]


def _accelerations(predict: Predict, batch: PlatoonBatch, timing: Timing) -> Tensor:
    """These differences undo Euler's steps exactly."""
    followers = predict(batch)[..., 0].unflatten(0, (len(batch.leader), -1))
    position = torch.cat([batch.leader[:, None], followers], 1)
    speed = position.diff() / timing.dt
    speed_ahead = batch.leader_path(timing)[1:-1, :, 1].T
    speed = torch.cat([speed_ahead[:, None], speed[:, 1:]], 1)
    gap = -position[..., :-2].diff(dim=1) - CAR_LENGTH
    columns = [gap, speed[:, 1:, :-1], speed[..., :-1].diff(dim=1), speed[:, 1:].diff() / timing.dt]
    # A car at rest shows its floor, and not its law.
    return torch.stack(columns, -1)[speed[:, 1:, 1:] > 0.1]


def _pushes(
    predict: Predict, batch: CrowdBatch, timing: Timing, random: np.random.Generator
) -> Tensor:
    """How far two recorded neighbours part in one step, beyond where each would go alone."""
    history, pairs = filled(batch.history), []
    for first, size in zip(np.cumsum(batch.sizes) - batch.sizes, batch.sizes, strict=True):
        now = history[first : first + size, -1]
        pairs.append(int(first) + (torch.cdist(now, now) < _NEAR).triu(1).nonzero())
    chosen = torch.cat(pairs)
    both = history[chosen[random.permutation(len(chosen))[: 2 * _POINTS].tolist()]]
    walkers = both.flatten(0, 1)
    together, alone = (
        predict(CrowdBatch(walkers, [size] * (len(walkers) // size)))[:, 0] for size in (2, 1)
    )
    offset, velocity = (
        both[:, :, -1].diff(dim=1)[:, 0],
        last_velocity(both, timing).diff(dim=1)[:, 0],
    )
    distance = offset.norm(dim=1)
    away, parting = offset / distance[:, None], (together - alone).view(-1, 2, 2).diff(dim=1)[:, 0]
    push = (parting * away).sum(1) / timing.dt**2
    return torch.stack([distance, -(velocity * away).sum(1), push], 1)
