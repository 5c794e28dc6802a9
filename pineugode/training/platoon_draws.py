"""Random changes to a platoon's training windows."""

import torch
from torch import Tensor

from pineugode.data import PlatoonBatch, Timing
from pineugode.data.history import last_velocity
from pineugode.data.platoons import CAR_LENGTH

# Shares of the labelled windows.
_FAST, _BLURRED = 0.08, 0.12
_OPEN_ROAD = 0.4  # of the fast ones


def augmented(batch: PlatoonBatch, truth: Tensor, timing: Timing) -> tuple[PlatoonBatch, Tensor]:
    """The same manoeuvres at other scales, gaps and speeds, and measured less well."""
    future = torch.cat(
        [batch.leader[:, None], truth.view(len(batch.leader), batch.followers, -1)], 1
    )
    paths = torch.cat([batch.history[..., 0], future], 2)
    paths = _lifted(_rescaled(paths, timing), timing)
    blur = 0.3 * _uniform(paths) ** 2 * (_uniform(paths) < _BLURRED)
    seen = paths + blur * _normal(paths, *paths.shape[1:])
    past = timing.observed
    given = PlatoonBatch(seen[..., :past, None], seen[:, 0, past:])
    return given, paths[:, 1:, past:].reshape(truth.shape)


def _uniform(paths: Tensor) -> Tensor:
    """One number for each platoon of [platoons, cars, steps]."""
    return torch.rand(len(paths), 1, 1).to(paths)


def _normal(paths: Tensor, cars: int = 1, steps: int = 1) -> Tensor:
    return torch.randn(len(paths), cars, steps).to(paths)


def _gaps(paths: Tensor) -> Tensor:
    return -paths.diff(dim=1) - CAR_LENGTH


def _behind(head: Tensor, gaps: Tensor) -> Tensor:
    return torch.cat([head, head - (gaps + CAR_LENGTH).cumsum(1)], 1)


def _widened(gaps: Tensor, factor: Tensor) -> Tensor:
    """Each gap moves as a whole, so that speeds stay and no cars come to touch."""
    return gaps + (factor - 1) * gaps.amin(2, keepdim=True).clamp(min=0)


def _times(paths: Tensor, timing: Timing) -> Tensor:
    return timing.dt * paths.new_tensor(timing.offsets)


def _rescaled(paths: Tensor, timing: Timing) -> Tensor:
    """By about a tenth in size, 15% in each gap, and 1 m/s in speed."""
    slowest = paths.diff().amin((1, 2), keepdim=True).clamp(min=0) / timing.dt
    head = paths[:, :1] + _normal(paths).clamp(min=-slowest) * _times(paths, timing)
    gaps = _widened(_gaps(paths), (0.15 * _normal(paths, paths.shape[1] - 1)).exp())
    scale = (0.1 * _normal(paths)).exp()
    return _behind(scale * head, scale * gaps)


def _lifted(paths: Tensor, timing: Timing) -> Tensor:
    """A few move to motorway speeds, with at most the same time gaps, or with an open road ahead.

    On an open road, the leader is another window's, far away: it says nothing about its followers.
    """
    is_fast, times = _uniform(paths) < _FAST, _times(paths, timing)
    lift = 28 * _uniform(paths) * is_fast
    speed = (paths[:, 1:, -1:] - paths[:, 1:, :1]).clamp(min=0) / (times[-1] - times[0])
    gaps = _widened(_gaps(paths), 1 + _uniform(paths) * lift / (speed + 5))
    far_ahead = paths[:, :1].roll(1, 0) + 80 * 5 ** _uniform(paths)
    is_open = (lift > 10) & (_uniform(paths) < _OPEN_ROAD)
    head = torch.where(is_open, far_ahead, paths[:, :1])
    return torch.cat([head, _behind(paths[:, :1], gaps)[:, 1:]], 1) + lift * times


def other_platoon(batch: PlatoonBatch, timing: Timing) -> PlatoonBatch:
    """Other gaps and speeds, behind a leader who goes on as another one did.

    The speeds have been steady. A law reads nothing else in a history, and would otherwise teach
    the encoder to ignore it.
    """
    history = batch.history
    now = history[:, :, -1:]
    gap = _gaps(now).clamp(min=0.5)
    moved = _behind(now[:, :1], gap * (0.25 * torch.randn(gap.shape)).exp().to(gap))
    speed = last_velocity(history, timing)[..., None]
    faster = (speed + 0.5 * torch.randn(speed.shape).to(speed)).clamp(min=0) - speed
    times = _times(history, timing)[: timing.observed, None]

    advance = torch.cat([now[:, 0, 0], batch.leader], 1).diff(dim=1)
    change = advance - timing.dt * speed[:, 0, 0]
    advance = (timing.dt * (speed + faster)[:, 0, 0] + change.roll(1, 0)).clamp(min=0)
    return PlatoonBatch(moved + times * (speed + faster), now[:, 0, 0] + advance.cumsum(1))
