"""Who acts on whom: all pairs where they are few, and otherwise those that a cell list finds."""

from collections.abc import Callable

import torch
from torch import Tensor

from pineugode.ops._fallback.cells import candidates, ranges
from pineugode.ops._fallback.scenes import has_values, pairs_within_scenes, scene_of_each

# A search pays beyond so many others for the average agent,
FEW_AGENTS = 128
# or beyond so many walls for each agent and so many pairs of an agent and a wall.
FEW_WALLS, FEW_WALL_PAIRS = 8, 32_768
BOUNDLESS = 1e18  # m; the square of a longer reach overflows in float32

Pairs = tuple[Tensor, Tensor]


def agent_pairs(
    sizes: list[int], reach: float, like: Tensor, pruned: bool = True
) -> Callable[[Tensor], Pairs]:
    """The function from positions to the (receiver, sender) of each pair in reach within a scene.

    Farther pairs may be among them unless `pruned`, and where shapes must not depend on values.
    """
    if reach < BOUNDLESS and has_values(like) and _are_many(sizes):
        scene = scene_of_each(sizes, like.device)
        return lambda position: _searched(position.detach(), scene, len(sizes), reach)
    pairs = pairs_within_scenes(sizes, like.device)
    if pruned and has_values(like):
        return lambda position: _in_reach(*pairs, position.detach(), reach)
    return lambda _: pairs


def has_many_walls(agents: int, walls: Tensor) -> bool:
    """Whether `wall_pairs` can be used, and is quicker than trying every wall on every agent."""
    return has_values(walls) and len(walls) > FEW_WALLS and agents * len(walls) > FEW_WALL_PAIRS


def wall_pairs(
    position: Tensor, walls: Tensor, spans: Tensor, reach: Tensor, group: Tensor
) -> Pairs:
    """The (agent, wall) of each pair in reach, and of some beyond.

    Agents come in groups. `spans` [groups, 2] holds the first and the end wall of each, `reach`
    [groups] its reach, and `group` [agents] says who is in which.
    """
    position, (wall_group, wall) = position.detach(), ranges(*spans.T)
    ends = walls.detach()[wall]
    is_placed, is_sound = position.isfinite().all(1), (ends[:, 1] - ends[:, 0]).isfinite().all(1)
    placed, sound = _rows(is_placed), _rows(is_sound)
    found, near = candidates(position[placed], group[placed], ends[sound], wall_group[sound], reach)

    # One pair is enough for an agent to show that it, or one of its walls, is not finite.
    witness = _least(wall[~is_sound], wall_group[~is_sound], len(spans))[group]
    begin, end = spans[group].T
    witness = torch.where(is_placed | (begin >= end), witness, begin)
    spoilt = _rows(witness >= 0)
    return torch.cat([placed[near], spoilt]), torch.cat([wall[sound][found], witness[spoilt]])


def _are_many(sizes: list[int]) -> bool:
    return sum(size * (size - 1) for size in sizes) > FEW_AGENTS * sum(sizes)


def _searched(position: Tensor, scene: Tensor, scenes: int, reach: float) -> Pairs:
    placed = _rows(position.isfinite().all(1))
    points, group = position[placed], scene[placed]
    as_segments = points[:, None].expand(-1, 2, 2)
    reaches = position.new_full((scenes,), reach)
    receiver, sender = candidates(points, group, as_segments, group, reaches)
    receiver, sender = _in_reach(receiver, sender, points, reach, receiver != sender)
    if len(placed) == len(position):
        return receiver, sender

    # NaN is in everyone's reach. One such agent spoils its scene as well as all of them would.
    lost = _rows(position.isnan().any(1))
    witness = _least(lost, scene[lost], scenes)[scene]
    spoilt = _rows((witness >= 0) & (witness != torch.arange(len(scene), device=scene.device)))
    return (
        torch.cat([placed[receiver], spoilt, witness[spoilt]]),
        torch.cat([placed[sender], witness[spoilt], spoilt]),
    )


def _in_reach(
    receiver: Tensor, sender: Tensor, position: Tensor, reach: float, allowed: Tensor | None = None
) -> Pairs:
    x, y = position.T.contiguous()
    dx, dy = (c.index_select(0, sender) - c.index_select(0, receiver) for c in (x, y))
    is_near = (dx * dx + dy * dy > reach**2).logical_not()  # NaN stays, and shows.
    kept = _rows(is_near if allowed is None else is_near & allowed)
    return receiver.index_select(0, kept), sender.index_select(0, kept)


def _rows(mask: Tensor) -> Tensor:
    return mask.nonzero()[:, 0]


def _least(values: Tensor, group: Tensor, groups: int) -> Tensor:
    """Each group's least value, or -1 if it has none."""
    none = values.new_full((groups,), -1)
    return none.scatter_reduce(0, group, values, "amin", include_self=False)
