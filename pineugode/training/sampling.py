"""Random changes to training windows: augmented ones with labels, and collocation ones without."""

import torch
from torch import Tensor

from pineugode import ops
from pineugode.data import Batch, CrowdBatch, PlatoonBatch, Timing
from pineugode.data.history import last_velocity
from pineugode.data.platoons import CAR_LENGTH


def augmented(batch: CrowdBatch, truth: Tensor) -> tuple[CrowdBatch, Tensor]:
    """Mirror and rescale each scene, and add up to 4 cm of noise to 30% of the histories."""
    scenes, agents = len(batch.sizes), len(truth)
    mirror = torch.stack([torch.ones(scenes), 2.0 * torch.randint(2, (scenes,)) - 1], 1)
    factor = mirror * (0.25 * torch.randn(scenes, 1)).exp()
    factor = factor.repeat_interleave(torch.tensor(batch.sizes), 0)[:, None].to(truth)
    blur = 0.04 * torch.rand(agents, 1, 1) * (torch.rand(agents, 1, 1) < 0.3)
    noise = (blur * torch.randn(batch.history.shape)).to(truth)
    return CrowdBatch(factor * batch.history + noise, batch.sizes), factor * truth


def collocation_near(batch: Batch, timing: Timing) -> Batch:
    """New initial states around those of a batch. No recording says what follows them."""
    return _other_crowd(batch) if isinstance(batch, CrowdBatch) else _other_platoon(batch, timing)


def _other_crowd(batch: CrowdBatch) -> CrowdBatch:
    """Each walker stands a little elsewhere, and comes from a slightly different direction."""
    now = batch.history[:, -1:]
    turn = 0.2 * torch.randn(len(now), 1).to(now)
    shift = 0.2 * torch.randn(now.shape).to(now)
    return CrowdBatch(now + shift + ops.into_frame(batch.history - now, turn), batch.sizes)


def _other_platoon(batch: PlatoonBatch, timing: Timing) -> PlatoonBatch:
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
