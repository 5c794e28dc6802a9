"""JAX on the large crowd on a GPU, with a neighbour list that is renewed at each output.

Agents are sorted by strip of ground and then along it, so that an agent's neighbours are three runs
of rows: one in its own strip, and one in each strip beside it.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from solvers.fields.problem import Array, Arrays
from solvers.fields.social_force import repulsion
from solvers.peers.jax_crowd import LIBRARY, euler_step, known_positions, over_agents
from solvers.peers.runner import Runner, Task
from solvers.peers.with_jax import IN_BOUNDS, checkpoint, devices_for
from solvers.workloads import CUTOFF

SKIN = 0.5  # m; a list serves for 0.3 s, so neighbours may close in at 1.6 m/s
REACH, BINS_IN_REACH = CUTOFF + SKIN, 8


class Bins(NamedTuple):
    corner: np.ndarray
    per_strip: int
    strips: int

    def of(self, x: Array, y: Array) -> Array:
        along, across = (x - self.corner[0]) * (BINS_IN_REACH / REACH), (y - self.corner[1]) / REACH
        return across.astype("int32") * self.per_strip + along.astype("int32")

    def runs(self, bins: Array) -> Arrays:
        """Where each agent's runs begin and end among the sorted agents: both [3, agents]."""
        counts = jnp.zeros(self.strips * self.per_strip, jnp.int32).at[bins].add(1, **IN_BOUNDS)
        before = jnp.cumsum(counts) - counts
        middle = bins + self.per_strip * jnp.arange(-1, 2)[:, None]
        return [LIBRARY.take(before, middle + k) for k in (-BINS_IN_REACH, BINS_IN_REACH + 1)]


def _fitted(positions: np.ndarray) -> tuple[Bins, int]:
    """Bins for these [times, agents, 2], with an empty rim, and the length of the longest run."""
    corner = positions.min((0, 1)) - 1.5 * REACH
    width, height = (positions.max((0, 1)) - corner) / REACH + 1.5
    bins = Bins(corner, math.ceil(width * BINS_IN_REACH), math.ceil(height))
    longest = jax.jit(lambda x: jnp.subtract(*bins.runs(bins.of(*x.T))[::-1]).max())
    return bins, max(int(longest(x)) for x in positions)


def _pair_sums(position: Arrays, decay: Array, runs: Arrays, longest: int) -> Arrays:
    def to_others(values: Arrays, runs: Arrays) -> Arrays:
        """[3 * longest, agents]. Past the end of a run an agent meets itself, to no effect."""
        other = runs[0][:, None] + jnp.arange(longest)[:, None]
        other = jnp.where(other < runs[1][:, None], other, jnp.arange(len(values[0])))
        return [x - LIBRARY.take(x, other.reshape(-1, len(x))) for x in values]

    def pushes(offset: Arrays, decay: Array) -> Arrays:
        push = repulsion(LIBRARY, *offset, decay)
        return [push * d for d in offset]

    @jax.custom_vjp
    def sums(position: Arrays, decay: Array, runs: Arrays) -> Arrays:
        return [x.sum(0) for x in pushes(to_others(position, runs), decay)]

    def backward(saved: Arrays, cotangent: Arrays) -> Arrays:
        # Pushes are equal and opposite, so the gradient gathers too, where JAX would scatter.
        position, decay, runs = saved
        pull_back = jax.vjp(pushes, to_others(position, runs), decay)[1]
        by_offset, by_decay = pull_back(to_others(cotangent, runs))
        return tuple(x.sum(0) for x in by_offset), by_decay / 2, None

    sums.defvjp(lambda *inputs: (sums(*inputs), inputs), backward)
    return sums(position, decay, runs)


def runner(task: Task, *, flags: str = "") -> Runner:
    workload, devices = task.workload, devices_for(task.device, flags)[:1]
    (bins, longest), advance = _fitted(known_positions(task).cpu().numpy()), euler_step(task)
    each_once = {"unique_indices": True, **IN_BOUNDS}

    def rollout(state: Arrays, goal: Arrays, p: Array, _: Arrays) -> Arrays:
        def to_next_output(state: Arrays, _: None) -> tuple[Arrays, Arrays]:
            own, order = lax.sort_key_val(bins.of(*state[:2]), jnp.arange(len(state[0])))
            state, goals = jax.tree.map(lambda x: x.at[order].get(**each_once), (state, goal))
            runs = bins.runs(own)

            def step(state: Arrays, _: None) -> tuple[Arrays, None]:
                by_agents = _pair_sums(state[:2], -1 / p[3], runs, longest)
                return checkpoint(advance)(state, goals, p, by_agents), None

            state = lax.scan(step, state, length=workload.steps_per_output, unroll=True)[0]
            state = tuple(jnp.empty_like(x).at[order].set(x, **each_once) for x in state)
            return state, state

        return lax.scan(to_next_output, state, length=workload.outputs)[1]

    return over_agents(task, devices, rollout)
