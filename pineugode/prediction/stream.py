"""Forecasts from a live tracker's frames."""

import math
import os
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pineugode.data import read_walls
from pineugode.data.resampling import PATIENCE, histories, span_of
from pineugode.data.tracks import Floats
from pineugode.models import Forecaster
from pineugode.prediction.forecasts import Forecasts, checked_patience, opened
from pineugode.prediction.frames import Frames

Plan = Mapping[Hashable, ArrayLike]


class Stream:
    """Keeps a crowd's last few seconds, at any frame rate. One thread may use it at a time.

    Args:
        model: A crowd model, or what `load` opens.
        samples, joint: As for the model's `forecast`.
        walls: Anything that `read_walls` takes, in m.
        patience: For how many seconds an agent that is no longer seen is still forecast.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Forecaster = "crowd",
        samples: int = 1,
        *,
        joint: bool = False,
        walls: Any = None,
        patience: float = PATIENCE,
    ) -> None:
        self.model, self.patience = opened(model), checked_patience(patience)
        if self.model.on_road:
            raise ValueError("a Stream takes a crowd model; call a platoon model's own forecast")
        self._walls = None if walls is None else read_walls(walls)
        self._options = {"samples": samples, "joint": joint, "walls": self._walls}
        self.reset()
        self.forecast()  # Wrong options fail now, and not once the robot is moving.

    def reset(self) -> None:
        """Forget everyone, as is needed when the clock starts again."""
        self._frames = Frames(span_of(self.model.timing, self.patience))

    def update(
        self, time: float, ids: Iterable[Hashable], positions: ArrayLike, plan: Plan | None = None
    ) -> Forecasts:
        """`observe` a frame, and `forecast`."""
        self.observe(time, ids, positions)
        return self.forecast(plan)

    def observe(self, time: float, ids: Iterable[Hashable], positions: ArrayLike) -> None:
        """Take a frame: its time in s, and [ids, 2] in m. NaN stands for unseen.

        A late frame takes its place among the earlier ones. One with another's time adds to
        that frame, and replaces what it said of the same ids.
        """
        time, names, points = _checked(time, ids, positions)
        if self._frames.is_too_late(time):
            message = f"a frame over {self._frames.span:g} s late was ignored"
            warnings.warn(f"{message}; for a new clock, reset()", stacklevel=2)
        else:
            self._frames.add(time, names, points)

    def forecast(self, plan: Plan | None = None) -> Forecasts:
        """From the newest frame's time on, for everyone seen within `patience` of it.

        Args:
            plan: For some ids, the [steps, 2] that they will take, `model.dt` apart, to which the
                others react. With [plans, steps, 2], every result has a first axis for the plans.
        """
        now, timing = self._frames.now, self.model.timing
        present, _, history = histories(
            *self._frames.rows(), now, timing, self.patience, self._walls
        )
        ids = [self._frames.ids[number] for number in present.tolist()]
        if plan is not None and not isinstance(plan, Mapping):
            raise TypeError("plan must map an id to its path, such as {'robot': path}")
        if unseen := [name for name in plan or () if name not in ids]:
            raise ValueError(f"{unseen[0]!r} has a plan but is not in view; put it in each frame")
        by_row = {ids.index(name): path for name, path in (plan or {}).items()}
        forecast = self.model.forecast(history, plan=by_row or None, **self._options)
        return Forecasts(self.model, ids, now, history, forecast)


def _checked(
    time: float, ids: Iterable[Hashable], positions: ArrayLike
) -> tuple[float, list[Hashable], Floats]:
    """A copy without the unseen, as trackers reuse their buffers."""
    if not math.isfinite(time := float(time)):
        raise ValueError(f"time must be a finite number of seconds, not {time}")
    names = ids.tolist() if hasattr(ids, "tolist") else list(ids)
    points = np.asarray(positions, np.float64)
    if (names or points.size) and points.shape != (len(names), 2):
        raise ValueError(f"positions must be [{len(names)} ids, 2], not {list(points.shape)}")
    if len(set(names)) < len(names):
        raise ValueError(f"id {Counter(names).most_common(1)[0][0]!r} is in the frame twice")
    points = points.reshape(-1, 2).copy()
    if np.isfinite(points).all():
        return time, names, points
    if np.isinf(points).any():
        raise ValueError("positions holds an infinity; mark the unseen with NaN")
    is_seen = ~np.isnan(points).any(1)
    return time, [names[k] for k in np.flatnonzero(is_seen)], points[is_seen]
