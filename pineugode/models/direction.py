"""SocialMOIF's direction term, which any model of a crowd can add to its loss."""

import torch
from torch import Tensor

# Someone who moves less in a step has no heading, in m.
LEAST_STEP = 0.02


def direction_errors(moves: Tensor, true_moves: Tensor) -> Tensor:
    """The angles in radians between displacements [..., 2]; 0 where either is too short."""
    (x, y), (true_x, true_y) = moves.unbind(-1), true_moves.unbind(-1)
    counts = (true_x.hypot(true_y) >= LEAST_STEP) & (x.hypot(y) >= LEAST_STEP / 10)
    # An arccosine's slope is infinite at a perfect match.
    cross, dot = x * true_y - y * true_x, x * true_x + y * true_y
    return torch.atan2(cross.abs() * counts, torch.where(counts, dot, 1))
