"""The graph ODE around a guide, with avoidance: the twin of csrc/fields/steered.h, steering.h."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pineugode.ops._fallback.confine import confine
from pineugode.ops._fallback.dodge import dodge
from pineugode.ops._fallback.integrate import Field
from pineugode.ops._fallback.neighbours import agent_pairs
from pineugode.ops._fallback.scenes import has_values, sum_by_receiver

ROUNDS = 6
KNOT_TOLERANCE = 1e-4

Steer = Callable[[Tensor, Tensor], Tensor]


def guide_at(guide: Tensor, knots: float | Tensor) -> Tensor:
    knot = max(0, int(knots + KNOT_TOLERANCE))
    if knot >= len(guide) - 1:
        return guide[-1]
    if knots - knot < KNOT_TOLERANCE:
        return guide[knot]
    return guide[knot] + (knots - knot) * (guide[knot + 1] - guide[knot])


def steering(
    free: Tensor, walls: Tensor, sizes: list[int], radius: float, avoidance: Sequence[float]
) -> Steer:
    """The function from positions and wanted velocities to those that the agents move with."""
    distance, wall_distance, look_ahead, response = avoidance
    pairs_at = agent_pairs(sizes if distance else [], radius, free)

    def steer(position: Tensor, velocity: Tensor) -> Tensor:
        own, other = pairs_at(position)
        offset = position.index_select(0, own) - position.index_select(0, other)
        order = (own - other).sign()[:, None]
        share = 1 - free[other, None].to(position.dtype) / 2
        for _ in range(ROUNDS):
            steered = velocity
            if distance:
                relative = velocity.index_select(0, own) - velocity.index_select(0, other)
                change = dodge(offset, relative, order, distance, look_ahead, response, radius)
                steered = steered + sum_by_receiver(share * change, own, len(position))
            if len(walls):
                steered = confine(position, steered, walls, wall_distance, response)
            before, velocity = velocity, torch.where(free[:, None], steered, velocity)
            if has_values(velocity) and torch.equal(velocity, before):
                break
        return velocity

    return steer


def steered_field(
    graph: Field, steer: Steer, guide: Tensor, guide_step: float, free: Tensor
) -> Field:
    def field(time: float | Tensor, state: Tensor) -> Tensor:
        position, velocity = state[:, :2], state[:, 2:4] + guide_at(guide, time / guide_step)
        slope = graph(time, torch.cat([position, velocity, state[:, 4:]], 1))
        acceleration = torch.where(free[:, None], slope[:, 2:4], 0)
        return torch.cat([steer(position, velocity), acceleration, slope[:, 4:]], 1)

    return field
