"""A Kolmogorov-Arnold layer (Liu et al., 2024): a learnt function on every edge."""

import torch
from torch import Tensor, nn

INTERVALS = 5  # on [-1, 1]
BASES = INTERVALS + 3


def cubic_bases(inputs: Tensor) -> Tensor:
    """[..., BASES, features]: the B-splines on evenly spaced knots."""
    centres = torch.arange(-1, BASES - 1).to(inputs)[:, None]
    nearness = (2 - ((inputs[..., None, :] + 1) * (INTERVALS / 2) - centres).abs()).relu()
    return (nearness**3 - 4 * (nearness - 1).relu() ** 3) / 6


class KanLayer(nn.Module):
    """Each edge has w SiLU(x) + sum_c a_c B_c(x)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.base = nn.Linear(inputs, outputs, bias=False)
        self.splines = nn.Linear(BASES * inputs, outputs, bias=False)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.base(nn.functional.silu(inputs)) + self.splines(cubic_bases(inputs).flatten(-2))
