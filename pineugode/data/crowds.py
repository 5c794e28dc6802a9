"""Windows of a crowd: everyone in view at one step, with their past and their future."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pineugode.data.movers import WALKERS, Movers
from pineugode.data.tracks import Integers, Timing, Tracks, spread


@dataclass(frozen=True)
class CrowdBatch:
    """Scenes back to back, in metres from each scene's centre. NaN stands for unseen."""

    history: Tensor  # [agents, observed, 2]
    sizes: list[int]

    @property
    def targets(self) -> Tensor:
        """The history of the agents that are forecast."""
        return self.history


class CrowdWindows:
    """One window for each step at which `least_scored` targets are seen throughout it.

    Those agents are scored. Everyone else in view at that step is in the window too, so neither
    its members nor its centre say anything about the future.

    Attributes:
        sizes: [windows]: how many agents each has.
        units: [windows]: the length of its recording's unit, in m.
        least_observed: How many of the last observed steps a scored agent must be seen in.
    """

    def __init__(
        self,
        recordings: Sequence[Tracks],
        timing: Timing,
        least_scored: int = 1,
        movers: Movers = WALKERS,
    ) -> None:
        self.timing, self.movers = timing, movers
        self.least_observed = movers.least_observed or timing.observed
        self._tracks = tracks = Tracks.in_sequence(recordings)
        needed = replace(timing, observed=self.least_observed)
        scored = tracks.is_target & tracks.has_whole_window(needed)
        steps, counts = np.unique(tracks.step[scored], return_counts=True)
        rows = np.flatnonzero(np.isin(tracks.step, steps[counts >= least_scored]))
        self._rows = rows[np.argsort(tracks.step[rows], kind="stable")]
        _, self._begins, self.sizes = np.unique(
            tracks.step[self._rows], return_index=True, return_counts=True
        )
        units = np.repeat([own.unit for own in recordings], [len(own) for own in recordings])
        self.units = units[self._rows[self._begins]]

    def __len__(self) -> int:
        return len(self.sizes)

    def thinned(self, most: int) -> "CrowdWindows":
        """At most so many of the windows, evenly spaced."""
        few, kept = copy.copy(self), spread(len(self), most)
        few._begins, few.sizes, few.units = self._begins[kept], self.sizes[kept], self.units[kept]
        return few

    def batch(self, windows: Integers, device: str = "cpu") -> tuple[CrowdBatch, Tensor]:
        """What a forecast may see, and the targets' truth as [agents, horizon, 2]."""
        sizes = self.sizes[windows]
        starts = np.cumsum(sizes) - sizes
        rows = self._rows[np.arange(sizes.sum()) + np.repeat(self._begins[windows] - starts, sizes)]
        paths = self._tracks.around(rows, self.timing.offsets)
        centres = np.add.reduceat(paths[:, self.timing.observed - 1], starts) / sizes[:, None]
        paths -= centres.repeat(sizes, 0)[:, None]
        paths[~self._tracks.is_target[rows], self.timing.observed :] = np.nan
        history, future = torch.tensor(paths, dtype=torch.float32, device=device).split(
            [self.timing.observed, self.timing.horizon], 1
        )
        return CrowdBatch(history, sizes.tolist()), future
