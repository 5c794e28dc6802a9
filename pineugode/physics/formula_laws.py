"""Found or typed formulas as forecasters, in the place of IDM and of the social force."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from pineugode import ops
from pineugode.data import Timing
from pineugode.physics.idm import IDM
from pineugode.physics.law import Law
from pineugode.physics.social_force import SocialForce

if TYPE_CHECKING:
    from pineugode.formulas import Formula


class CarLaw(IDM):
    """The whole acceleration is a formula."""

    NAME = "formula"
    CONSTANTS: ClassVar = {}

    def __init__(self, timing: Timing, formula: Formula) -> None:
        super().__init__(timing)
        self.formula = formula

    def as_formula(self) -> Formula:
        return self.formula

    def equation(self) -> str:
        return f"dv/dt = {self.formula.rounded()}"

    def _roll_out(self, state: Tensor, leader: Tensor, **settings: Any) -> Tensor:
        program, constants = self.formula.program, self.formula.values()
        return ops.formula_platoon_rollout(state, leader, program, constants, **settings)


class PairLaw(SocialForce):
    """The push between two walkers is a formula."""

    NAME = "formula"
    CONSTANTS: ClassVar = {name: SocialForce.CONSTANTS[name] for name in ("tau", "memory")}

    def __init__(self, timing: Timing, formula: Formula, **constants: float) -> None:
        super().__init__(timing, **constants)
        self.formula = formula

    def as_formula(self) -> Formula:
        return self.formula

    def equation(self) -> str:
        return f"dv/dt = (u - v) / tau + sum_j ({self.formula.rounded()}) n_j"

    def _roll_out(self, state: Tensor, goal: Tensor, drive: Tensor, **settings: Any) -> Tensor:
        parameters = torch.cat([drive, torch.ones_like(drive)], 1)  # there are no walls
        program, constants = self.formula.program, self.formula.values()
        return ops.formula_crowd_rollout(state, goal, parameters, program, constants, **settings)


def law_of(formula: Formula, timing: Timing, **constants: float) -> Law:
    """A formula as a forecaster. A pair force may come with `tau` and `memory`."""
    from pineugode.formulas import CAR_VARIABLES, PAIR_VARIABLES  # Here, as it brings SymPy.

    if formula.variables == CAR_VARIABLES:
        return CarLaw(timing, formula)
    if formula.variables == PAIR_VARIABLES:
        return PairLaw(timing, formula, **constants)
    raise ValueError(f"a law has {CAR_VARIABLES} or {PAIR_VARIABLES}, not {formula.variables}")
