"""How walls limit a step: the twin of csrc/laws/confine.h."""

import math

import torch
from torch import Tensor

from pineugode.ops._fallback.dodge import dot, length
from pineugode.ops._fallback.neighbours import has_many_walls, wall_pairs
from pineugode.ops._fallback.scenes import has_values

SLIDES = 3
ON_WALL = 1e-5
CONTACT = 0.01
WEDGE = 0.1
SETTLED = 1e-5
TIE = 1e-3


def _cross(a: Tensor, b: Tensor) -> Tensor:
    return a[..., :1] * b[..., 1:] - a[..., 1:] * b[..., :1]


def _from_segment(point: Tensor, along: Tensor) -> Tensor:
    fraction = dot(point, along) / dot(along, along).clamp(min=1e-12)
    return point - fraction.clamp(0, 1) * along


class _Wall:
    """Walls as agents see them. The leading axes of the two broadcast."""

    def __init__(self, position: Tensor, ends: Tensor) -> None:
        self.start, self.along = position - ends[..., 0, :], ends[..., 1, :] - ends[..., 0, :]
        offset = _from_segment(self.start, self.along)
        self.distance = length(offset)
        self.normal = offset / self.distance.clamp(min=CONTACT)

    def gap(self, step: Tensor) -> Tensor:
        start, along = self.start, self.along
        crosses = (_cross(along, start) * _cross(along, start + step) < 0) & (
            _cross(step, start) * _cross(step, start - along) < 0
        )
        from_step = self.distance.minimum(length(_from_segment(start + step, along)))
        from_wall = length(_from_segment(-start, step))
        from_wall = from_wall.minimum(length(_from_segment(along - start, step)))
        return torch.where(crosses, 0, from_step.minimum(from_wall))

    def overshoot(self, step: Tensor, clearance: Tensor | float) -> Tensor:
        beyond = -dot(self.normal, step) - (self.distance - clearance)
        return torch.where(self.distance < ON_WALL, 0, beyond)

    def excess(self, step: Tensor, clearance: Tensor | float) -> Tensor:
        beyond = self.overshoot(step, clearance).relu()
        gap, half = self.gap(step), clearance / 2
        depth = (clearance - gap).relu() * half
        grazes = depth < beyond * (gap - half)
        return torch.where(grazes, depth / torch.where(grazes, gap - half, 1), beyond)

    def cut(self, step: Tensor, clearance: float) -> Tensor:
        excess = self.excess(step, self.distance.clamp(max=clearance / 2))
        return excess / (-dot(self.normal, step)).clamp(min=1e-9)


class _EveryWall:
    """The walls to choose from. Choosing needs no gradient, so the graph holds one per agent."""

    def __init__(self, position: Tensor, walls: Tensor) -> None:
        self._seen = _Wall(position.detach()[:, None], walls.detach())

    def facing(self, step: Tensor) -> tuple[_Wall, Tensor]:
        """The pairs of an agent and a wall that may limit these steps, and the step of each."""
        return self._seen, step.detach()[:, None]

    def highest(self, score: Tensor) -> tuple[Tensor, Tensor]:
        """Each agent's highest score among those pairs, and the first wall that has it."""
        return score[..., 0].max(1)


class _NearWalls:
    """Like `_EveryWall`, but with those that lie within a step and the clearance."""

    def __init__(self, position: Tensor, walls: Tensor, clearance: float) -> None:
        self._position, self._walls, self._clearance = position.detach(), walls.detach(), clearance

    def facing(self, step: Tensor) -> tuple[_Wall, Tensor]:
        step, position, walls = step.detach(), self._position, self._walls
        reach = (length(step)[:, 0] + self._clearance).nan_to_num(nan=1.0, posinf=1.0)
        # Grouped by powers of two, so that one fast agent does not widen everyone's search.
        reaches, group = reach.log2().ceil().exp2().unique(return_inverse=True)
        spans = group.new_tensor([0, len(walls)]).expand(len(reaches), 2)
        self._agent, self._wall = wall_pairs(position, walls, spans, reaches, group)
        return _Wall(position[self._agent], walls[self._wall]), step[self._agent]

    def highest(self, score: Tensor) -> tuple[Tensor, Tensor]:
        agent, score, agents = self._agent, score[:, 0], len(self._position)
        most = score.new_zeros(agents).scatter_reduce(0, agent, score, "amax", include_self=False)
        wall = torch.where(score == most[agent], self._wall, len(self._walls) - 1)
        first = wall.new_zeros(agents).scatter_reduce(0, agent, wall, "amin", include_self=False)
        return most, first


def confine(
    position: Tensor, velocity: Tensor, walls: Tensor, clearance: float, response: float
) -> Tensor:
    """The velocities that the walls allow. There must be at least one wall."""
    # The kernels pass over a wall that is not finite. Here its NaN would win every choice.
    is_sound = walls.detach().diff(dim=1).square().sum(2, keepdim=True).isfinite()
    walls = torch.where(is_sound, walls, torch.finfo(walls.dtype).max ** 0.4)
    is_searched = has_many_walls(len(position), walls)
    choice = _NearWalls(position, walls, clearance) if is_searched else _EveryWall(position, walls)
    step = wanted = response * velocity
    last_normal, last_push = torch.zeros_like(step), torch.zeros_like(step[:, :1])
    for _ in range(SLIDES):
        seen, steps = choice.facing(step)
        most, worst = choice.highest(seen.excess(steps, clearance))
        blocked = most[:, None] > SETTLED
        if has_values(step) and not blocked.any():
            return velocity + (step - wanted) / response
        overshoot = seen.overshoot(steps, clearance)
        rank = torch.where(overshoot > SETTLED, TIE * overshoot - seen.distance, -math.inf)
        wall = _Wall(position, walls[choice.highest(rank)[1]])
        excess = _Wall(position, walls[worst]).excess(step, clearance)
        amount = wall.overshoot(step, clearance).minimum(excess)
        cosine = dot(wall.normal, last_normal)
        undone = (amount * cosine / (1 - cosine.square()).clamp(min=WEDGE)).minimum(last_push)
        last_push = (amount + undone * cosine) / dot(wall.normal, wall.normal).clamp(min=WEDGE)
        step = torch.where(blocked, step + wall.normal * last_push - last_normal * undone, step)
        last_normal = wall.normal
    seen, steps = choice.facing(step)
    most, chosen = choice.highest(seen.cut(steps, clearance))
    cut = _Wall(position, walls[chosen]).cut(step, clearance)
    step = torch.where(blocked & (most[:, None] > 0), step * (1 - cut), step)
    return velocity + (step - wanted) / response
