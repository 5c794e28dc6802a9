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


class FormulaLaw(Law):
    """A law around a formula, whose constants train with it."""

    NAME = "formula"

    def __init__(self, timing: Timing, formula: Formula, **constants: float) -> None:
        super().__init__(timing, **constants)
        self.formula = formula

    def as_formula(self) -> Formula:
        return self.formula


class CarLaw(FormulaLaw, IDM):
    """The whole acceleration is a formula."""

    CONSTANTS: ClassVar = {}

    def equation(self) -> str:
        return f"dv/dt = {self.formula.rounded()}"

    def _roll_out(self, state: Tensor, leader: Tensor, **settings: Any) -> Tensor:
        program, constants = self.formula.program, self.formula.values()
        return ops.formula_platoon_rollout(state, leader, program, constants, **settings)


class PairLaw(FormulaLaw, SocialForce):
    """The push between two walkers is a formula."""

    CONSTANTS: ClassVar = {name: SocialForce.CONSTANTS[name] for name in ("tau", "memory")}

    def equation(self) -> str:
        return f"dv/dt = (u - v) / tau + sum_j ({self.formula.rounded()}) n_j"

    def _roll_out(self, state: Tensor, goal: Tensor, drive: Tensor, **settings: Any) -> Tensor:
        parameters = torch.cat([drive, torch.ones_like(drive)], 1)  # there are no walls
        program, constants = self.formula.program, self.formula.values()
        return ops.formula_crowd_rollout(state, goal, parameters, program, constants, **settings)


def kind_of(formula: Formula) -> str:
    """Whether it is a law for a "platoon" or for a "crowd"."""
    from pineugode.formulas import CAR_VARIABLES, PAIR_VARIABLES  # Here, as it brings SymPy.

    if formula.variables not in (CAR_VARIABLES, PAIR_VARIABLES):
        raise ValueError(f"a law has {CAR_VARIABLES} or {PAIR_VARIABLES}, not {formula.variables}")
    return "platoon" if formula.variables == CAR_VARIABLES else "crowd"


def law_of(formula: Formula, timing: Timing, **constants: float) -> Law:
    """A formula as a forecaster. A pair force may come with `tau` and `memory`."""
    if kind_of(formula) == "platoon":
        return CarLaw(timing, formula)
    return PairLaw(timing, formula, **constants)
