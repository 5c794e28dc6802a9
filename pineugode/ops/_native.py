"""The compiled module: what it can run here, and how a job is handed to it."""

import ctypes
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pineugode.ops._checks import expect_memory
from pineugode.ops._tables import Batch, Schedule

try:
    import _pineugode_kernels as kernels
except ModuleNotFoundError:
    kernels = None

BUILT = kernels is not None
_TARGETS = kernels.targets if BUILT else {}
_INSTRUCTION_SETS = [name for name in _TARGETS if name != "cuda"]

# An input as the kernels see it: the addresses of its values, its transpose or boxes, and its
# gradient, its number of elements, and its gradient's row stride.
Array = tuple[int, int, int, int, int]


def instruction_sets() -> list[str]:
    """The CPU kernels' SIMD levels that this processor runs, best first.

    The first is used unless ``PINEUGODE_SIMD`` names another.
    """
    return list(_INSTRUCTION_SETS)


@functools.cache
def cuda_problem() -> str:
    """Why the CUDA kernels cannot run; empty if they can."""
    if torch.version.cuda is None or not torch.cuda.is_available():
        return "torch sees no NVIDIA GPU"
    return str(kernels.cuda_problem())


# All that torch.compiler.assume_constant_result does, after a second's import of torch._dynamo.
cuda_problem._dynamo_marked_constant = True  # type: ignore[attr-defined]


@functools.cache
def _parallel_for() -> int:
    """The address of torch's thread pool entry, or 0 to run on one thread."""
    for library in (Path(torch.__file__).parent / "lib").glob("libtorch_cpu.*"):
        function = getattr(ctypes.CDLL(str(library)), "torch_parallel_for", None)
        return (function and ctypes.cast(function, ctypes.c_void_p).value) or 0
    return 0


def _cpu_target() -> Any:
    name = os.environ.get("PINEUGODE_SIMD") or _INSTRUCTION_SETS[0]
    if name not in _INSTRUCTION_SETS:
        raise ValueError(f"PINEUGODE_SIMD={name} cannot run here; choose from {_INSTRUCTION_SETS}")
    return _TARGETS[name]


def beside(like: Tensor, table: Tensor) -> Tensor:
    """A small contiguous table on another tensor's device, without waiting for that device."""
    if like.is_cpu or not table.is_cpu:
        return table
    sent = torch.empty_like(table, device=like.device)
    with torch.cuda.device(like.device):
        stream = torch.cuda.current_stream().cuda_stream
        kernels.upload(sent.data_ptr(), table.data_ptr(), table.nbytes // 4, stream)
    return sent


def launch(
    kernel: str,
    arrays: list[Array],
    settings: Sequence[float],
    batch: Batch,
    schedule: Schedule,
    output: Tensor,
    output_grad: Tensor | None,
) -> None:
    """Run a kernel: forward into `output`, or backward if there is an `output_grad`."""
    workspace = [beside(output, table) for table in (*batch[:2], *schedule[:2])]
    tables = [table.data_ptr() for table in workspace]

    def allocate(floats: int) -> int:
        expect_memory(4 * floats, "the kernel's workspace", output)
        workspace.append(output.new_empty(floats))
        return workspace[-1].data_ptr()

    job = (getattr(kernels.Kernel, kernel), arrays, settings)
    indices = ((*tables[:2], *batch[2:]), (*tables[2:], *schedule[2:]))
    addresses = (output.data_ptr(), 0 if output_grad is None else output_grad.data_ptr())
    if output.is_cuda:
        with torch.cuda.device(output.device):
            stream = torch.cuda.current_stream().cuda_stream
            _TARGETS["cuda"].run(*job, *indices, *addresses, allocate, 0, 0, stream)
    else:
        threads = (_parallel_for(), torch.get_num_threads())
        _cpu_target().run(*job, *indices, *addresses, allocate, *threads, 0)
