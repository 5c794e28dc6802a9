"""From observations at any times to a model's regular steps, without looking ahead."""

from typing import TYPE_CHECKING

import numpy as np

from pineugode.data.tracks import Floats, Integers, Timing, Tracks
from pineugode.data.walls import crosses

if TYPE_CHECKING:  # A stream needs no pandas.
    from pineugode.data.recording import Recording

# In s. Times closer than the first are one, as float64 holds Unix times only so well.
TOLERANCE, LONGEST_GAP, PATIENCE = 1e-5, 2.0, 1.0
MAX_STEPS, _AT_ONCE = 200_000_000, 2**16


class Paths:
    """Rows of `agent`, `time` and `position`, sorted by agent and then time."""

    def __init__(self, agent: Integers, time: Floats, position: Floats, dt: float) -> None:
        self.agent, self.time, self.position, self.dt = agent, time, position, dt
        self._keys = agent + 1j * time  # NumPy orders these by agent, and then by time.

    def last_row(self, agent: Integers, time: Floats) -> Integers:
        """The agent's last row until that time, or -1."""
        row = np.searchsorted(self._keys, agent + 1j * (time + TOLERANCE), "right") - 1
        return np.where((row >= 0) & (self.agent[row] == agent), row, -1)

    def between(self, row: Integers, time: Floats) -> Floats:
        """On the line from a `last_row` to the next, or NaN if there is none soon enough."""
        after = np.minimum(row + 1, len(self.time) - 1)
        age, gap = time - self.time[row], self.time[after] - self.time[row]
        is_bridged = (self.agent[after] == self.agent[row]) & (gap > 0)
        is_bridged &= gap <= LONGEST_GAP + TOLERANCE
        share = np.divide(age, gap, out=np.full(age.shape, np.nan), where=is_bridged)
        share = np.where(row < 0, np.nan, np.where(age <= TOLERANCE, 0.0, share))
        return self.position[row] + share[..., None] * (self.position[after] - self.position[row])

    def beyond(self, row: Integers, time: Floats) -> Floats:
        """On from a row at its velocity over a step, which is less noisy than over a frame."""
        earlier = self.last_row(self.agent[row], self.time[row] - self.dt)
        first = np.searchsorted(self.agent, self.agent[row])
        earlier = np.maximum(earlier, first)
        earlier += self.time[row] - self.time[earlier] > LONGEST_GAP + self.dt
        span = self.time[row] - self.time[earlier]
        # Two rows that are far closer than the way ahead is long say little about a velocity.
        age = np.where(time - self.time[row] <= TOLERANCE, 0.0, time - self.time[row])
        share = np.divide(age, span, out=np.zeros(age.shape), where=span > age / 4)
        return self.position[row] + share[..., None] * (self.position[row] - self.position[earlier])

    def lasts(self, row: Integers) -> Floats:
        """For how long a row stands for its agent: longer than usual if rows are far apart."""
        before = np.maximum(row - 1, 0)
        interval = (self.time[row] - self.time[before]) * (self.agent[row] == self.agent[before])
        return np.maximum(np.minimum(1.5 * interval, LONGEST_GAP), max(self.dt, PATIENCE))


def span_of(timing: Timing, patience: float) -> float:
    """How far back, in s, a row can bear on a history."""
    return max((timing.observed - 1) * timing.dt, patience) + timing.dt + LONGEST_GAP


def histories(
    agent: Integers,
    time: Floats,
    position: Floats,
    now: float,
    timing: Timing,
    patience: float,
    walls: Floats | None = None,
) -> tuple[Integers, Integers, Floats]:
    """Who was seen within `patience` s before `now`, their last rows, and [agents, observed, 2].

    The rows may be in any order, and later ones are not looked at. One who has been unseen for so
    long that it would have walked through a wall is taken to stand where it was last seen.
    """
    rows = np.flatnonzero((now - span_of(timing, patience) <= time) & (time <= now + TOLERANCE))
    rows = rows[np.lexsort((time[rows], agent[rows]))]
    paths = Paths(agent[rows], time[rows], position[rows], timing.dt)
    last = np.flatnonzero(np.diff(paths.agent, append=-1))
    last = last[now - paths.time[last] <= patience + TOLERANCE]
    times = np.tile(now + timing.dt * np.arange(1 - timing.observed, 1), (len(last), 1))
    row = paths.last_row(paths.agent[last, None], times)
    history = paths.between(row, times)
    is_open = np.isnan(history[..., 0]) & (row >= 0)
    is_open &= times - paths.time[row] < paths.lasts(row)
    history[is_open] = paths.beyond(row[is_open], times[is_open])
    if walls is not None and (is_unseen := now - paths.time[last] > TOLERANCE).any():
        seen_at, is_stopped = paths.position[last], is_unseen.copy()
        carried_to = paths.beyond(last[is_unseen], times[is_unseen, -1])
        is_stopped[is_unseen] = crosses(seen_at[is_unseen], carried_to, walls)
        is_held = is_stopped[:, None] & (times > paths.time[last, None])
        history = np.where(is_held[..., None], seen_at[:, None], history)
    is_known = ~np.isnan(history).all((1, 2))
    return paths.agent[last[is_known]], rows[last[is_known]], history[is_known]


def on_steps(recording: "Recording", dt: float) -> Tracks:
    """Steps count from the recording's first row."""
    paths = Paths(recording.agent, recording.time - recording.time.min(), recording.position, dt)
    if paths.time.max() / dt * len(recording.ids) > 2**52:
        raise ValueError(f"the tracks span {paths.time.max():.3g} s; check the unit of their time")
    step = np.ceil((paths.time - TOLERANCE) / dt).astype(np.int64)
    is_last = np.diff(paths.agent, append=-1) != 0
    is_on_steps = (dt * step - paths.time <= TOLERANCE).all()
    # Rows at a multiple of the step are left to the rest, to fill in the steps between them.
    if is_on_steps and (np.diff(step)[~is_last[:-1]] == 1).any():
        return Tracks(paths.agent, step, paths.position)

    # Each row stands for the steps until the next one, or for as long as it lasts.
    following = np.roll(step, -1)
    end = np.ceil((paths.time + paths.lasts(np.arange(len(step)))) / dt).astype(np.int64)
    counts = np.where(is_last, end, np.minimum(end, following)) - step
    if counts.sum() > MAX_STEPS:
        raise ValueError(f"the tracks have over {MAX_STEPS:,} positions at steps of {dt} s")
    rows = np.arange(len(step)).repeat(counts)
    steps = np.arange(len(rows)) + (step + counts - counts.cumsum())[rows]
    position, provisional = np.empty((len(rows), 2)), np.empty((len(rows), 3))
    for first in range(0, len(rows), _AT_ONCE):
        part = slice(first, first + _AT_ONCE)
        row, time = rows[part], dt * steps[part]
        settled, early = paths.between(row, time), paths.beyond(row, time)
        wait = np.where(time - paths.time[row] <= TOLERANCE, 0.0, following[row] - steps[part])
        wait[np.isnan(settled[:, 0])] = np.inf
        position[part] = np.where(np.isnan(settled), early, settled)
        provisional[part] = np.column_stack([early, wait])
    return Tracks(paths.agent[rows], steps, position, provisional=provisional)
