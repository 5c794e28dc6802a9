"""Tracks as a user's source has them: its ids, its clock and its unit."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pineugode.data.tracks import Floats, Integers

Instant = float | str | datetime


class Clock(NamedTuple):
    """How a source writes times. Dates are held as Unix seconds, as UTC if they have no zone."""

    kind: Literal["frame", "number", "date", "zoned date"]
    tick: float = 1.0  # s for one frame, or for one of the number's units

    def seconds(self, instant: Instant) -> float:
        try:
            if "date" not in self.kind:
                return self.tick * float(str(instant))
            return pd.to_datetime(str(instant), format="ISO8601", utc=True).timestamp()
        except ValueError:
            like = {"frame": "a frame's number", "number": "a number"}.get(self.kind, "an ISO date")
            raise ValueError(f"{instant!r} must be {like}, as the tracks' times are") from None

    def written(self, seconds: Floats) -> Any:
        if "date" in self.kind:
            microseconds = np.round(seconds * 1e6).astype(np.int64)
            return pd.to_datetime(microseconds, unit="us", utc=self.kind == "zoned date")
        ticks = np.round(seconds / self.tick, 6 + math.floor(math.log10(self.tick)))
        is_whole = self.kind == "frame" and (ticks % 1 == 0).all()
        return ticks.astype(np.int64) if is_whole else ticks


class Task(NamedTuple):
    """A scene of TrajNet++: one agent to forecast, between two frames."""

    id: int
    agent: Any
    first_frame: int
    last_frame: int
    tag: Any = None


@dataclass(frozen=True)
class Recording:
    """One scene, with a row for each observation, sorted by agent and then time.

    Attributes:
        name: Tells it from the source's other scenes.
        ids: [agents], sorted: whole numbers or text.
        agent: [rows]: places in `ids`.
        time: [rows], in s.
        position: [rows, 2], in m.
        unit: The length of the source's unit, in m.
        ahead: [rows]: the place in `ids` of the car ahead, or -1.
        to_front, length: [rows], in m: from a car's position to its front bumper, and its length.
        walls: [walls, 2, 2], in m.
    """

    name: str
    ids: NDArray[Any]
    agent: Integers
    time: Floats
    position: Floats
    clock: Clock
    unit: float
    ahead: Integers | None = None
    to_front: Floats | None = None
    length: Floats | None = None
    walls: Floats | None = None
    tasks: tuple[Task, ...] = ()

    def steps(self) -> tuple[Floats, Floats]:
        """The duration and the speed of every step from one of an agent's rows to its next."""
        same = np.diff(self.agent) == 0
        duration = np.diff(self.time)[same]
        return duration, np.hypot(*np.diff(self.position, axis=0)[same].T) / duration


@dataclass
class TrackSet:
    """What `read_tracks` gives.

    Attributes:
        recordings: Its scenes, whose agents never meet each other's.
        formats: What each file was read as.
        notes: Sentences on what was assumed, which count every row that was dropped.
    """

    recordings: list[Recording]
    formats: dict[Path | None, str]
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(len(recording.time) for recording in self.recordings)

    def speeds(self) -> Floats:
        """Of every step in every scene, in m/s."""
        return np.concatenate([own.steps()[1] for own in self.recordings])

    def to_pandas(self) -> pd.DataFrame:
        """`id`, `time` in s, and `x` and `y` in m, sorted by id and time; `scene` for several."""
        columns = {
            "id": np.concatenate([own.ids[own.agent] for own in self.recordings]),
            "time": np.concatenate([own.time for own in self.recordings]),
            "x": np.concatenate([own.position[:, 0] for own in self.recordings]),
            "y": np.concatenate([own.position[:, 1] for own in self.recordings]),
        }
        if len(self.recordings) > 1:
            names = np.array([own.name for own in self.recordings], object)
            columns = {"scene": names.repeat([len(own.time) for own in self.recordings]), **columns}
        return pd.DataFrame(columns, copy=False)
