"""Positions of agents on a regular clock."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


def spread(count: int, most: int) -> Integers:
    """At most so many evenly spaced indices."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


@dataclass(frozen=True)
class Timing:
    """The shape of a forecasting task.

    Attributes:
        dt: The time between two samples, in s.
        observed: How many samples a forecast sees.
        horizon: How many it predicts.
        speed_steps: Over how many steps a speed is measured; noisy positions need more than one.
    """

    dt: float
    observed: int
    horizon: int
    speed_steps: int = 1

    def __post_init__(self) -> None:
        if not (self.dt > 0 and self.horizon > 0 and 0 < self.speed_steps < self.observed):
            raise ValueError(f"{self} needs dt > 0, horizon > 0 and 0 < speed_steps < observed")

    @property
    def offsets(self) -> Integers:
        """A window's steps, counted from the last observed one."""
        return np.arange(1 - self.observed, self.horizon + 1)

    @property
    def forecast_times(self) -> list[float]:
        return [self.dt * step for step in range(1, self.horizon + 1)]


class Tracks:
    """One row per agent and step, sorted by agent, then step.

    Args:
        agent: [rows] integer ids.
        step: [rows] integer times, in samples.
        position: [rows, 2] in a plane or [rows, 1] along a road, in m. NaN stands for unseen.
        is_target: [rows]: whether a crowd's agent is forecast from this step, or only a neighbour.
        unit: The length in m of the unit that the recording's scores are usually given in.
        provisional: For resampled tracks, [rows, 3]: the position as it was known at that step, and
            the steps until the observation that settled it. Infinity: none ever did.
    """

    def __init__(
        self,
        agent: Integers,
        step: Integers,
        position: Floats,
        is_target: NDArray[np.bool_] | None = None,
        unit: float = 1.0,
        provisional: Floats | None = None,
    ) -> None:
        if np.isinf(position).any():
            raise ValueError("position holds an infinity; mark unseen steps with NaN")
        is_sorted = (np.diff(agent) + (np.diff(step) > 0) * (np.diff(agent) == 0) > 0).all()
        order: Integers | slice = slice(None)  # Millions of tidy rows are not copied.
        if not is_sorted or np.isnan(position).any():
            order = np.lexsort((step, agent))
            order = order[~np.isnan(position[order]).any(1)]
        self.agent, self.step, self.position = agent[order], step[order], position[order]
        self.is_target = np.ones(len(self.step), bool) if is_target is None else is_target[order]
        self.unit, self.provisional = unit, None if provisional is None else provisional[order]
        self._rank = (np.diff(self.agent, prepend=self.agent[:1]) != 0).cumsum()
        self._first_rows = np.cumsum([0, *np.bincount(self._rank)])
        first, last = (step.min(), step.max()) if len(step) else (0, 0)
        self._keys = self._rank * (last - first + 1) + (self.step - first)
        if len(repeated := np.flatnonzero(np.diff(self._keys) == 0)):
            row = repeated[0]
            raise ValueError(f"agent {self.agent[row]} has two rows at step {self.step[row]}")

    def __len__(self) -> int:
        return len(self.step)

    @staticmethod
    def in_sequence(recordings: Sequence["Tracks"]) -> "Tracks":
        """The recordings one after another, with ids and steps renumbered to keep them apart."""
        if len(recordings) == 1:
            return recordings[0]
        agents, steps = [], []
        next_agent = next_step = 0
        for tracks in recordings:
            agents.append(tracks._rank + next_agent)
            steps.append(tracks.step - tracks.step.min(initial=0) + next_step)
            next_agent = int(agents[-1].max(initial=next_agent)) + 1
            next_step = int(steps[-1].max(initial=next_step)) + 1
        positions = np.concatenate([tracks.position for tracks in recordings])
        is_target = np.concatenate([tracks.is_target for tracks in recordings])
        provisional = None
        if any(tracks.provisional is not None for tracks in recordings):
            provisional = np.concatenate([tracks._provisional() for tracks in recordings])
        rows = np.concatenate(agents), np.concatenate(steps), positions, is_target
        return Tracks(*rows, provisional=provisional)

    def _provisional(self) -> Floats:
        if self.provisional is None:
            return np.pad(self.position, ((0, 0), (0, 1)))
        return self.provisional

    def where(self, keep: NDArray[np.bool_]) -> "Tracks":
        rows = self.agent[keep], self.step[keep], self.position[keep], self.is_target[keep]
        return Tracks(
            *rows, self.unit, None if self.provisional is None else self.provisional[keep]
        )

    def settled(self) -> "Tracks":
        """Without the rows that only carry an agent on after it was last seen."""
        return self if self.provisional is None else self.where(self.provisional[:, -1] < np.inf)

    def has_whole_window(self, timing: Timing) -> NDArray[np.bool_]:
        """For each row as the last observed one, whether its agent is seen throughout."""
        first = np.arange(len(self)) + 1 - timing.observed
        last = first + timing.observed + timing.horizon - 1
        inside = (first >= 0) & (last < len(self))
        first, last = first[inside], last[inside]
        same_agent = self._rank[first] == self._rank[last]
        is_whole = same_agent & (self.step[last] - self.step[first] == last - first)
        if self.provisional is not None:
            guesses = np.isinf(self.provisional[:, -1]).cumsum()
            is_whole &= guesses[last] == guesses[last - timing.horizon]
        inside[inside] = is_whole
        return inside

    def around(self, rows: Integers, offsets: Integers) -> Floats:
        """[*rows.shape, offsets, dimensions]: where each row's agent was then, or NaN.

        Offsets up to 0 give what was known at the row's own step.
        """
        wanted = self._keys[rows][..., None] + offsets
        rank = self._rank[rows][..., None]
        first, end = self._first_rows[rank], self._first_rows[rank + 1]
        # Only where a track has gaps do its rows not simply count its steps.
        found = (rows[..., None] + offsets).clip(first, end - 1)
        is_inside = (self._keys[first] <= wanted) & (wanted <= self._keys[end - 1])
        is_amiss = is_inside & (self._keys.take(found) != wanted)
        found[is_amiss] = np.searchsorted(self._keys, wanted[is_amiss])
        positions = self.position.take(found, 0).astype(np.float64, copy=False)
        if self.provisional is not None:
            early = self.provisional.take(found, 0)
            is_open = (offsets <= 0) & (early[..., -1] > -offsets)
            positions[is_open] = early[is_open, :-1]
            positions[(offsets > 0) & np.isinf(early[..., -1])] = np.nan
        positions[self._keys.take(found) != wanted] = np.nan
        return positions
