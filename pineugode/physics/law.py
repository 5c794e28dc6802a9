"""What all laws share: named constants that train inside physical bounds."""

from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from pineugode.data import Timing


class Constant(NamedTuple):
    unit: str
    initial: float
    low: float
    high: float


class Law(nn.Module):
    """A forecaster from a batch to [targets, horizon, dimensions], with a formula to read."""

    NAME: ClassVar[str]
    FORMULA: ClassVar[str]
    CONSTANTS: ClassVar[dict[str, Constant]]

    def __init__(self, timing: Timing) -> None:
        super().__init__()
        self.timing = timing
        initial, low, high = torch.tensor([c[1:] for c in self.CONSTANTS.values()]).log().T
        self.unbounded = nn.Parameter(((initial - low) / (high - low)).logit())

    @classmethod
    def forms(cls, timing: Timing) -> list["Law"]:
        """The ways to apply the law, of which a fair baseline takes the best."""
        return [cls(timing)]

    def values(self) -> Tensor:
        """The constants, in their order. The bounds keep every rollout stable."""
        low, high = self.unbounded.new_tensor([c[2:] for c in self.CONSTANTS.values()]).log().T
        return torch.lerp(low, high, self.unbounded.sigmoid()).exp()

    def constants(self) -> dict[str, float]:
        return dict(zip(self.CONSTANTS, self.values().tolist(), strict=True))

    def summary(self) -> dict[str, object]:
        return {
            "name": self.NAME,
            "formula": self.FORMULA,
            "constants": self.constants(),
            "units": {name: constant.unit for name, constant in self.CONSTANTS.items()},
        }
