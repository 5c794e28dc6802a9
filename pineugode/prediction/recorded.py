"""`predict`: forecasts from recorded tracks, at the instants that a user chooses."""

import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from pineugode.data import Recording, Timing, TrackSet, read_tracks, read_walls
from pineugode.data.formats import Source
from pineugode.data.plausibility import warnings_on
from pineugode.data.recording import Instant, Task
from pineugode.data.resampling import PATIENCE, TOLERANCE, Paths, histories, span_of
from pineugode.models import CrowdModel, Forecaster
from pineugode.models.crowd.request import MAX_POSITIONS, check
from pineugode.models.forecast import COVERAGE
from pineugode.prediction import lanes
from pineugode.prediction.forecasts import Forecasts, checked_patience, opened
from pineugode.prediction.result import Moment, Prediction


def predict(
    model: str | os.PathLike[str] | Forecaster,
    tracks: TrackSet | Source,
    *,
    at: Instant | list[Instant] | None = None,
    every: float | None = None,
    samples: int = 1,
    joint: bool = False,
    walls: Any = None,
    patience: float = PATIENCE,
    seed: int = 0,
    **reading: Any,
) -> Prediction:
    """Forecast from the end of each scene, or for each of TrajNet++'s scenes.

    Args:
        model: A model, or what `load` opens.
        tracks: What `read_tracks` gives, or what it takes with the options in `reading`.
        at: Forecast from this instant or these instead, written as the tracks write theirs.
        every: Or from instants so many seconds apart, throughout.
        samples, joint: As for the model's `forecast`.
        walls: Anything that `read_walls` takes, in the tracks' units.
        patience: For how many seconds an agent that is no longer seen is still forecast.
        seed: For the models that draw their samples.
    """
    network, patience = opened(model), checked_patience(patience)
    check(samples, COVERAGE, 1, 1, network.horizon, network.horizon)
    if at is not None and every is not None:
        raise ValueError("give at or every, not both")
    if network.on_road and walls is not None:
        raise ValueError("a platoon model knows no walls")
    if not isinstance(tracks, TrackSet):
        tracks = read_tracks(tracks, **reading)
    elif reading:
        raise ValueError(f"{min(reading)} is for read_tracks, and these tracks are already read")
    if every is not None:
        _expect_few_enough(tracks, every, patience, samples * network.horizon)
    segments = None if walls is None else read_walls(walls)
    asked = [(own, _instants(own, network.timing, at, every)) for own in tracks.recordings]
    total, options = (
        sum(len(instants) for _, instants in asked),
        {"samples": samples, "joint": joint},
    )
    found = (
        moment
        for own, instants in asked
        for moment in _moments(network, own, instants, segments, patience, options)
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        moments = [x for x in tqdm(found, total=total, delay=2, disable=None) if x.forecasts]
    if not moments:
        own = tracks.recordings[0]
        first, last = own.clock.written(np.array([own.time.min(), own.time.max()]))
        raise ValueError(f"nobody is in view then; the tracks run from {first} to {last}")
    notes = [*tracks.notes, *warnings_on(tracks.speeds()), *[lanes.NOTE] * network.on_road]
    return Prediction(moments, notes)


def _expect_few_enough(tracks: TrackSet, every: float, patience: float, each: int) -> None:
    if not 0 < every < math.inf:
        raise ValueError(f"every must be a positive number of seconds, not {every}")
    in_view = sum(
        np.minimum(own.steps()[0], patience + every).sum() + patience * len(own.ids)
        for own in tracks.recordings
    )
    spans = sum(np.ptp(own.time) for own in tracks.recordings)
    if (rows := max(each * in_view, spans) / every) > MAX_POSITIONS:
        raise ValueError(
            f"that would be about {rows:,.0f} positions, and the limit is {MAX_POSITIONS:,}; "
            "forecast less often, or with fewer samples"
        )


def _instants(
    recording: Recording, timing: Timing, at: Instant | list[Instant] | None, every: float | None
) -> list[tuple[float, Task | None]]:
    start, end = recording.time.min(), recording.time.max()
    if at is not None:
        return [(recording.clock.seconds(x), None) for x in (at if isinstance(at, list) else [at])]
    if every is not None:
        first = min(start + (timing.observed - 1) * timing.dt, end)
        count = 1 + int((end - first + TOLERANCE) / every)
        return [(first + every * k, None) for k in range(count)]
    ahead, tick = timing.horizon * timing.dt, recording.clock.tick
    return [(task.last_frame * tick - ahead, task) for task in recording.tasks] or [(end, None)]


def _moments(
    model: Any,
    recording: Recording,
    instants: list[tuple[float, Task | None]],
    segments: Any,
    patience: float,
    options: dict[str, Any],
) -> Iterator[Moment]:
    whole = Paths(recording.agent, recording.time, recording.position, model.dt)
    by_time = np.argsort(recording.time, kind="stable")
    ordered, span = recording.time[by_time], span_of(model.timing, patience)
    walls = recording.walls if segments is None else recording.unit * segments
    # A source's own walls are left out for a model that cannot take them.
    told = walls if segments is not None or isinstance(model, CrowdModel) else None
    for now, task in instants:
        recent = by_time[slice(*np.searchsorted(ordered, [now - span, now + 2 * TOLERANCE]))]
        rows = recording.agent[recent], recording.time[recent], recording.position[recent]
        agents, last, history = histories(*rows, now, model.timing, patience, walls)
        if model.on_road:
            samples = options["samples"]
            forecast = lanes.forecast_cars(model, recording, recent[last], history, samples)
        else:
            forecast = model.forecast(history, walls=told, **options)
        forecasts = Forecasts(model, recording.ids[agents].tolist(), now, history, forecast)
        times = np.tile(forecasts.times, (len(agents), 1))
        truth = whole.between(whole.last_row(agents[:, None], times), times)
        yield Moment(recording, forecasts, truth, walls, task)
