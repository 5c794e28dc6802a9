"""The compiled module: what it can run here, and how a job is handed to it."""

import ctypes
import functools
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pineugode.ops._checks import checked_sizes
from pineugode.ops._solver import checked_times, steps_before

try:
    import _pineugode_kernels as kernels
except ModuleNotFoundError:
    kernels = None

BUILT = kernels is not None
_TARGETS = kernels.targets if BUILT else {}
_INSTRUCTION_SETS = [name for name in _TARGETS if name != "cuda"]

# An input as the kernels see it: the addresses of its values, its transpose and its gradient, its
# number of elements, and its gradient's row stride.
Array = tuple[int, int, int, int, int]


class Table(NamedTuple):
    """Index arrays on a device, and their description for the kernels."""

    arrays: tuple[Tensor, ...]
    fields: tuple[int, ...]


NO_SCHEDULE = Table((), (0, 0, 0, 0, 0))


def instruction_sets() -> list[str]:
    """The CPU kernels' SIMD levels that this processor runs, best first.

    The first is used unless ``PINEUGODE_SIMD`` names another.
    """
    return list(_INSTRUCTION_SETS)


@torch.compiler.assume_constant_result
@functools.cache
def cuda_problem() -> str:
    """Why the CUDA kernels cannot run; empty if they can."""
    if torch.version.cuda is None or not torch.cuda.is_available():
        return "torch sees no NVIDIA GPU"
    return str(kernels.cuda_problem())


@functools.lru_cache(maxsize=64)
def batch_table(
    sizes: tuple[int, ...], agents: int, tile_agents: int, device: torch.device
) -> tuple[Table, int]:
    """Group neighbouring scenes into tiles of about `tile_agents`, and count the tiles.

    The thread count plays no part, so it cannot change the order of any sum.
    """
    begins = [0, *itertools.accumulate(checked_sizes(sizes, agents))]
    cuts = [0]
    for scene in range(1, len(sizes)):
        start = begins[cuts[-1]]
        if begins[scene] > start and sizes[scene] and begins[scene + 1] - start > tile_agents:
            cuts.append(scene)
    tiles = [(*scenes, k) for k, scenes in enumerate(itertools.pairwise([*cuts, len(sizes)]))]
    # Largest first, so that threads finish together. Equals are scattered by the golden ratio,
    # since threads on neighbouring tiles would contend for cache lines.
    tiles.sort(key=lambda tile: (begins[tile[0]] - begins[tile[1]], tile[2] * 0.618034 % 1))
    largest = begins[tiles[0][1]] - begins[tiles[0][0]]
    arrays = tuple(torch.tensor(x, dtype=torch.int32, device=device) for x in (begins, tiles))
    fields = (*(array.data_ptr() for array in arrays), len(sizes), agents, len(tiles), largest)
    return Table(arrays, fields), len(tiles)


@functools.lru_cache(maxsize=64)
def schedule_table(
    times: tuple[float, ...], step: float, stages: int, device: torch.device
) -> Table:
    steps = steps_before(checked_times(times), step)
    arrays = (
        torch.tensor(times, dtype=torch.float64, device=device),
        torch.tensor(steps, dtype=torch.int32, device=device),
    )
    return Table(arrays, (*(array.data_ptr() for array in arrays), len(times), max(steps), stages))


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


def launch(
    kernel: str,
    arrays: list[Array],
    settings: Sequence[float],
    batch: Table,
    schedule: Table,
    output: Tensor,
    output_grad: Tensor | None,
) -> None:
    """Run a kernel: forward into `output`, or backward if there is an `output_grad`."""
    workspace = []

    def allocate(floats: int) -> int:
        workspace.append(output.new_empty(floats))
        return workspace[-1].data_ptr()

    grad_address = 0 if output_grad is None else output_grad.data_ptr()
    job = (getattr(kernels.Kernel, kernel), arrays, settings, batch.fields, schedule.fields)
    addresses = (output.data_ptr(), grad_address)
    if output.is_cuda:
        with torch.cuda.device(output.device):
            stream = torch.cuda.current_stream()
            # The cache may drop a table while this stream still reads it.
            for array in (*batch.arrays, *schedule.arrays):
                array.record_stream(stream)
            _TARGETS["cuda"].run(*job, *addresses, allocate, 0, 0, stream.cuda_stream)
    else:
        _cpu_target().run(*job, *addresses, allocate, _parallel_for(), torch.get_num_threads(), 0)
