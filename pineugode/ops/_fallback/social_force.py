"""The social force: the twin of csrc/laws/social_force.h, fields/crowd.h and pair_formula.h."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pineugode.ops._fallback.scenes import pairs_within_scenes, sum_by_receiver

ARRIVAL_RADIUS = 0.5
CONTACT_DISTANCE = 0.01

Push = Callable[[Sequence[Tensor]], Tensor]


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
    """From each wall's nearest point to each agent: [agents, walls, 2]."""
    along, from_start = walls[:, 1] - walls[:, 0], position[:, None] - walls[:, 0]
    fraction = (from_start * along).sum(-1) / (along.square().sum(-1) + 1e-12)
    return from_start - fraction.clamp(0, 1)[..., None] * along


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
    receiver, sender = pairs_within_scenes(sizes if with_pairs else [], goal.device)
    wall = torch.arange(len(walls), device=goal.device)
    applies = (wall >= wall_spans[..., :1]) & (wall < wall_spans[..., 1:])

    def force(state: Tensor) -> Tensor:
        own = parameters.expand(agents, 6)
        position, velocity = state[:, :2], state[:, 2:]
        offset = position.index_select(0, receiver) - position.index_select(0, sender)
        if push is None:
            from_pairs = _repulsion(offset, own[:, 2:4].index_select(0, receiver), cutoff)
        else:
            approach = velocity.index_select(0, sender) - velocity.index_select(0, receiver)
            from_pairs = _pushed(offset, approach, push, cutoff)
        from_walls = _repulsion(_from_walls(position, walls), own[:, None, 4:], cutoff)
        total = sum_by_receiver(from_pairs, receiver, agents)
        total = total + torch.where(applies[..., None], from_walls, 0).sum(1)
        if with_goal:
            way = (goal - position) / _length(goal - position, ARRIVAL_RADIUS)
            total = total + (own[:, :1] * way - velocity) / own[:, 1:2]
        return total

    return force
