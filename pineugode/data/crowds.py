"""Windows of a crowd: everyone in view at one step, with their past and their future."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pineugode.data.tracks import Integers, Timing, Tracks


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
    """One window for each step at which `least_scored` agents are seen throughout it.

    Those agents are scored. Everyone else in view at that step is in the window too, so neither
    its members nor its centre say anything about the future.
    """

    def __init__(self, recordings: Sequence[Tracks], timing: Timing, least_scored: int = 1) -> None:
        self.timing = timing
        self._tracks = tracks = Tracks.in_sequence(recordings)
        scored = tracks.has_whole_window(timing)
        steps, counts = np.unique(tracks.step[scored], return_counts=True)
        rows = np.flatnonzero(np.isin(tracks.step, steps[counts >= least_scored]))
        self._rows = rows[np.argsort(tracks.step[rows], kind="stable")]
        _, self._begins, self.sizes = np.unique(
            tracks.step[self._rows], return_index=True, return_counts=True
        )

    def __len__(self) -> int:
        return len(self.sizes)

    def batch(self, windows: Integers, device: str = "cpu") -> tuple[CrowdBatch, Tensor]:
        """What a forecast may see, and the truth as [agents, horizon, 2]."""
        sizes = self.sizes[windows]
        starts = np.cumsum(sizes) - sizes
        rows = self._rows[np.arange(sizes.sum()) + np.repeat(self._begins[windows] - starts, sizes)]
        centres = np.add.reduceat(self._tracks.position[rows], starts) / sizes[:, None]
        paths = self._tracks.around(rows, self.timing.offsets) - centres.repeat(sizes, 0)[:, None]
        history, future = torch.tensor(paths, dtype=torch.float32, device=device).split(
            [self.timing.observed, self.timing.horizon], 1
        )
        return CrowdBatch(history, sizes.tolist()), future
