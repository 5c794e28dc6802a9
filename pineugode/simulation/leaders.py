"""The first car of a platoon: a built-in stop and start, or a recording."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator, PPoly

from pineugode.data.tables import NoTableError, Table
from pineugode.data.tracks import Floats
from pineugode.simulation.limits import MAX_COORDINATE, RANGES

Recording = str | Path | pd.DataFrame | Mapping[str, Any]

_COLUMNS = ("time", "speed", "position")
_ALIASES = {"t": "time", "v": "speed", "x": "position"}
_NEEDS = "the columns time (s), and speed (m/s) or position (m)"
_JITTER = 1.0  # m that a tracked position may slip back


@dataclass(frozen=True)
class Leader:
    position: PPoly  # from 0 m at 0 s
    speed: PPoly

    @property
    def duration(self) -> float:
        return float(self.position.x[-1])

    def at(self, times: Floats) -> Floats:
        """[times, 2]: position and speed."""
        return np.stack([self.position(times), self.speed(times)], 1)


def braking_leader(cruise: float) -> Leader:
    """Cruises for 10 s, brakes at 2 m/s² to a quarter, holds that for 5 s, recovers at 1 m/s²."""
    drop = 0.75 * cruise
    time, first = np.unique(np.cumsum([0, 10, drop / 2, 5, drop, 10]), return_index=True)
    return _from_speeds(time, (cruise - drop * np.array([0, 0, 1, 1, 0, 0]))[first])


def recorded_leader(recording: Recording) -> Leader:
    """Speeds are joined by straight lines. Without them, positions are joined by a smooth curve."""
    name = str(recording) if isinstance(recording, str | Path) else "the leader"
    columns = _columns(recording, name)
    time = columns["time"] - columns["time"][:1]
    if len(time) < 2 or not (np.diff(time) > 1e-9).all():
        raise ValueError(f"{name} must be one car's rows, at least two, in order of rising time")
    if "speed" in columns:
        leader, speeds = _from_speeds(time, columns["speed"]), columns["speed"]
    else:
        position = columns["position"] - columns["position"][0]
        forwards = np.maximum.accumulate(position)
        if (forwards - position).max() > _JITTER:
            raise ValueError(f"{name} drives backwards; positions must grow along the road")
        curve = PchipInterpolator(time, forwards)
        leader, speeds = Leader(curve, curve.derivative()), np.diff(forwards) / np.diff(time)
    low, high = RANGES["speed"]
    if not low <= speeds.min() <= speeds.max() <= high:
        raise ValueError(
            f"{name} has speeds from {speeds.min():.3g} to {speeds.max():.3g}, outside {low} to "
            f"{high} m/s; give metres and seconds"
        )
    return leader


def _from_speeds(time: Floats, speed: Floats) -> Leader:
    line = PPoly(np.stack([np.diff(speed) / np.diff(time), speed[:-1]]), time)
    return Leader(line.antiderivative(), line)


def _columns(recording: Recording, name: str) -> dict[str, Floats]:
    """Time, and speed if there is one, or else position."""
    if isinstance(recording, str | Path):
        try:
            table = Table(Path(recording), _COLUMNS, aliases=_ALIASES)
        except NoTableError as error:
            raise ValueError(f"{name} must be a table with {_NEEDS}") from error
        frame = table.read(_wanted(table.columns, name))
    else:
        frame = pd.DataFrame(recording).rename(columns=_ALIASES)
        frame = frame[_wanted(frame, name)]
    try:
        columns = {str(column): _numbers(frame[column]) for column in frame}
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold plain numbers in {_NEEDS}") from error
    if not all((abs(values) < MAX_COORDINATE).all() for values in columns.values()):
        raise ValueError(f"{name} has values that are not finite, or beyond {MAX_COORDINATE:g}")
    return columns


def _numbers(column: pd.Series) -> Floats:
    # NumPy would take a date or a duration as a count of its own units.
    if column.dtype.kind in "mM":
        raise TypeError(column.dtype)
    return column.to_numpy(np.float64)


def _wanted(present: Any, name: str) -> list[str]:
    found = [column for column in _COLUMNS if column in present]
    if len(found) < 2 or "time" not in found:
        raise ValueError(f"{name} needs a header with {_NEEDS}")
    return found[:2]
