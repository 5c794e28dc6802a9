"""`pineugode plot`: which picture a source gets."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pineugode import plots
from pineugode.cli import outputs
from pineugode.data import Reading, Recording, TrackSet, read_tracks, read_walls
from pineugode.data.files import platoon_reader
from pineugode.data.ngsim import TIMING
from pineugode.data.plausibility import warnings_on
from pineugode.models import disk, storage
from pineugode.names import LAW_FILE
from pineugode.prediction import predict
from pineugode.prediction.forecasts import opened
from pineugode.training.records import FORMAT, RECORD

if TYPE_CHECKING:  # `plots` must come first, as it says what to install.
    from matplotlib.figure import Figure

MAX_FRAMES = 500
_OF_RUNS = ("training", "law")
_OF_FORECASTS = {"model", "at", "samples", "frames", "joint"}


def plot(
    source: str,
    kind: str | None = None,
    out: Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    run = storage.folder_of(source)
    kind = kind or ("training" if (run / RECORD).exists() else "forecast")
    out = out or outputs.named_after(source, f"{kind}.png")
    form, notes = out.suffix.lower()[1:], list[str]()
    if form not in ("png", "pdf", "svg", *["gif"] * (kind == "forecast")):
        raise ValueError(f"{out} must end in .png, .pdf or .svg, or for forecasts in .gif")
    if kind != "forecast" and (idle := options.keys() & _OF_FORECASTS):
        raise ValueError(f"--{min(idle)} is only for --kind forecast")
    outputs.claim(out, overwrite)
    if kind in _OF_RUNS:
        picture: Figure | bytes = _of_run(run, kind)
    else:
        picture = _of_tracks(Path(source), kind, form == "gif", notes, options)
    content = picture if isinstance(picture, bytes) else outputs.encoded(picture, form)
    return {"written": outputs.write(out, content), "notes": notes}


def _of_run(run: Path, kind: str) -> "Figure":
    record = disk.read_json(run / RECORD, FORMAT)
    if kind == "training":
        return plots.training_figure(record)
    if not record["found_law"]:
        raise ValueError(f"{run} searched for no law; `pineugode discover` writes a {LAW_FILE}")
    return plots.law_figure(record["found_law"])


def _of_tracks(
    path: Path, kind: str, animate: bool, notes: list[str], options: dict[str, Any]
) -> "Figure | bytes":
    reading, name = Reading.taken_from(options), options.pop("scene", None)
    if kind == "time-space" and path.is_file() and (reader := platoon_reader(path)):
        platoons = reader(path, notes)
        cars = max(platoons, key=len)
        notes.append(f"Drawn is the longest of {len(platoons):,} platoons.")
        return plots.time_space_figure(cars.agent, TIMING.dt * cars.step, cars.position)
    tracks = read_tracks(path, **reading.given)
    recording = _chosen(tracks, name)
    notes += [*tracks.notes, *warnings_on(recording.steps()[1])]
    if kind == "time-space":
        return plots.time_space_figure(recording.agent, recording.time, recording.position)
    if kind == "tracks":
        walls = options.get("walls")
        return plots.tracks_figure(
            recording, read_walls(walls, recording.unit) if walls else recording.walls
        )

    model = opened(options.pop("model", "crowd" if recording.ahead is None else "platoon"))
    if not 0 < (frames := options.pop("frames", 40)) <= MAX_FRAMES:
        raise ValueError(f"frames must be 1 to {MAX_FRAMES}, not {frames}")
    step = max(model.dt, 0.2)
    lasts = step * (frames - 1) * animate
    if "at" in options:
        start = recording.clock.seconds(options.pop("at"))
    else:
        start = _busy_time(
            recording, model.timing.observed * model.dt, lasts + model.horizon * model.dt
        )
    times = start + step * np.arange(frames if animate else 1)
    options.setdefault("samples", 1 if model.on_road else 20)
    at = list(recording.clock.written(times[times <= max(start, recording.time.max())]))
    moments = predict(model, TrackSet([recording], {}), at=at, **options).moments
    return plots.forecast_gif(moments, step) if animate else plots.forecast_figure(moments[0])


def _chosen(tracks: TrackSet, name: str | None) -> Recording:
    scenes = {recording.name: recording for recording in tracks.recordings}
    if name is None:
        return max(tracks.recordings, key=lambda recording: len(recording.time))
    if name not in scenes:
        raise ValueError(f"there is no scene {name!r}; the first are {list(scenes)[:10]}")
    return scenes[name]


def _busy_time(recording: Recording, before: float, after: float) -> float:
    """The time with most rows around it, with so many seconds on each side if there are."""
    times = np.sort(recording.time)
    own = np.unique(times)
    own = own[own >= min(own[0] + before, own[-1])]
    around = np.searchsorted(times, own + after) - np.searchsorted(times, own - before)
    return float(own[around.argmax()])
