"""A prediction as CSV, Parquet or TrajNet++."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pineugode.data.recording import Task
from pineugode.data.writing import as_csv
from pineugode.extras import require
from pineugode.prediction.result import Moment, Prediction


def encoder_for(path: Path) -> Callable[[Prediction], bytes]:
    encoders = {".csv": _csv, ".parquet": _parquet, ".ndjson": _trajnet}
    if path.suffix.lower() not in encoders:
        raise ValueError(f"{path} must end in .csv, .parquet, or .ndjson for TrajNet++")
    if (encoder := encoders[path.suffix.lower()]) is _parquet:
        require("parquet", f"writing {path}")
    return encoder


def _csv(prediction: Prediction) -> bytes:
    return as_csv(prediction.to_pandas().round({"probability": 6}), ("x", "y"), 6)


def _parquet(prediction: Prediction) -> bytes:
    return prediction.to_pandas().to_parquet(index=False)


def _trajnet(prediction: Prediction) -> bytes:
    lines: list[dict[str, Any]] = []
    scenes = 0
    for moment in prediction.moments:
        ids, (first, frames) = moment.forecasts.ids, _frames(moment)
        own = [Task(scenes + k, name, first, frames[-1]) for k, name in enumerate(ids)]
        for task in [moment.task] if moment.task else own:
            ends = {"s": task.first_frame, "e": task.last_frame}
            rate = round(1 / (moment.forecasts.times[0] - moment.forecasts.time), 4)
            scene = {"id": task.id, "p": task.agent, **ends, "fps": rate, "tag": task.tag}
            lines.append({"scene": scene})
            lines += _tracks(moment, task, ids if moment.task else [task.agent], frames)
            scenes += 1
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def _frames(moment: Moment) -> tuple[int, list[int]]:
    """Of the first observed step, and of the forecast. Without frames, the model's steps count."""
    recording, forecasts = moment.recording, moment.forecasts
    dt = forecasts.times[0] - forecasts.time
    times = np.r_[forecasts.time - dt * (forecasts.history.shape[1] - 1), forecasts.times]
    if recording.clock.kind != "frame":
        start = round((forecasts.time - recording.time.min()) / dt)
        frames = start + np.round((times - forecasts.time) / dt).astype(np.int64)
    elif (frames := recording.clock.written(times)).dtype.kind != "i":
        raise ValueError(
            f"TrajNet++ needs whole frames, but steps of {dt:.3g} s fall between these tracks' "
            "frames; write CSV or Parquet"
        )
    return int(frames[0]), frames[1:].tolist()


def _tracks(moment: Moment, task: Task, ids: Any, frames: list[int]) -> Iterator[dict[str, Any]]:
    for name in ids:
        paths = (moment.forecasts[name] / moment.recording.unit).round(6).tolist()
        for number, path in enumerate(paths):
            which = {"prediction_number": number, "scene_id": task.id}
            for frame, (x, y) in zip(frames, path, strict=True):
                yield {"track": {"f": frame, "p": name, "x": x, "y": y, **which}}
