"""The last few seconds of a tracker's frames."""

from bisect import bisect_left
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from pineugode.data.tracks import Floats, Integers


class Frame(NamedTuple):
    agents: Integers
    positions: Floats


class Frames:
    """Ids are numbered as they come, so that a forecast need not look at each frame's again."""

    def __init__(self, span: float) -> None:
        self.span = span
        self.ids: dict[int, Hashable] = {}
        self._numbers: dict[Hashable, int] = {}
        self._appearances: dict[int, int] = {}
        self._times: list[float] = []
        self._frames: list[Frame] = []
        self._next_number = 0

    @property
    def now(self) -> float:
        return self._times[-1] if self._times else 0.0

    def is_too_late(self, time: float) -> bool:
        return bool(self._times) and time < self.now - self.span

    def add(self, time: float, ids: list[Hashable], positions: Floats) -> None:
        frame = Frame(np.array([self._enter(name) for name in ids], np.int64), positions)
        place = bisect_left(self._times, time)
        if self._times[place : place + 1] == [time]:
            old = self._frames[place]
            stays = ~np.isin(old.agents, frame.agents)
            self._release(old.agents[~stays])
            self._frames[place] = Frame(
                *(np.r_[x[stays], y] for x, y in zip(old, frame, strict=True))
            )
            return
        self._times.insert(place, time)
        self._frames.insert(place, frame)
        stale = bisect_left(self._times, self.now - self.span)
        for old in self._frames[:stale]:
            self._release(old.agents)
        del self._times[:stale], self._frames[:stale]

    def rows(self) -> tuple[Integers, Floats, Floats]:
        """Each observation's agent, time and position."""
        agents, positions = zip(
            Frame(np.empty(0, np.int64), np.empty((0, 2))), *self._frames, strict=True
        )
        times = np.repeat([0.0, *self._times], [*map(len, agents)])
        return np.concatenate(agents), times, np.concatenate(positions)

    def _enter(self, name: Hashable) -> int:
        number = self._numbers.setdefault(name, self._next_number)
        if number == self._next_number:
            self.ids[number], self._appearances[number] = name, 0
            self._next_number += 1
        self._appearances[number] += 1
        return number

    def _release(self, agents: Integers) -> None:
        for number in agents.tolist():
            self._appearances[number] -= 1
            if not self._appearances[number]:
                del self._appearances[number], self._numbers[self.ids.pop(number)]
