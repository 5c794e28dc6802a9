"""Random changes to a platoon's training windows."""

import torch

from pineugode.data import PlatoonBatch, Timing
from pineugode.data.history import last_velocity
from pineugode.data.platoons import CAR_LENGTH


def other_platoon(batch: PlatoonBatch, timing: Timing) -> PlatoonBatch:
    """Other gaps and speeds, behind a leader who goes on as another one did."""
    history = batch.history
    now = history[:, :, -1:]
    gap = (-now.diff(dim=1) - CAR_LENGTH).clamp(min=0.5)
    gap = gap * (0.25 * torch.randn(gap.shape)).exp().to(gap)
    moved = torch.cat([now[:, :1], now[:, :1] - (gap + CAR_LENGTH).cumsum(1)], 1)
    speed = last_velocity(history, timing)[..., None]
    faster = (speed + 0.5 * torch.randn(speed.shape).to(speed)).clamp(min=0) - speed
    times = timing.dt * history.new_tensor(timing.offsets[: timing.observed])[:, None]

    advance = torch.cat([now[:, 0, 0], batch.leader], 1).diff(dim=1)
    change = advance - timing.dt * speed[:, 0, 0]
    advance = (timing.dt * (speed + faster)[:, 0, 0] + change.roll(1, 0)).clamp(min=0)
    return PlatoonBatch(history - now + moved + times * faster, now[:, 0, 0] + advance.cumsum(1))
