"""Windows for a training step: augmented ones with labels, and collocation ones without."""

from torch import Tensor

from pineugode.data import Batch, CrowdBatch, Timing
from pineugode.training import crowd_draws, platoon_draws


def augmented(batch: Batch, truth: Tensor, timing: Timing) -> tuple[Batch, Tensor]:
    """What the same recordings might have looked like."""
    return crowd_draws.augmented(batch, truth) if isinstance(batch, CrowdBatch) else (batch, truth)


def collocation_near(batch: Batch, timing: Timing) -> Batch:
    """New initial states around those of a batch. No recording says what follows them."""
    if isinstance(batch, CrowdBatch):
        return crowd_draws.other_crowd(batch)
    return platoon_draws.other_platoon(batch, timing)
