"""What the ops that take walls ask of them, and the tree in which the kernels look them up."""

import itertools
import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from pineugode.ops._checks import Sizes, checked_sizes, expect_alike, expect_dimensions
from pineugode.ops._fallback.scenes import scene_of_each

MAX_WALLS = 1_000_000
FEWEST_FOR_A_TREE, FAN_OUT = 48, 16
_BITS = 17  # of each coordinate, in metres, in a wall's sort key


def checked_walls(walls: Tensor | None, state: Tensor) -> Tensor:
    if walls is None:
        return state.new_zeros((0, 2, 2))
    expect_alike(state=state, walls=walls)
    expect_dimensions("walls", walls, "walls", 2, 2)
    if walls.shape[0] > MAX_WALLS:
        raise ValueError(f"there may be at most {MAX_WALLS:,} walls, not {walls.shape[0]:,}")
    return walls


def wall_begins(walls: Tensor, wall_sizes: Sizes | None = None) -> Tensor:
    """On the host: each scene's first wall and then their number, or two entries if all share."""
    count = walls.shape[0]
    counts = [count] if wall_sizes is None else checked_sizes(wall_sizes, count, "wall_sizes")
    return torch.tensor([0, *itertools.accumulate(counts)], dtype=torch.float32, device="cpu")


def wall_spans(begins: Tensor, sizes: list[int], device: torch.device) -> Tensor:
    """The first wall and the end wall of each agent, or of all."""
    begins = begins.to(device)
    return begins if len(begins) == 2 else begins.unfold(0, 2, 1)[scene_of_each(sizes, device)]


def wall_obstacle(walls: Tensor) -> str | None:
    if walls.requires_grad and torch.is_grad_enabled():
        return "the kernels have no gradient for the walls' ends"
    return None


def wall_tree(walls: Tensor, begins: Tensor) -> tuple[Tensor, Tensor | None]:
    """The walls with each scene's near ones together, and the boxes of csrc/search/walls.h."""
    if len(walls) < FEWEST_FOR_A_TREE:
        return walls, None
    order = _place_keys(walls).argsort(stable=True)
    if len(begins) > 2:
        scene = torch.searchsorted(begins, order.to(begins.dtype), right=True)
        order = order[scene.argsort(stable=True)]
    walls = walls[order]
    # With the upper corner negated, one minimum makes a box.
    levels = [_grouped(torch.cat([walls.amin(1), -walls.amax(1)], 1))]
    while len(levels[0]) > 1:
        levels.insert(0, _grouped(levels[0].amin(1)))
    # A warp's load overhangs the last group.
    rooms = [*(FAN_OUT**depth for depth in range(len(levels) - 1)), len(levels[-1]) + 1]
    tree = torch.cat(
        [pad(x, (0, 0, 0, 0, 0, room - len(x))) for x, room in zip(levels, rooms, strict=True)]
    )
    tree[..., 2:].neg_()
    return walls, tree.transpose(1, 2).contiguous()


def _grouped(boxes: Tensor) -> Tensor:
    return pad(boxes, (0, 0, 0, -len(boxes) % FAN_OUT), value=math.inf).unflatten(0, (-1, FAN_OUT))


def _place_keys(walls: Tensor) -> Tensor:
    """The size class, so that long walls do not stretch short ones' boxes, then the Z-order."""
    size = (walls[:, 1] - walls[:, 0]).abs().amax(1).clamp(min=1).log2().div(4).long()
    cell = walls.mean(1).floor().long()
    bits = torch.arange(_BITS, device=walls.device)
    x, y = ((cell[..., None] & (1 << bits)) << bits).sum(2).unbind(1)
    return (size << 2 * _BITS) + 2 * y + x
