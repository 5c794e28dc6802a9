"""Use a fused rollout inside your own torch module: here, to learn two of IDM's constants."""

import torch
from torch import Tensor, nn

from pineugode import ops

time = torch.arange(301) / 10
leader = torch.stack([12 * time - 16 * (time / 4).cos(), 12 + 4 * (time / 4).sin()], 1)[:, None]
start = torch.tensor([[-40.0, 12.0], [-65.0, 12.0]])  # two followers' positions and speeds


def positions(headway_and_acceleration: Tensor) -> Tensor:
    constants = torch.tensor([30.0, 0.0, 2.0, 0.0, 2.0])  # v0, T, s0, a, b
    constants[[1, 3]] = headway_and_acceleration
    seconds = list(range(1, 31))
    return ops.idm_rollout(start, leader, constants, seconds, leader_step=0.1, length=4.5)[..., 0]


class Driver(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.logarithms = nn.Parameter(torch.zeros(2))

    def constants(self) -> Tensor:
        return self.logarithms.exp()

    def forward(self) -> Tensor:
        return positions(self.constants())


truth, model = torch.tensor([1.4, 1.8]), Driver()
observed, optimiser = positions(truth), torch.optim.Adam(model.parameters(), 0.05)
for _ in range(200):
    optimiser.zero_grad()
    nn.functional.mse_loss(model(), observed).backward()
    optimiser.step()
print("T and a:", model.constants().tolist())
