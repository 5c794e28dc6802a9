"""The social force as a forecaster."""

from typing import ClassVar

import torch
from torch import Tensor

from pineugode import ops
from pineugode.data import CrowdBatch
from pineugode.data.history import filled, last_velocity
from pineugode.physics.law import Constant, Law

SECONDS_TO_GOAL = 100.0


class SocialForce(Law):
    """A track's real end would leak the future, so each walker's goal lies straight ahead.

    The preferred velocity u is the mean of the observed ones, which fade over `memory` seconds.
    """

    NAME = "social force"
    FORMULA = "dv/dt = (u - v) / tau + sum_j A exp(-d_j / B) n_j"
    CONSTANTS: ClassVar = {
        "tau": Constant("s", 0.8, 0.15, 20.0),
        "A": Constant("m/s^2", 1.0, 0.001, 20.0),
        "B": Constant("m", 0.25, 0.05, 2.0),
        "memory": Constant("s", 2.0, 0.1, 100.0),
    }

    def forward(self, batch: CrowdBatch) -> Tensor:
        timing, history = self.timing, filled(batch.history)
        relaxation, strength, reach, memory = self.values()
        age = timing.dt * torch.arange(timing.observed - 1, 0, -1, device=history.device)
        preferred = (-age / memory).softmax(0) @ history.diff(dim=1) / timing.dt
        shared = torch.stack([relaxation, strength, reach, strength, reach])
        path = ops.social_force_rollout(
            torch.cat([history[:, -1], last_velocity(history, timing)], 1),
            history[:, -1] + SECONDS_TO_GOAL * preferred,
            torch.cat([preferred.norm(dim=1, keepdim=True), shared.expand(len(history), 5)], 1),
            timing.forecast_times,
            sizes=batch.sizes,
            solver=ops.Solver("rk4", 0.25),
        )
        return path[..., :2].transpose(0, 1)
