"""What a forecast holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Of a region, unless another is asked for. Reports compare regions at this one.
COVERAGE = 0.9


@dataclass(frozen=True)
class Region:
    """An ellipse for each agent and time: the points x with (x - c)' shape^-1 (x - c) <= 1."""

    centre: Any  # [agents, times, 2], in m
    shape: Any  # [agents, times, 2, 2], in m^2
    coverage: float  # the chance that the agent is inside


@dataclass(frozen=True)
class Forecast:
    """Its arrays are tensors if the history was one, and NumPy arrays if not.

    Attributes:
        positions: [samples, agents, times, 2] for a crowd, and [1, followers, times] for a platoon.
        probabilities: [samples, agents], summing to 1 over the samples. Without them, all samples
            are equally likely.
        region: Where each agent will probably be.
    """

    positions: Any
    probabilities: Any = None
    region: Region | None = None

    def converted(self, convert: Callable[[Any], Any]) -> "Forecast":
        """The same forecast with `convert` applied to each array."""
        chances, region = self.probabilities, self.region
        return Forecast(
            convert(self.positions),
            None if chances is None else convert(chances),
            region and Region(convert(region.centre), convert(region.shape), region.coverage),
        )
