"""The social force's pair sums in the form that XLA's CPU back end runs fastest.

Agents lie in flat arrays, and a loop pairs one stretch of them with a shifted stretch. Every turn
is then contiguous vector code, and each pair is computed once for both of its agents.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from solvers.fields.problem import Array, Arrays, Library
from solvers.fields.social_force import repulsion


def shifted_pushes(
    library: Library, position: Arrays, decay: Array, turns: Arrays, length: int
) -> Arrays:
    """`turns` are three arrays: where the two stretches start, and a weight for their pairs."""

    def cut(values: Array, start: Array) -> Array:
        return lax.dynamic_slice_in_dim(values, start, length, allow_negative_indices=False)

    def add(total: Array, start: Array, values: Array) -> Array:
        values = cut(total, start) + values
        return lax.dynamic_update_slice_in_dim(
            total, values, start, 0, allow_negative_indices=False
        )

    def over_pairs(
        function: Callable[..., Arrays], columns: Arrays, turns: Arrays, extra: Array
    ) -> Arrays:
        def one_turn(carry: Arrays, turn: Arrays) -> tuple[Arrays, None]:
            (totals, backs, extra), (own, other, weight) = carry, turn
            forces, extra = function([cut(x, own) - cut(x, other) for x in columns], weight, extra)
            totals = [add(t, own, f) for t, f in zip(totals, forces, strict=True)]
            backs = [add(t, other, f) for t, f in zip(backs, forces, strict=True)]
            return (totals, backs, extra), None

        zeros = [jnp.zeros_like(x) for x in columns[:2]]
        totals, backs, extra = lax.scan(one_turn, (zeros, zeros, extra), turns)[0]
        return tuple(t - b for t, b in zip(totals, backs, strict=True)), extra

    def force(dx: Array, dy: Array, decay: Array, weight: Array) -> Arrays:
        push = weight * repulsion(library, dx, dy, decay)
        return push * dx, push * dy

    @jax.custom_vjp
    def pushes(position: Arrays, decay: Array, turns: Arrays) -> Arrays:
        return over_pairs(lambda d, w, _: (force(*d, decay, w), None), position, turns, None)[0]

    def backward(inputs: Arrays, cotangent: Arrays) -> Arrays:
        """The same loop again, so that nothing is stored for a pair."""
        position, decay, turns = inputs

        def pull_back(differences: Arrays, weight: Array, by_decay: Array) -> Arrays:
            dx, dy, gx, gy = differences
            _, vjp = jax.vjp(lambda *x: force(*x, weight), dx, dy, jnp.full(length, decay))
            *by_offset, more = vjp((gx, gy))
            return by_offset, by_decay + more

        by_position, by_decay = over_pairs(
            pull_back, (*position, *cotangent), turns, jnp.zeros(length)
        )
        return by_position, by_decay.sum(), None

    pushes.defvjp(lambda *inputs: (pushes(*inputs), inputs), backward)
    return pushes(tuple(position), decay, turns)


def around_the_ring(library: Library, position: Arrays, decay: Array) -> Arrays:
    """For [agents, scenes]: each agent meets the next half of its scene, counted cyclically."""
    (agents, scenes), length = position[0].shape, position[0].size
    shifts = np.arange(1, agents // 2 + 1)
    turns = 0 * shifts, scenes * shifts, np.where(2 * shifts == agents, 0.5, 1.0)
    twice = [jnp.tile(x.reshape(-1), 2) for x in position]
    totals = shifted_pushes(library, twice, decay, tuple(map(jnp.asarray, turns)), length)
    return tuple((x[:length] + x[length:]).reshape(agents, scenes) for x in totals)
