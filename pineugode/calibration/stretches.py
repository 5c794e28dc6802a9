"""What cars and crowds share: short stretches of the recordings, and a formula fitted to them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from sympy import Expr, Symbol
from torch import Tensor

from pineugode.calibration.shooting import Blocks, astray_beyond, errors_of, solve

Constants = dict[Symbol, float]


class Fit(NamedTuple):
    template: Expr
    constants: Constants
    error: float  # the rollouts' mean squared miss, in m²
    groups: list[Blocks]
    grams: Tensor


class Stretches(ABC):
    """Rollouts start from smoothed states. They measure a law, and are no forecasts.

    Attributes:
        noise: The standard deviation of a recorded coordinate, in m.
    """

    VARIABLES: ClassVar[tuple[Symbol, ...]]
    # Whether rollouts have unknowns of their own, which is slow and lets some go astray.
    HAS_OWN_UNKNOWNS: ClassVar[bool]
    noise: float

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def blocks(self, template: Expr, constants: tuple[Symbol, ...]) -> list[Blocks]: ...

    @abstractmethod
    def visited(self) -> Tensor:
        """[points, variables]: states that the recordings pass through."""

    def fit(
        self,
        template: Expr,
        constants: Constants,
        *,
        bounds: Mapping[Symbol, tuple[float, float]] | None = None,
        after: Fit | None = None,
        frozen: bool = False,
        iterations: int = 30,
    ) -> Fit:
        """Fit the constants, or with `frozen` only score them. `after` gives a warm start."""
        groups = self.blocks(template, tuple(constants))
        for group, earlier in zip(groups, after.groups if after else (), strict=False):
            group.own = earlier.own
        known = bounds or {}
        limits = torch.tensor([known.get(name, (-np.inf, np.inf)) for name in constants])
        values, grams = solve(
            groups,
            torch.tensor(list(constants.values())),
            bounds=limits.view(-1, 2).T,
            frozen=frozen or not constants,
            robust=self.HAS_OWN_UNKNOWNS,
            iterations=iterations,
        )
        sums, counts = errors_of(groups, values)
        if self.HAS_OWN_UNKNOWNS:
            sums = sums.minimum(counts * astray_beyond(sums / counts))
        error = float(sums.sum() / counts.sum())
        fitted = constants if frozen else dict(zip(constants, values.tolist(), strict=True))
        return Fit(template, fitted, error, groups, grams)
