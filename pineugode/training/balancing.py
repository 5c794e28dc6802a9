"""A batch's scenes, dealt to the processes so that each has about as much to do."""

import heapq

import torch
from torch import Tensor

from pineugode.data import Batch, CrowdBatch, PlatoonBatch
from pineugode.models.shares import Share

# In the crowd model, about so many pairs cost as much as one agent's networks.
_PAIRS_PER_AGENT = 250


def dealt(sizes: list[int], hands: int) -> list[int]:
    """Who takes each scene: the dearest first, each to whoever has least."""
    loads, takers = [(0, hand) for hand in range(hands)], [0] * len(sizes)
    for scene, size in sorted(enumerate(sizes), key=lambda pair: -pair[1]):
        load, takers[scene] = loads[0]
        heapq.heapreplace(loads, (load + size * (_PAIRS_PER_AGENT + size), takers[scene]))
    return takers


def share_of(batch: Batch, hand: int, hands: int) -> Share:
    scenes = torch.tensor(dealt(batch.sizes, hands)) == hand
    agents = torch.tensor(batch.sizes) + isinstance(batch, PlatoonBatch)
    return Share(scenes, scenes.repeat_interleave(agents))


def part_of(batch: Batch, share: Share) -> tuple[Batch, Tensor]:
    """The share as a batch of its own, and which rows of the truth belong to it."""
    sizes = torch.tensor(batch.sizes)
    targets = share.scenes.repeat_interleave(sizes)
    if isinstance(batch, CrowdBatch):
        return CrowdBatch(batch.history[targets], sizes[share.scenes].tolist()), targets
    return PlatoonBatch(batch.history[share.scenes], batch.leader[share.scenes]), targets
