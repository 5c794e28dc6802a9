"""Runs a kernel that has no adjoint, without the cost of registering it as a torch op."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pineugode.ops import _native, _tables
from pineugode.ops._dispatch import runs_fused


def runs_directly(name: str, data: Tensor, obstacle: str | None) -> bool:
    """torch.compile cannot see into such a call, and gets its twin."""
    return not torch.compiler.is_compiling() and runs_fused(name, (data,), obstacle)


def fill(
    output: Tensor,
    kernel: str,
    inputs: Sequence[Tensor],
    settings: list[float],
    sizes: list[int],
    tile_agents: int,
) -> Tensor:
    """`output` has a row per agent. The kernel trusts that the inputs are contiguous and fit."""
    if output.numel():
        batch = _tables.batch_table(tuple(sizes), len(output), tile_agents, False, output.is_cuda)
        arrays = [(x.data_ptr(), 0, 0, x.numel(), 0) for x in inputs]
        _native.launch(kernel, arrays, settings, batch, _tables.NO_SCHEDULE, output, None)
    return output
