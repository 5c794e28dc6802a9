"""A split's windows in pieces of bounded size, and the running totals of their measures."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pineugode.data import Batch, CrowdWindows, Windows
from pineugode.data.history import is_seen
from pineugode.models import Forecast, Region

AGENTS_AT_ONCE, PATHS_AT_ONCE = 4096, 40_000


@dataclass(frozen=True)
class Chunk:
    """A forecaster gets the whole `batch`. All else is about the agents that are scored."""

    batch: Batch
    scored: Tensor  # [targets]: whether each is seen for long enough, and to the end
    truth: Tensor  # [scored, horizon, dimensions]
    # For a unit in which the set's scores are usually given, its length in m as [scored].
    units: dict[str, Tensor]

    @cached_property
    def scene(self) -> Tensor:
        """[scored]: each agent's window."""
        sizes = torch.tensor(self.batch.sizes, device=self.truth.device)
        return torch.repeat_interleave(sizes)[self.scored]

    def with_own_unit(self, distances: dict[str, Tensor]) -> dict[str, Tensor]:
        """Each scored agent's distances in m, and under keys such as "ade_px" in the set's unit."""
        return distances | {
            f"{key}_{name}": distance / length
            for name, length in self.units.items()
            for key, distance in distances.items()
        }

    def part(self, paths: Tensor) -> Tensor:
        """Of [targets, steps, ...], what is scored. A model may forecast beyond the horizon."""
        return paths[self.scored, : self.truth.shape[1]]

    def part_of(self, forecast: Forecast) -> Forecast:
        chances, region = forecast.probabilities, forecast.region
        return Forecast(
            forecast.positions[:, self.scored, : self.truth.shape[1]],
            None if chances is None else chances[:, self.scored],
            region and Region(self.part(region.centre), self.part(region.shape), region.coverage),
        )


def chunks(windows: Windows, samples: int = 1, device: str = "cpu") -> Iterator[Chunk]:
    """All windows in order. A chunk passes its budget of agents by at most one window."""
    if not len(windows):
        raise ValueError("there are no windows to score")
    if isinstance(windows, CrowdWindows):
        sizes = windows.sizes
    else:
        sizes = np.full(len(windows), windows.batch(np.arange(1))[0].sizes[0])
    piece = (sizes.cumsum() - sizes) // max(1, min(AGENTS_AT_ONCE, PATHS_AT_ONCE // samples))
    for chosen in np.split(np.arange(len(windows)), np.flatnonzero(np.diff(piece)) + 1):
        batch, truth = windows.batch(chosen, device)
        scored, units = is_seen(truth).all(1), {}
        if isinstance(windows, CrowdWindows):
            scored &= is_seen(batch.targets)[:, -windows.least_observed :].all(1)
            if name := windows.movers.unit:
                lengths = torch.tensor(windows.units[chosen].repeat(batch.sizes), device=device)
                units[name] = lengths[scored]
        yield Chunk(batch, scored, truth[scored], units)


class Tally:
    """Means and counts over chunks. The mean of nothing is None."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = defaultdict(float)
        self._sizes: dict[str, int] = defaultdict(int)
        self._counts: dict[str, int] = defaultdict(int)

    def average(self, **measures: Tensor) -> None:
        for name, values in measures.items():
            self._sums[name] += values.sum(dtype=torch.float64).item()
            self._sizes[name] += values.numel()

    def count(self, **flags: Tensor) -> None:
        for name, values in flags.items():
            self._counts[name] += int(values.sum())

    def result(self) -> dict[str, Any]:
        means = {name: self._sums[name] / n if n else None for name, n in self._sizes.items()}
        return {**means, **self._counts}
