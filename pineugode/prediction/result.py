"""What `predict` gives: forecasts as a table in the source's own terms, and their errors."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pineugode.data import Recording
from pineugode.data.recording import Task
from pineugode.data.tracks import Floats
from pineugode.prediction.forecasts import Forecasts


class Moment(NamedTuple):
    """One scene at one instant, in m and s."""

    recording: Recording
    forecasts: Forecasts
    truth: Floats  # [agents, times, 2]: what the tracks go on to say, or NaN
    walls: Floats | None
    task: Task | None


@dataclass(frozen=True)
class Prediction:
    moments: list[Moment]
    notes: list[str]

    def to_pandas(self) -> pd.DataFrame:
        """A row for each agent, sample and time, in the source's coordinates, units and clock."""
        table = pd.concat(map(_table, self.moments), ignore_index=True)
        if table["id"].dtype == object:  # some files have numbers, and others text
            table["id"] = table["id"].astype(str)
        return table if (table["scene"] != "").any() else table.drop(columns="scene")

    def errors(self) -> dict[str, Any] | None:
        """In m, for those whose whole future the tracks have; of TrajNet++, its scenes' agents."""
        distances = []
        for _, forecasts, truth, _, task in self.moments:
            is_scored = np.isfinite(truth).all((1, 2))
            if task:
                is_scored &= np.array([name == task.agent for name in forecasts.ids])
            distances.append(np.linalg.norm(forecasts.positions - truth, axis=-1)[:, is_scored])
        distance = np.concatenate(distances, 1)
        if not distance.size:
            return None
        prefix = "min_" * (len(distance) > 1)
        return {
            "agents": distance.shape[1],
            f"{prefix}ade": float(distance.mean(2).min(0).mean()),
            f"{prefix}fde": float(distance[..., -1].min(0).mean()),
        }


def _table(moment: Moment) -> pd.DataFrame:
    recording, forecasts, clock = moment.recording, moment.forecasts, moment.recording.clock
    positions = forecasts.positions.swapaxes(0, 1) / recording.unit
    agent, sample, step = np.indices(positions.shape[:3]).reshape(3, -1)
    times = {"time": clock.written(forecasts.times)[step]}
    if clock.kind == "frame":
        times = {"frame": times["time"], "time": forecasts.times.round(6)[step]}
    chances = forecasts.probabilities
    columns = {
        "scene": moment.task.id if moment.task else recording.name,
        "made_at": clock.written(np.array([forecasts.time]))[0],
        "id": np.array(forecasts.ids, recording.ids.dtype)[agent],
        "sample": sample,
        **times,
        "x": positions[..., 0].ravel(),
        "y": positions[..., 1].ravel(),
        "probability": 1 / positions.shape[1] if chances is None else chances[sample, agent],
    }
    return pd.DataFrame(columns, copy=False)
