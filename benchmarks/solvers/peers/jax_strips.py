"""JAX on the large crowd on a CPU, with a neighbour search that needs no sort and no list.

At every step the ground is cut into strips as high as the cutoff, and each strip into narrow bins.
The bins, strip after strip, are the slots of one flat array, and an agent takes its own bin's slot
or the next free one. Its neighbours then lie at a few dozen fixed shifts: see `jax_shifts`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import torch
from jax import lax
from torch import Tensor

from solvers.fields.problem import Array, Arrays
from solvers.fields.walls import FAR
from solvers.peers.jax_crowd import LIBRARY, euler_step, known_positions, over_agents
from solvers.peers.jax_shifts import shifted_pushes
from solvers.peers.runner import Runner, Task
from solvers.peers.with_jax import FROM_ZERO, IN_BOUNDS, checkpoint, devices_for
from solvers.workloads import CUTOFF

STRETCH = 512
BIN_WIDTHS = (0.25, 0.28, 0.31, 0.34, 0.36, 0.38)  # m; a little less than one agent's share


class Strips(NamedTuple):
    corner: np.ndarray
    width: float  # of a bin, in m
    per_strip: int
    bins: int
    lag: int = 0  # the most by which an agent's slot may follow its bin

    @property
    def reach(self) -> int:
        return math.ceil(CUTOFF / self.width) + self.lag

    def bin_of(self, x: Array, y: Array) -> Array:
        along, across = (x - self.corner[0]) / self.width, (y - self.corner[1]) / CUTOFF
        return across.astype("int32") * self.per_strip + along.astype("int32")


def _fitted(positions: np.ndarray) -> Strips:
    """The cheapest layout that holds these [times, agents, 2]."""
    corner = positions.min((0, 1)) - 0.5
    extent = positions.max((0, 1)) + 0.5 - corner
    layouts = []
    for width in BIN_WIDTHS:
        per_strip = math.ceil(extent[0] / width)
        strips = Strips(corner, width, per_strip, per_strip * math.ceil(extent[1] / CUTOFF))
        ahead = np.sort(strips.bin_of(*np.moveaxis(positions, -1, 0))) - np.arange(
            len(positions[0])
        )
        # The known path leaves out three steps in four.
        layouts.append(
            strips._replace(lag=int((np.maximum.accumulate(ahead, 1) - ahead).max()) + 2)
        )
    return min(layouts, key=lambda strips: strips.bins * strips.reach)


def _slots(strips: Strips, x: Array, y: Array) -> tuple[Array, Array]:
    """Each agent's slot, and whether all are near enough to their bins."""

    def count(counts: Array, own: Array) -> Arrays:
        rank = lax.dynamic_index_in_dim(counts, own, **FROM_ZERO)
        counts = lax.dynamic_update_slice_in_dim(counts, rank + 1, own, 0, **FROM_ZERO)
        # Returning `rank` itself would make XLA copy all counts at every turn.
        return counts, lax.dynamic_index_in_dim(counts, own, keepdims=False, **FROM_ZERO) - 1

    def queue(lag: Array, count: Array) -> Arrays:
        return jnp.maximum(lag + count - 1, 0), lag

    bins = strips.bin_of(x, y)
    counts, rank = lax.scan(count, jnp.zeros(strips.bins, jnp.int32), bins)
    lag = rank + lax.scan(queue, jnp.int32(0), counts)[1].at[bins].get(**IN_BOUNDS)
    return bins + lag, lag.max() <= strips.lag


def _from_agents(
    strips: Strips, agents: int, parts: int
) -> tuple[Callable[[Arrays, Array, Arrays], Arrays], tuple[Tensor, ...]]:
    """The pair sums of a part's agents, and each part's share of the turns that they take."""
    near = np.arange(-strips.reach, strips.reach + 1)
    shifts = np.union1d(near, strips.per_strip + near)
    starts = STRETCH * np.arange(parts * math.ceil((strips.bins + strips.lag) / (parts * STRETCH)))
    own, shift = np.meshgrid(starts, shifts[shifts > 0], indexing="ij")
    empty = np.full(STRETCH + (own + shift).max(), FAR, np.float32)

    def pushes(position: Arrays, decay: Array, turns: Arrays) -> Arrays:
        everyone = lax.all_gather(jnp.stack(position), "parts", axis=1, tiled=True)[:, :agents]
        slot, fits = _slots(strips, *lax.stop_gradient(everyone))
        placed = [
            jnp.array(empty).at[slot].set(x, unique_indices=True, **IN_BOUNDS) for x in everyone
        ]
        sums = shifted_pushes(LIBRARY, placed, decay, turns, STRETCH)
        sums = jnp.stack([LIBRARY.take(x, slot) for x in sums]) * jnp.where(fits, 1.0, jnp.nan)
        sums = jnp.pad(sums, ((0, 0), (0, -agents % parts)))
        return lax.psum_scatter(sums, "parts", scatter_dimension=1, tiled=True)

    turns = own, own + shift, np.ones(own.shape)
    return pushes, tuple(torch.tensor(x.reshape(parts, -1)) for x in turns)


def runner(task: Task, *, flags: str = "") -> Runner:
    workload, devices = task.workload, devices_for(task.device, flags)
    strips, advance = _fitted(known_positions(task).cpu().numpy()), euler_step(task)
    from_agents, turns = _from_agents(strips, len(workload.inputs["state"]), len(devices))

    def rollout(state: Arrays, goal: Arrays, p: Array, turns: Arrays) -> Arrays:
        def step(state: Arrays, _: None) -> tuple[Arrays, None]:
            return advance(state, goal, p, from_agents(state[:2], -1 / p[3], turns)), None

        def to_next_output(state: Arrays, _: None) -> tuple[Arrays, Arrays]:
            state = lax.scan(checkpoint(step), state, length=workload.steps_per_output)[0]
            return state, state

        return lax.scan(to_next_output, state, length=workload.outputs)[1]

    return over_agents(task, devices, rollout, turns)
