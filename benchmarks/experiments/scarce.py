"""A share of a data set's training windows: whole recordings, and the start of one more."""

import bisect
from collections.abc import Sequence

import numpy as np

from pineugode.data import Dataset, Platoon, Tracks, Windows


class Scarce(Dataset):
    """A data set with its own validation and test splits, but little to train on."""

    def __init__(self, whole: Dataset, share: float, seed: int) -> None:
        super().__init__(whole.name, whole.kind, whole.timing, whole.folder)
        self._whole, self.is_recorded, self.movers = whole, whole.is_recorded, whole.movers
        recordings, missing = whole.recordings("train"), share * len(whole.windows("train"))
        self._kept: list[Tracks] = []
        for index in np.random.default_rng(seed).permutation(len(recordings)):
            if missing <= 0:
                break
            self._kept.append(self._start_of(recordings[index], missing))
            missing -= len(self._cut(self._kept[-1:]))

    def _start_of(self, recording: Tracks, windows: float) -> Tracks:
        """The shortest that has so many windows, or all of it."""

        def until(step: int) -> Tracks:
            part = recording.where(recording.step <= step)
            if isinstance(recording, Platoon):
                return Platoon(part.agent, part.step, part.position, recording.names)
            return part

        steps = np.unique(recording.step)
        end = bisect.bisect_left(steps, windows, key=lambda step: len(self._cut([until(step)])))
        return until(steps[min(end, len(steps) - 1)])

    def _read(self, split: str) -> Sequence[Tracks]:
        return self._kept if split == "train" else self._whole.recordings(split)

    def _cut(self, recordings: Sequence[Tracks]) -> Windows:
        return self._whole._cut(recordings)
