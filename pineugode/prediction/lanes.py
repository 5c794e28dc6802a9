"""A platoon model on tracks in the plane, whose rows name the car ahead."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch

from pineugode.data import Recording
from pineugode.data.history import filled, last_velocity
from pineugode.data.platoons import CAR_LENGTH
from pineugode.data.tracks import Floats, Integers
from pineugode.models import Forecast

NOTE = "A car with none ahead keeps its velocity. The others follow along the line of cars ahead."
_MOVING = 0.5  # m/s; below it, a velocity's direction is noise


def forecast_cars(
    model: Any, recording: Recording, rows: Integers, history: Floats, samples: int
) -> Forecast:
    """For the cars whose last rows and [cars, observed, 2] are given."""
    if recording.ahead is None:
        raise ValueError(
            "a platoon model must know the car ahead: give the tracks a column `ahead` with its id"
        )
    whole = filled(torch.from_numpy(history))
    now, velocity = whole[:, -1].numpy(), last_velocity(whole, model.timing).numpy()
    times = np.array(model.timing.forecast_times)
    positions = np.tile(now[:, None] + velocity[:, None] * times[:, None], (samples, 1, 1, 1))
    front, length = (
        np.full(len(rows), usual) if known is None else np.nan_to_num(known[rows], nan=usual)
        for known, usual in ((recording.to_front, 0.0), (recording.length, CAR_LENGTH))
    )
    ahead = pd.Index(recording.agent[rows]).get_indexer(pd.Index(recording.ahead[rows]))
    spacing = np.linalg.norm(now[ahead] - now, axis=1)
    follows = (ahead >= 0) & (spacing > np.maximum(front - front[ahead], 0))
    follows &= ((now[ahead] - now) * velocity).sum(1) > -_MOVING * spacing
    follows &= np.isfinite(history[..., 0]).sum(1) > 1
    for cars in _lines(np.where(follows, ahead, -1), spacing):
        heading = -np.diff(now[cars], axis=0) / spacing[cars[1:], None]
        speed = np.linalg.norm(velocity[cars[0]])
        heading = np.vstack([velocity[cars[0]] / speed if speed > _MOVING else heading[0], heading])
        along = -np.r_[0, spacing[cars[1:]].cumsum()]
        past = np.einsum("csd,cd->cs", whole.numpy()[cars] - now[cars, None], heading)
        leader = max(velocity[cars[0]] @ heading[0], 0) * times
        forecast = model.forecast(
            past + (along + front[cars])[:, None],
            samples,
            leader=leader + front[cars[0]],
            lengths=length[cars],
        )
        reached = forecast.positions - front[cars[1:], None]
        end = 1 + max(reached.max(), 0)
        road = np.vstack([now[cars[::-1]], now[cars[0]] + end * heading[0]])
        positions[:, cars[1:]] = np.stack(
            [np.interp(reached, np.r_[along[::-1], end], axis) for axis in road.T], -1
        )
    return Forecast(positions)


def _lines(ahead: Integers, spacing: Floats) -> Iterator[Integers]:
    """Each line of two or more, from its front. Of two that name one car, the nearer follows it."""
    behind = {int(ahead[car]): int(car) for car in np.argsort(-spacing) if ahead[car] >= 0}
    followers = set(behind.values())
    # Whoever is left after the true leaders drives in a ring.
    for first in sorted(behind, key=followers.__contains__):
        cars = [first]
        while (car := behind.pop(cars[-1], first)) != first:
            cars.append(car)
        if len(cars) > 1:
            yield np.array(cars)
