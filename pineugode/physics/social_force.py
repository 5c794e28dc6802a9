"""The social force as a forecaster."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from pineugode import ops
from pineugode.data import CrowdBatch
from pineugode.data.history import filled, last_velocity
from pineugode.physics.law import Constant, Law

if TYPE_CHECKING:
    from pineugode.formulas import Formula

SECONDS_TO_GOAL = 100.0


class SocialForce(Law):
    """A track's real end would leak the future, so each walker's goal lies straight ahead.

    The preferred velocity u is the mean of the observed ones, which fade over `memory` seconds.
    """

    NAME = "social force"
    EQUATION = "dv/dt = (u - v) / tau + sum_j A exp(-d_j / B) n_j"
    TEXT = "A*exp(-d/B)"
    CONSTANTS: ClassVar = {
        "tau": Constant("s", 0.8, 0.15, 20.0),
        "A": Constant("m/s^2", 1.0, 0.001, 20.0),
        "B": Constant("m", 0.25, 0.05, 2.0),
        "memory": Constant("s", 2.0, 0.1, 100.0),
    }

    @staticmethod
    def texts(formula: Formula, constants: dict[str, float]) -> dict[str, str]:
        """The vectors u, v and n are symbols, and the last term is summed over the neighbours."""
        whole = f"(u - v)/{constants['tau']:.6g} + n*({formula})"
        return {"formula": whole, "pair_force": str(formula)}

    def forward(self, batch: CrowdBatch) -> Tensor:
        timing, history = self.timing, filled(batch.history)
        relaxation, *_, memory = self.values()
        age = timing.dt * torch.arange(timing.observed - 1, 0, -1, device=history.device)
        preferred = (-age / memory).softmax(0) @ history.diff(dim=1) / timing.dt
        path = self._roll_out(
            torch.cat([history[:, -1], last_velocity(history, timing)], 1),
            history[:, -1] + SECONDS_TO_GOAL * preferred,
            torch.stack([preferred.norm(dim=1), relaxation.expand(len(history))], 1),
            times=timing.forecast_times,
            sizes=batch.sizes,
            solver=ops.Solver("rk4", 0.25),
        )
        return path[..., :2].transpose(0, 1)

    def _roll_out(self, state: Tensor, goal: Tensor, drive: Tensor, **settings: Any) -> Tensor:
        """`drive` is each walker's desired speed and relaxation time."""
        repulsions = self.values()[1:3].repeat(2).expand(len(state), 4)
        return ops.social_force_rollout(state, goal, torch.cat([drive, repulsions], 1), **settings)
