"""The Intelligent Driver Model as a forecaster."""

from typing import Any, ClassVar

from torch import Tensor

from pineugode import ops
from pineugode.data import PlatoonBatch, Timing
from pineugode.data.platoons import CAR_LENGTH
from pineugode.physics.law import Constant, Law


class IDM(Law):
    """One set of constants for all drivers."""

    NAME = "IDM"
    EQUATION = "dv/dt = a (1 - (v / v0)^4 - ((s0 + max(0, v T + v dv / (2 sqrt(a b)))) / s)^2)"
    TEXT = "a*(1 - (v/v0)**4 - ((s0 + max(0, v*(T + dv/(2*sqrt(a*b)))))/s)**2)"
    CONSTANTS: ClassVar = {
        "v0": Constant("m/s", 22.0, 3.0, 70.0),
        "T": Constant("s", 1.3, 0.1, 5.0),
        "s0": Constant("m", 3.0, 0.1, 15.0),
        "a": Constant("m/s^2", 1.2, 0.1, 8.0),
        "b": Constant("m/s^2", 2.0, 0.05, 20.0),
    }

    def __init__(self, timing: Timing, lagging_leader: bool = False, **constants: float) -> None:
        super().__init__(timing, **constants)
        self.lagging_leader = lagging_leader

    @classmethod
    def forms(cls, timing: Timing) -> list[Law]:
        return [cls(timing), cls(timing, lagging_leader=True)]

    def forward(self, batch: PlatoonBatch) -> Tensor:
        timing = self.timing
        path = self._roll_out(
            batch.initial_state(timing),
            batch.leader_path(timing, self.lagging_leader),
            times=timing.forecast_times,
            leader_step=timing.dt,
            sizes=batch.sizes,
            length=CAR_LENGTH,
            solver=ops.Solver("euler", timing.dt),
        )
        return path[..., :1].transpose(0, 1)

    def _roll_out(self, state: Tensor, leader: Tensor, **settings: Any) -> Tensor:
        return ops.idm_rollout(state, leader, self.values(), **settings)
