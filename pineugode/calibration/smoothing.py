"""Motion along noisy tracks. Smoothing looks ahead, so it must never feed a forecast."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solveh_banded

from pineugode.data.tracks import Floats, Integers, Tracks
from pineugode.memory import expect_room

_THIRD_DIFFERENCE = np.array([-1.0, 3.0, -3.0, 1.0])
_STRENGTHS = 10 ** np.arange(-3.0, 7.1, 0.5)
_ROWS_TO_CHOOSE_ON = 40_000
_ROW_BYTES = 180


class Motion(NamedTuple):
    """The first three are [rows, dimensions], in the order of the tracks' rows."""

    position: Floats
    velocity: Floats
    acceleration: Floats
    before: Integers  # how many rows of the same unbroken run precede each row
    after: Integers
    noise: float  # the standard deviation of a recorded coordinate, in m
    reach: float  # over about how many steps the smoothing averages, to each side


def smoothed(tracks: Tracks, dt: float) -> Motion:
    """Penalise third differences, as strongly as generalised cross-validation prefers."""
    expect_room(_ROW_BYTES * len(tracks), "smoothing the tracks", "calibrate on part of them")
    row = np.arange(len(tracks))
    starts = np.r_[True, (np.diff(tracks.agent) != 0) | (np.diff(tracks.step) != 1)]
    run = starts.cumsum() - 1
    before = row - row[starts][run]
    after = np.bincount(run)[run] - 1 - before
    penalised = after[:-3] >= 3

    if not penalised.any():
        raise ValueError("nobody is seen for four steps on end")
    begin = int(penalised.argmax())
    head = tracks.position[begin : begin + _ROWS_TO_CHOOSE_ON]
    inner = penalised[begin : begin + len(head) - 3]
    variances = [np.square(_roughness(head, inner, s)).sum() / inner.sum() for s in _STRENGTHS]
    removed = np.array([_share_removed(strength) for strength in _STRENGTHS])
    best = int(np.argmin(variances / removed**2))
    noise = float(np.sqrt(variances[best] / removed[best] / head.shape[1]))

    position = tracks.position - _roughness(tracks.position, penalised, _STRENGTHS[best])
    # A parabola through three neighbours, which at a run's ends lie to one side.
    centre = (row + (before == 0) - (after == 0)).clip(1, len(row) - 2)
    earlier, now, later = position[centre - 1], position[centre], position[centre + 1]
    acceleration = (later - 2 * now + earlier) / dt**2
    velocity = (later - earlier) / (2 * dt) + acceleration * dt * (row - centre)[:, None]
    reach = float(_STRENGTHS[best] ** (1 / 6))
    return Motion(position, velocity, acceleration, before, after, noise, reach)


def _roughness(position: Floats, penalised: NDArray[np.bool_], strength: float) -> Floats:
    """What smoothing removes. Solving for that keeps far coordinates exact."""
    weight, rows = strength * penalised, len(position)
    jerk = weight[:, None] * np.diff(position, 3, axis=0)
    bands, pull = np.zeros((4, rows)), np.zeros_like(position)
    bands[0] = 1
    for i, first in enumerate(_THIRD_DIFFERENCE):
        pull[i : rows - 3 + i] += first * jerk
        for band, second in enumerate(_THIRD_DIFFERENCE[i:]):
            bands[band, i : rows - 3 + i] += first * second * weight
    roughness: Floats = solveh_banded(bands, pull, lower=True)
    return roughness


def _share_removed(strength: float) -> float:
    """Of the degrees of freedom of a long track."""
    gain = strength * (2 * np.sin(np.linspace(0, np.pi, 2000) / 2)) ** 6
    return float(np.mean(gain / (1 + gain)))
