"""A car law's steady states, and whether it drives sensibly around them.

A law is a(s, v, dv): bumper gap in m, speed in m/s, and own speed minus that of the car ahead.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from pineugode.data.tracks import Floats

# A `Formula` of s, v and dv is one.
Acceleration = Callable[[Tensor, Tensor, Tensor], Tensor]

NARROWEST_GAP, WIDEST_GAP = 0.01, 200.0  # m
FASTEST = 70.0  # m/s
_ROUNDING = 1e-7
_NUDGE = 1e-5  # in m or m/s, for slopes


def steady_gaps(law: Acceleration, speeds: Floats, widest: float = WIDEST_GAP) -> Floats:
    """The gap at which a car that closes in from afar can hold each speed; NaN for none."""
    grid = np.geomspace(widest, NARROWEST_GAP, 64)
    return _first_fall(lambda gap: _at(law, gap, speeds[:, None], 0), grid)


def steady_speeds(law: Acceleration, gaps: Floats) -> Floats:
    """The speed that cars reach from rest at each gap; NaN for none up to `FASTEST`."""
    grid = np.linspace(0, FASTEST, 64)
    moving = _first_fall(lambda speed: _at(law, gaps[:, None], speed, 0), grid)
    return np.where(_at(law, gaps, 0, 0) <= 0, 0, moving)


def assess(
    formula: Acceleration,
    *,
    top_speed: float,
    gaps: tuple[float, float] = (0.5, WIDEST_GAP),
    closing: float = 5.0,
) -> dict[str, Any]:
    """Whether a car law is rational and string-stable at speeds from 0 to `top_speed`, in m/s.

    Slopes are judged at the steady states, and may be zero. So a law without dv, such as the
    optimal velocity model, can be rational. Above its own free speed, a law need only slow down.

    Args:
        formula: The acceleration, of s, v and dv.
        top_speed: The highest speed to judge.
        gaps: The range, in m, over which more gap must never mean less acceleration.
        closing: The largest closing speed to try at each steady state, in m/s.

    Returns:
        rational: All of the next three.
        brakes_when_closing: From a steady state, closing in never speeds a car up, and being
            faster than the car ahead slows it down.
        keeps_gap: More gap never means less acceleration, and a car that creeps up to a standing
            one stops at least 1 cm short.
        has_equilibrium: Each speed has a steady gap, which does not shrink as the speed grows.
        string_stable: It has equilibria, and at none does a small wobble grow from car to car.
        unstable_speeds: The ranges in which one does, each as [from, to].
        fastest_steady_speed: `top_speed`, or less if the law cannot hold that; None for none.
    """
    if not (0 < top_speed < math.inf and 0 < closing < math.inf):
        raise ValueError(f"top_speed and closing must be positive, not {top_speed} and {closing}")
    if not NARROWEST_GAP <= gaps[0] < gaps[1] < math.inf:
        raise ValueError(f"gaps must rise from at least {NARROWEST_GAP} m, but are {gaps}")
    # At rest a car cannot wobble, as it does not reverse.
    speeds = np.linspace(0, top_speed, 101)[1:]
    gap = steady_gaps(formula, speeds, gaps[1])
    is_steady = ~np.isnan(gap)
    gap, speed = gap[is_steady], speeds[is_steady]
    by_gap, by_speed, by_closing = _slopes(formula, gap, speed)
    margin = _margin(by_gap, by_speed, by_closing)

    # The car ahead does not reverse, so nobody closes in faster than their own speed.
    rates = np.minimum(np.linspace(-closing, closing, 21), speed[:, None])
    response = _at(formula, gap[:, None], speed[:, None], rates)
    brakes = (
        np.isfinite(response).all()
        and (response[:, 10:] <= response[:, 10:11] + _ROUNDING).all()
        and (by_closing <= _ROUNDING).all()
        and (by_speed + by_closing < 0).all()
    )
    holds = (
        len(speed) > 0
        and is_steady[: len(speed)].all()
        and (_at(formula, gaps[1], speeds[len(speed) :], 0) <= 0).all()
        and (by_speed <= _ROUNDING).all()
    )
    rules = {
        "brakes_when_closing": bool(brakes and len(speed)),
        "keeps_gap": _keeps_gap(formula, speeds, gaps),
        "has_equilibrium": bool(holds),
    }
    unstable = _negative_ranges(speeds, is_steady, margin)
    return {
        "rational": all(rules.values()),
        **rules,
        "string_stable": bool(holds) and not unstable,
        "unstable_speeds": unstable,
        "fastest_steady_speed": float(speed[-1]) if len(speed) else None,
    }


def _at(law: Acceleration, gap: ArrayLike, speed: ArrayLike, closing: ArrayLike) -> Floats:
    points = (torch.tensor(x, dtype=torch.float64) for x in (gap, speed, closing))
    with torch.no_grad():
        return law(*torch.broadcast_tensors(*points)).numpy(force=True)


@np.errstate(all="ignore")
def _first_fall(function: Callable[[Floats], Floats], grid: Floats) -> Floats:
    """For each row of a function, where along `grid` it first falls from above zero; or NaN."""
    points = grid[None]
    for _ in range(4):
        values = function(points)
        falls = (values[:, :-1] > 0) & (values[:, 1:] <= 0)
        around = falls.argmax(1)[:, None] + [0, 1]
        start, end = np.take_along_axis(points, around, 1).T
        start = np.where(falls.any(1), start, np.nan)
        points = np.linspace(start, end, 17, axis=1)
    above, below = np.take_along_axis(values, around, 1).T
    # At a pole the sign changes too, but the values do not approach zero.
    return np.where(above - below < 1, start + (end - start) * above / (above - below), np.nan)


@np.errstate(all="ignore")
def _slopes(law: Acceleration, gaps: Floats, speeds: Floats) -> Floats:
    """[3, states]: by gap, by speed and by closing speed."""
    nudges = _NUDGE * np.eye(3)[:, None, :, None] * np.array([1, -1])[:, None, None]
    more, less = _at(law, gaps + nudges[0], np.maximum(speeds + nudges[1], 0), nudges[2])
    return (more - less) / (2 * _NUDGE)


@np.errstate(all="ignore")
def _margin(by_gap: Floats, by_speed: Floats, by_closing: Floats) -> Floats:
    """A follower's speed answers that ahead by (a_s - a_dv z) / (z² - (a_v + a_dv) z + a_s).

    At z = i w, the size of that is at most 1 where w² + a_v² + 2 a_v a_dv - 2 a_s >= 0. That
    counts only if one follower alone settles, which needs a_v + a_dv < 0.
    """
    margin = by_speed**2 + 2 * by_speed * by_closing - 2 * by_gap
    return np.where(by_speed + by_closing < 0, margin, -np.inf)


@np.errstate(all="ignore")
def _keeps_gap(law: Acceleration, speeds: Floats, gaps: tuple[float, float]) -> bool:
    by_gap = np.diff(_at(law, np.geomspace(*gaps, 64), np.append(0, speeds[3::4])[:, None], 0))
    behind_a_standing_car = _at(law, np.geomspace(NARROWEST_GAP, gaps[0], 16), 0, 0)
    return bool((by_gap >= -_ROUNDING).all() and (behind_a_standing_car <= 0).any())


def _negative_ranges(speeds: Floats, is_steady: Any, margin: Floats) -> list[list[float]]:
    margins = np.full(len(speeds) + 2, np.nan)
    margins[1:-1][is_steady] = np.nan_to_num(margin, nan=-np.inf, neginf=-np.inf)
    speeds = np.concatenate([[0], speeds, speeds[-1:]])
    ends = []
    for k in np.flatnonzero(np.diff(margins < -_ROUNDING)):
        before, after = margins[k : k + 2]
        share = before / (before - after) if np.isfinite(before - after) else 0
        ends.append(round(float(speeds[k] + share * (speeds[k + 1] - speeds[k])), 2))
    return [ends[k : k + 2] for k in range(0, len(ends), 2)]
