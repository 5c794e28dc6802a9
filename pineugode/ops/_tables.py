"""The index tables that tell a kernel about a call's scenes and times."""

import functools
import itertools
from typing import NamedTuple

import torch
from torch import Tensor

from pineugode.ops._checks import checked_sizes
from pineugode.ops._solver import checked_times, steps_before

# A crowd of more gets the whole device and a cell list; below it, all pairs in cache are faster.
LARGE_SCENE = 256
AGENTS_PER_COPY, MAX_COPIES = 32, {False: 64, True: 512}  # by whether the device is a GPU
MANY_TILES = 32  # Enough for the threads, so that larger ones can share more overhead.
MAX_STATE = 2**29  # numbers, so that the kernels' indices fit in 32 bits


class Batch(NamedTuple):
    """The fields of `Batch` in csrc/job.h, with its arrays on the host."""

    scene_begin: Tensor
    tiles: Tensor
    scenes: int
    agents: int
    tile_count: int
    largest_tile: int
    copies: int
    wide: bool


class Schedule(NamedTuple):
    """Likewise for `Schedule`."""

    times: Tensor
    steps: Tensor
    outputs: int
    most_steps: int
    stages: int


def _table(values: list, dtype: torch.dtype = torch.int32) -> Tensor:
    return torch.tensor(values, dtype=dtype, device="cpu")


NO_SCHEDULE = Schedule(_table([], torch.float64), _table([]), 0, 0, 0)


@functools.lru_cache(maxsize=64)
def batch_table(
    sizes: tuple[int, ...], agents: int, tile_agents: int, is_crowd: bool, on_gpu: bool
) -> Batch:
    """Group neighbouring scenes into tiles of about `tile_agents`, or all into one wide tile.

    The thread count plays no part, so it cannot change the order of any sum.
    """
    begins = [0, *itertools.accumulate(checked_sizes(sizes, agents))]
    if is_crowd and max(sizes, default=0) > LARGE_SCENE:
        copies = min(-(-agents // AGENTS_PER_COPY), MAX_COPIES[on_gpu])
        whole = _table([0, len(sizes), 0])
        return Batch(_table(begins), whole, len(sizes), agents, 1, agents, copies, wide=True)
    if not on_gpu and agents >= MANY_TILES * tile_agents:
        tile_agents *= 2
    cuts = [0]
    for scene in range(1, len(sizes)):
        start = begins[cuts[-1]]
        if begins[scene] > start and sizes[scene] and begins[scene + 1] - start > tile_agents:
            cuts.append(scene)
    tiles = [(*scenes, k) for k, scenes in enumerate(itertools.pairwise([*cuts, len(sizes)]))]
    # Largest first, so that threads finish together. Equals are scattered by the golden ratio,
    # since threads on neighbouring tiles would contend for cache lines.
    tiles.sort(key=lambda tile: (begins[tile[0]] - begins[tile[1]], tile[2] * 0.618034 % 1))
    largest, count = begins[tiles[0][1]] - begins[tiles[0][0]], len(tiles)
    return Batch(_table(begins), _table(tiles), len(sizes), agents, count, largest, count, False)


@functools.lru_cache(maxsize=64)
def schedule_table(times: tuple[float, ...], step: float, stages: int) -> Schedule:
    steps = steps_before(checked_times(times), step)
    return Schedule(_table([*times], torch.float64), _table(steps), len(times), max(steps), stages)
