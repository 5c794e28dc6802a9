"""Random changes to a crowd's training windows."""

import torch
from torch import Tensor

from pineugode import ops
from pineugode.data import CrowdBatch


def augmented(batch: CrowdBatch, truth: Tensor) -> tuple[CrowdBatch, Tensor]:
    """Mirror and rescale each scene, and add up to 4 cm of noise to 30% of the histories."""
    scenes, agents = len(batch.sizes), len(truth)
    mirror = torch.stack([torch.ones(scenes), 2.0 * torch.randint(2, (scenes,)) - 1], 1)
    factor = mirror * (0.25 * torch.randn(scenes, 1)).exp()
    factor = factor.repeat_interleave(torch.tensor(batch.sizes), 0)[:, None].to(truth)
    blur = 0.04 * torch.rand(agents, 1, 1) * (torch.rand(agents, 1, 1) < 0.3)
    noise = (blur * torch.randn(batch.history.shape)).to(truth)
    return CrowdBatch(factor * batch.history + noise, batch.sizes), factor * truth


def other_crowd(batch: CrowdBatch) -> CrowdBatch:
    """Each walker stands a little elsewhere, and comes from a slightly different direction."""
    now = batch.history[:, -1:]
    turn = 0.2 * torch.randn(len(now), 1).to(now)
    shift = 0.2 * torch.randn(now.shape).to(now)
    return CrowdBatch(now + shift + ops.into_frame(batch.history - now, turn), batch.sizes)
