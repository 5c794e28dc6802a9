"""TrajNet++: a line of JSON for each scene and for each position."""

import json
from pathlib import Path

import pandas as pd

from pineugode.data.formats.frames import FrameTable
from pineugode.data.formats.rows import Rows
from pineugode.data.recording import Task
from pineugode.data.tables import frame_spacing, text_of

_KEYS = {"p": "id", "f": "time", "x": "x", "y": "y"}


def read(path: Path) -> Rows:
    tracks, tasks, rates, forecasts = {}, [], set(), 0
    with text_of(path) as file:
        for number, line in enumerate(file, 1):
            try:
                entry = json.loads(line) if line.strip() else {"track": None}
                if scene := entry.get("scene"):
                    ends = int(scene["s"]), int(scene["e"])
                    tasks.append(Task(scene["id"], scene["p"], *ends, scene.get("tag")))
                    rates |= {float(scene["fps"])} if scene.get("fps") else set()
                elif (track := entry["track"]) and track.get("prediction_number") is not None:
                    forecasts += 1
                elif track:
                    tracks[number] = [track[key] for key in _KEYS]
                    if isinstance(track["p"], list | dict):
                        raise TypeError("p must be a number or text")
            except (
                ValueError,
                KeyError,
                TypeError,
                AttributeError,
                OverflowError,
                RecursionError,
            ) as error:
                raise ValueError(
                    f"{path}, line {number}: not a scene or a track of TrajNet++ ({error!r}); "
                    "correct or remove the line"
                ) from error
    names = list(_KEYS.values())
    frame = pd.DataFrame(list(tracks.values()), list(tracks), names)
    table = FrameTable(str(path), frame, names, place="line")
    read = table.read(names, whole=["time"], optional=["x", "y"], text=["id"])
    # A scene's fps counts rows, which are some frames apart.
    spacing = frame_spacing(read["time"], read["id"])
    tick = 1 / (rates.pop() * spacing) if len(rates) == 1 and spacing else None
    notes = [f"{forecasts:,} rows are forecasts, and were dropped."] * bool(forecasts)
    return Rows("TrajNet++", read, 1.0, "frame", tick, tasks=tuple(tasks), notes=notes)
