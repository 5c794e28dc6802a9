"""One scene's forecast at one instant, by id."""

import math
import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from pineugode.data.tracks import Floats
from pineugode.models import Forecast, Forecaster, load


class Forecasts(Mapping[Hashable, Floats]):
    """From each id to its [samples, times, 2], in m.

    Attributes:
        ids: The order of the agents in the arrays.
        time: Of the last observation, in s.
        times: Of the forecast positions, on the same clock.
        history: [agents, observed, 2]: what the model was shown.
        positions, probabilities, region: As in `Forecast`.
    """

    def __init__(
        self,
        model: Forecaster,
        ids: Sequence[Hashable],
        time: float,
        history: Floats,
        forecast: Forecast,
    ) -> None:
        self.ids, self.time, self.history = ids, time, history
        self.times = time + np.array(model.timing.forecast_times)
        self.positions, self.probabilities = forecast.positions, forecast.probabilities
        self.region = forecast.region
        self._rows = {name: row for row, name in enumerate(ids)}

    def __getitem__(self, name: Hashable) -> Floats:
        return self.positions[..., self._rows[name], :, :]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.ids)

    def __len__(self) -> int:
        return len(self.ids)


def opened(model: str | os.PathLike[str] | Forecaster) -> Any:
    return model if isinstance(model, Forecaster) else load(os.fspath(model))


def checked_patience(patience: float) -> float:
    if not (isinstance(patience, Real) and 0 <= patience < math.inf):
        raise ValueError(f"patience must be zero or more seconds, not {patience!r}")
    return float(patience)
