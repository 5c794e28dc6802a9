"""Indices into a ragged batch."""

import torch
from torch import Tensor

from pineugode.ops._checks import expect_memory

# The indices, offsets and masks that the fallback holds for a pair, at the least.
PAIR_BYTES = 48


def scene_of_each(sizes: list[int], device: torch.device) -> Tensor:
    counts = torch.tensor(sizes, dtype=torch.long, device=device)
    return torch.repeat_interleave(counts, output_size=sum(sizes))


def pairs_within_scenes(sizes: list[int], device: torch.device) -> tuple[Tensor, Tensor]:
    """The receiver and the sender of every ordered pair of two agents in one scene."""
    counts = torch.tensor(sizes, dtype=torch.long, device=device)
    scene = scene_of_each(sizes, device)
    others = counts[scene] - 1
    pairs = sum(size * (size - 1) for size in sizes)
    expect_room_for_pairs(pairs, counts)
    receiver = torch.repeat_interleave(others, output_size=pairs)
    rank = torch.arange(pairs, device=device) - (others.cumsum(0) - others)[receiver]
    sender = (counts.cumsum(0) - counts)[scene[receiver]] + rank
    return receiver, sender + (sender >= receiver)


def has_values(tensor: Tensor) -> bool:
    """Whether shapes and branches may depend on what the tensor holds."""
    is_traced = torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()
    return not (is_traced or tensor.is_meta)


def expect_room_for_pairs(pairs: int, like: Tensor) -> None:
    expect_memory(PAIR_BYTES * pairs, "the PyTorch fallback's list of pairs", like)


def sum_by_receiver(values: Tensor, receiver: Tensor, agents: int) -> Tensor:
    return values.new_zeros((agents, values.shape[1])).index_add(0, receiver, values)
