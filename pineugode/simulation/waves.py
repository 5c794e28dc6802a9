"""The speed of stop-and-go waves, measured on a ring road's trajectories."""

from typing import Any

import numpy as np

from pineugode.data.tracks import Floats

LONGEST_SAMPLE = 1.0  # s, about the time from one car's start to the next
LEAST_SWING = 0.5  # m/s
LEAST_PASSAGES = 10


def waves_of(time: Floats, position: Floats, speed: Floats, ring_length: float) -> dict[str, Any]:
    """Follow the jams' fronts from car to car, over the last quarter of the time.

    A front passes a car when that speeds up through the middle of the range of speeds. `position`
    and `speed` are [samples, cars], front to back, and positions do not wrap around.
    """
    half, start = len(time) // 2, 3 * len(time) // 4
    if time[1] - time[0] > LONGEST_SAMPLE or half == start:
        return _none(f"measuring them takes many samples, at most {LONGEST_SAMPLE:g} s apart")
    slowest, fastest = float(speed[start:].min()), float(speed[start:].max())
    swing, earlier = fastest - slowest, np.ptp(speed[half:start])
    span = f"from {slowest:.2f} to {fastest:.2f} m/s"
    if swing > 1.1 * earlier + 0.01:
        return _none(f"the disturbance still grows, with speeds {span}; simulate for longer")
    if swing < LEAST_SWING:
        return _none(f"traffic ends up uniform, with speeds {span}")
    if swing < 0.9 * earlier:
        return _none(f"the disturbance is dying out, with speeds {span}")
    if slowest > fastest / 2:
        return _none(f"the waves are too shallow to be stop-and-go, with speeds {span}")

    level = (slowest + fastest) / 2
    delay, way = _passages(time[start:], position[start:], speed[start:] - level, ring_length)
    if len(delay) < LEAST_PASSAGES:
        return _none("too few cars left a jam; simulate for longer")
    # Where a jam is born or dissolves, a car is paired with another jam's front, much earlier.
    is_same_front = delay < 2 * np.median(delay)
    delay, way = delay[is_same_front], way[is_same_front]
    wave_speed = float(way.sum() / delay.sum())
    is_slow = speed[-1] < level
    return {
        "speed": wave_speed,
        "speed_kmh": 3.6 * wave_speed,
        "reason": None,
        "quartiles": np.quantile(way / delay, [0.25, 0.75]).tolist(),
        "passages": len(delay),
        "jams": int((is_slow & ~np.roll(is_slow, 1)).sum()),
        "slowest": slowest,
        "fastest": fastest,
    }


def _none(reason: str) -> dict[str, Any]:
    return {"speed": None, "speed_kmh": None, "reason": reason}


def _passages(
    time: Floats, position: Floats, excess: Floats, ring_length: float
) -> tuple[Floats, Floats]:
    """The time and the way from where a car last left a jam to where the car behind it does."""
    car, row = np.nonzero(((excess[:-1] < 0) & (excess[1:] >= 0)).T)
    share = excess[row, car] / (excess[row, car] - excess[row + 1, car])
    when = time[row] + share * (time[row + 1] - time[row])
    where = position[row, car] + share * (position[row + 1, car] - position[row, car])
    # The passages are sorted by car and time, so one search finds each one's forerunner.
    ahead, period = (car - 1) % position.shape[1], 2 * time[-1]
    before = np.searchsorted(car * period + when, ahead * period + when) - 1
    has_forerunner = (before >= 0) & (car[before] == ahead)
    way = where - where[before] - ring_length * (car == 0)
    return (when - when[before])[has_forerunner], way[has_forerunner]
