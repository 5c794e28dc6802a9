"""What all laws share: named constants that train inside physical bounds."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from pineugode.data import Timing

if TYPE_CHECKING:
    from pineugode.formulas import Formula


class Constant(NamedTuple):
    unit: str
    initial: float
    low: float
    high: float


class Law(nn.Module):
    """A forecaster from a batch to [targets, horizon, dimensions], with a formula to read."""

    NAME: ClassVar[str]
    EQUATION: ClassVar[str]
    # A car's acceleration, or the push between two walkers, as `Formula` reads it.
    TEXT: ClassVar[str]
    CONSTANTS: ClassVar[dict[str, Constant]]

    def __init__(self, timing: Timing, **constants: float) -> None:
        super().__init__()
        self.timing = timing
        rows = [(constants.get(name, c.initial), *c[2:]) for name, c in self.CONSTANTS.items()]
        # Loading builds on the meta device, where arithmetic would import torch._dynamo.
        initial, low, high = torch.tensor(rows, device="cpu").view(-1, 3).log().T
        unbounded = ((initial - low) / (high - low)).logit(eps=1e-3)
        self.unbounded = nn.Parameter(unbounded.to(torch.get_default_device()))

    @classmethod
    def forms(cls, timing: Timing) -> list[Law]:
        """The ways to apply the law, of which a fair baseline takes the best."""
        return [cls(timing)]

    def values(self) -> Tensor:
        """The constants, in their order. The bounds keep every rollout stable."""
        bounds = self.unbounded.new_tensor([c[2:] for c in self.CONSTANTS.values()])
        low, high = bounds.view(-1, 2).log().T
        return torch.lerp(low, high, self.unbounded.sigmoid()).exp()

    def constants(self) -> dict[str, float]:
        return dict(zip(self.CONSTANTS, self.values().tolist(), strict=True))

    @classmethod
    def formula_with(cls, constants: dict[str, float]) -> Formula:
        from pineugode.formulas import Formula  # Here, as a forecast needs no SymPy.
        from pineugode.formulas.reading import names_in

        used = names_in(cls.TEXT)
        return Formula(cls.TEXT, {name: x for name, x in constants.items() if name in used})

    def as_formula(self) -> Formula:
        """A car's acceleration, or the push between two walkers."""
        return self.formula_with(self.constants())

    @staticmethod
    def texts(formula: Formula, constants: dict[str, float]) -> dict[str, str]:
        """The whole acceleration as SymPy text, under "formula"."""
        return {"formula": str(formula)}

    def equation(self) -> str:
        return self.EQUATION

    def summary(self) -> dict[str, object]:
        return {
            "name": self.NAME,
            "equation": self.equation(),
            **self.texts(self.as_formula().rounded(), self.constants()),
            "constants": self.constants(),
            "units": {name: constant.unit for name, constant in self.CONSTANTS.items()},
        }
