"""What the ops that take walls ask of them."""

import torch
from torch import Tensor

from pineugode.ops._checks import expect_alike, expect_dimensions

MAX_WALLS = 1_000_000


def checked_walls(walls: Tensor | None, state: Tensor) -> Tensor:
    if walls is None:
        return state.new_zeros((0, 2, 2))
    expect_alike(state=state, walls=walls)
    expect_dimensions("walls", walls, "walls", 2, 2)
    if walls.shape[0] > MAX_WALLS:
        raise ValueError(f"there may be at most {MAX_WALLS:,} walls, not {walls.shape[0]:,}")
    return walls


def span_of_all(walls: Tensor) -> Tensor:
    """The first wall and the end wall, where every agent has them all."""
    return torch.tensor([0, walls.shape[0]], dtype=torch.float32, device=walls.device)


def wall_obstacle(walls: Tensor) -> str | None:
    if walls.requires_grad and torch.is_grad_enabled():
        return "the kernels have no gradient for the walls' ends"
    return None
