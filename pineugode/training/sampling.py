"""Windows for a training step: augmented ones with labels, and collocation ones without."""

from torch import Tensor

from pineugode.data import (
    Batch,
    CrowdBatch,
    CrowdWindows,
    PlatoonBatch,
    PlatoonWindows,
    Timing,
    Windows,
)
from pineugode.training import crowd_draws, platoon_draws


def to_draw_from(windows: Windows) -> Windows:
    """Scores take every tenth window of a platoon, but training can use them all."""
    return windows.at_every_step() if isinstance(windows, PlatoonWindows) else windows


def augmented(batch: Batch, truth: Tensor, windows: Windows) -> tuple[Batch, Tensor]:
    """What the same recordings might have looked like."""
    if isinstance(batch, CrowdBatch):
        assert isinstance(windows, CrowdWindows)
        return crowd_draws.augmented(batch, truth, crowd_draws.CHANGES[windows.movers.name])
    return platoon_draws.augmented(batch, truth, windows.timing)


def moved(batch: Batch, device: str) -> Batch:
    if isinstance(batch, CrowdBatch):
        return CrowdBatch(batch.history.to(device), batch.sizes)
    return PlatoonBatch(batch.history.to(device), batch.leader.to(device))


def collocation_near(batch: Batch, timing: Timing) -> Batch:
    """New initial states around those of a batch. No recording says what follows them."""
    if isinstance(batch, CrowdBatch):
        return crowd_draws.other_crowd(batch)
    return platoon_draws.other_platoon(batch, timing)
