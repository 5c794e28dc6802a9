"""Splits of about 70/15/15, for recordings that come without any."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pineugode.data.following import Platoon
from pineugode.data.tracks import Integers, Timing, Tracks
from pineugode.names import SPLITS

Splits = dict[str, list[Tracks]]

_SHARES = np.array([0.7, 0.15, 0.15])
# Whole platoons are dealt out only if no split then misses its share of the windows by more.
_TOLERANCE = 0.07


def window_starts(tracks: Tracks, timing: Timing, pairs: bool, stride: int) -> Integers:
    """The first step of each whole window of an agent, or with `pairs` of a car and its leader."""
    whole = tracks.has_whole_window(timing)
    agent, start = tracks.agent[whole], tracks.step[whole] + 1 - timing.observed
    if pairs:
        order = np.lexsort((agent, start))
        agent, start = agent[order], start[order]
        start = start[1:][(np.diff(start) == 0) & (np.diff(agent) == 1)]
    return start[start % stride == 0]


def by_recording(recordings: Sequence[Tracks], starts: Sequence[Integers]) -> Splits | None:
    """Deal the groups out in order, each to the split that is furthest short of its share."""
    group = _groups(recordings)
    windows, dealt = np.zeros(len(SPLITS)), []
    for own in np.bincount(group, [len(own) for own in starts]):
        dealt.append(int(np.argmin((windows + own / 2) / _SHARES)) if own else 0)
        windows[dealt[-1]] += own
    if not windows.all() or np.abs(windows / windows.sum() - _SHARES).max() > _TOLERANCE:
        return None
    return {
        name: [tracks for tracks, own in zip(recordings, group, strict=True) if dealt[own] == index]
        for index, name in enumerate(SPLITS)
    }


def by_time(
    recordings: Sequence[Tracks], starts: Sequence[Integers], timing: Timing
) -> Splits | None:
    """Cut all recordings at the same two steps; if they are too brief, lay groups end to end."""
    group = _groups(recordings)
    first = pd.Series([tracks.step.min() for tracks in recordings]).groupby(group).min()
    last = pd.Series([tracks.step.max() for tracks in recordings]).groupby(group).max()
    end_to_end = ((last - first + 1).cumsum() - last - 1).to_numpy()[group]
    for delays in (np.zeros_like(group), end_to_end):
        delayed = np.concatenate([own + delay for own, delay in zip(starts, delays, strict=True)])
        if cuts := _cuts(np.sort(delayed), timing.observed + timing.horizon):
            splits: Splits = {name: [] for name in SPLITS}
            for tracks, delay in zip(recordings, delays, strict=True):
                part = np.searchsorted(cuts, tracks.step + delay, side="right")
                for index in np.unique(part):
                    splits[SPLITS[index]].append(tracks.where(part == index))
            return splits
    return None


def _groups(recordings: Sequence[Tracks]) -> Integers:
    """Number the recordings, alike where they share a car: it may lead here and follow there."""
    first_with: dict[str, int] = {}
    links = [(index, index) for index in range(len(recordings))]
    for index, tracks in enumerate(recordings):
        if isinstance(tracks, Platoon):
            links += [(index, first_with.setdefault(car, index)) for car in tracks.names.values()]
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), (len(recordings),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def _cuts(starts: Integers, length: int) -> tuple[int, int] | None:
    """The first steps of validation and of testing, moved as needed to leave each a window."""
    if not len(starts):
        return None
    after_first = starts[starts >= starts[0] + length]
    if not len(after_first) or after_first[0] + length > starts[-1]:
        return None
    shares = _SHARES.cumsum()[:2]
    validation, test = np.round(np.quantile(starts, shares) + shares * length)
    test = np.clip(test, after_first[0] + length, starts[-1])
    validation = np.clip(validation, starts[0] + length, starts[starts + length <= test][-1])
    return int(validation), int(test)
