"""What every model reads off observed positions, [..., steps, dimensions] with NaN for unseen."""

from functools import reduce

import torch
from torch import Tensor

from pineugode.data.tracks import Timing


def is_seen(positions: Tensor) -> Tensor:
    # A reduction over so short an axis would be slower.
    return reduce(torch.logical_and, (positions == positions).unbind(-1))


def filled(history: Tensor, seen: Tensor | None = None) -> Tensor:
    """Bridge gaps with straight lines, and extend both ends at constant velocity.

    Each agent must be seen at least once. One that is seen only once stands still.
    `seen` is the history's `is_seen`, if the caller has it.
    """
    seen = is_seen(history) if seen is None else seen
    if seen.all():
        return history
    steps = seen.shape[-1]
    step = torch.arange(steps, device=history.device)
    before = torch.where(seen, step, -1).cummax(-1).values
    after = torch.where(seen, step, steps).flip(-1).cummin(-1).values.flip(-1)
    first, last = after[..., :1], before[..., -1:]
    second = after.gather(-1, (first + 1).minimum(last))
    second_last = before.gather(-1, (last - 1).maximum(first))
    start = torch.where(step < first, first, torch.where(step > last, second_last, before))
    end = torch.where(step < first, second, torch.where(step > last, last, after))
    share = (step - start).to(history.dtype) / (end - start).clamp(min=1)
    known = history.nan_to_num()
    at_start, at_end = (known.take_along_dim(index[..., None], -2) for index in (start, end))
    return at_start + share[..., None] * (at_end - at_start)


def last_velocity(history: Tensor, timing: Timing) -> Tensor:
    """[..., dimensions], in m/s, by a backward difference of a filled history."""
    span = timing.speed_steps
    return (history[..., -1, :] - history[..., -1 - span, :]) / (span * timing.dt)
