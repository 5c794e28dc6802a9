"""The social force: the twin of csrc/laws/social_force.h, fields/crowd.h and pair_formula.h."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pineugode.ops._fallback.cells import ranges
from pineugode.ops._fallback.neighbours import BOUNDLESS, agent_pairs, has_many_walls, wall_pairs
from pineugode.ops._fallback.scenes import sum_by_receiver

ARRIVAL_RADIUS = 0.5
CONTACT_DISTANCE = 0.01

Push = Callable[[Sequence[Tensor]], Tensor]
# From positions, and each agent's (strength, range), to accelerations.
WallForce = Callable[[Tensor, Tensor], Tensor]


def _length(offset: Tensor, floor: float) -> Tensor:
    return offset.square().sum(-1, keepdim=True).clamp(min=floor**2).sqrt()


def _repulsion(offset: Tensor, parameters: Tensor, cutoff: float) -> Tensor:
    distance = _length(offset, CONTACT_DISTANCE)
    force = parameters[..., :1] * torch.exp(-distance / parameters[..., 1:]) * offset / distance
    return torch.where(offset.square().sum(-1, keepdim=True) > cutoff**2, 0, force)


def _pushed(offset: Tensor, approach: Tensor, push: Push, cutoff: float) -> Tensor:
    is_far = offset.square().sum(-1, keepdim=True) > cutoff**2
    distance = _length(offset, CONTACT_DISTANCE)
    away = offset / distance
    # Beyond the cutoff a formula may not be finite, which would spoil the gradients.
    strength = push((distance[:, 0].clamp(max=cutoff), (approach * away).sum(-1)))
    return torch.where(is_far, 0, strength[:, None] * away)


def _from_walls(position: Tensor, walls: Tensor) -> Tensor:
    """From a wall's nearest point to an agent. The leading axes of the two broadcast."""
    along, from_start = walls[:, 1] - walls[:, 0], position - walls[:, 0]
    fraction = (from_start * along).sum(-1) / (along.square().sum(-1) + 1e-12)
    return from_start - fraction.clamp(0, 1)[..., None] * along


def _every_wall(walls: Tensor, spans: Tensor, cutoff: float) -> WallForce:
    wall = torch.arange(len(walls), device=walls.device)
    applies = (wall >= spans[..., :1]) & (wall < spans[..., 1:])

    def force(position: Tensor, parameters: Tensor) -> Tensor:
        each = _repulsion(_from_walls(position[:, None], walls), parameters[:, None], cutoff)
        return torch.where(applies[..., None], each, 0).sum(1)

    return force


def _near_walls(walls: Tensor, spans: Tensor, cutoff: float) -> WallForce:
    # Those who share a span follow one another, as they are of one scene.
    is_first = (spans != spans.roll(1, 0)).any(1)
    is_first[0] = True
    groups = (spans[is_first], walls.new_full((int(is_first.sum()),), min(cutoff, BOUNDLESS)))
    group = is_first.cumsum(0) - 1

    def force(position: Tensor, parameters: Tensor) -> Tensor:
        is_bounded = cutoff < BOUNDLESS
        agent, wall = (
            wall_pairs(position, walls, *groups, group) if is_bounded else ranges(*spans.T)
        )
        offset = _from_walls(position.index_select(0, agent), walls.index_select(0, wall))
        each = _repulsion(offset, parameters.index_select(0, agent), cutoff)
        return sum_by_receiver(each, agent, len(position))

    return force


def crowd_force(
    goal: Tensor,
    parameters: Tensor,
    walls: Tensor,
    wall_spans: Tensor,
    sizes: list[int],
    cutoff: float,
    with_goal: bool = True,
    with_pairs: bool = True,
    push: Push | None = None,
) -> Callable[[Tensor], Tensor]:
    """The function from a state to its accelerations. `push` replaces the pair repulsion."""
    agents = len(goal)
    pairs_at = agent_pairs(sizes if with_pairs else [], cutoff, goal, pruned=False)
    if has_many_walls(agents, walls):
        from_walls = _near_walls(walls, wall_spans.long().expand(agents, 2), cutoff)
    else:
        from_walls = _every_wall(walls, wall_spans, cutoff)

    def force(state: Tensor) -> Tensor:
        own = parameters.expand(agents, 6)
        position, velocity = state[:, :2], state[:, 2:]
        receiver, sender = pairs_at(position)
        offset = position.index_select(0, receiver) - position.index_select(0, sender)
        if push is None:
            from_pairs = _repulsion(offset, own[:, 2:4].index_select(0, receiver), cutoff)
        else:
            approach = velocity.index_select(0, sender) - velocity.index_select(0, receiver)
            from_pairs = _pushed(offset, approach, push, cutoff)
        total = sum_by_receiver(from_pairs, receiver, agents) + from_walls(position, own[:, 4:])
        if with_goal:
            way = (goal - position) / _length(goal - position, ARRIVAL_RADIUS)
            total = total + (own[:, :1] * way - velocity) / own[:, 1:2]
        return total

    return force
