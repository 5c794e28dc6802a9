"""Forecasts and single terms, which take milliseconds."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

import pineugode
from pineugode import ops
from pineugode.data.synthetic import IDM_TRUTH, SOCIAL_FORCE_TRUTH
from pineugode.models.registry import class_of
from pineugode.names import COMPARED

PEOPLE_PER_SQUARE_METRE, FRAMES_PER_SECOND, SECONDS_IN_VIEW = 0.3, 30, 20

Call = Callable[[], object]


class Job(NamedTuple):
    name: str
    size: int  # agents; it is also run with ten times as many
    make: Callable[[int], Call]


def walkers(agents: int) -> NDArray[np.float64]:
    """[agents, 4]: scattered evenly, and walking in all directions."""
    random, side = np.random.default_rng(agents), (agents / PEOPLE_PER_SQUARE_METRE) ** 0.5
    return np.c_[random.uniform(0, side, (agents, 2)), random.normal(0, 1, (agents, 2))]


def crowd(model: Any, agents: int, samples: int = 1, **options: Any) -> Call:
    state, past = walkers(agents)[:, None], model.dt * np.arange(-7, 1)[:, None]
    return partial(model.forecast, state[..., :2] + past * state[..., 2:], samples, **options)


def among_walls(model: Any, agents: int) -> Call:
    ends = walkers(agents + 1)
    return crowd(model, agents, 20, walls=np.stack([ends[:, :2], ends[:, :2] + ends[:, 2:]], 1))


def with_plans(model: Any, agents: int) -> Call:
    ways = np.random.default_rng(0).normal(0, 0.3, (100, 12, 2)).cumsum(1)
    return crowd(model, agents, plan={0: walkers(agents)[0, :2] + ways})


def streamed(agents: int, samples: int) -> Call:
    """Each call is the next frame. People come and go, so some always have a short past."""
    stream, state, frames = pineugode.Stream("crowd", samples), walkers(agents), itertools.count()
    delay = SECONDS_IN_VIEW * np.arange(agents) / agents

    def frame() -> tuple[float, NDArray[np.int64], NDArray[np.float64]]:
        time = next(frames) / FRAMES_PER_SECOND
        visit, age = np.divmod(time + delay, SECONDS_IN_VIEW)
        there = state[:, :2] + (age[:, None] - SECONDS_IN_VIEW / 2) * state[:, 2:] / 2
        return time, np.arange(agents) + agents * visit.astype(int), there

    for _ in range(6 * FRAMES_PER_SECOND):
        stream.observe(*frame())
    return lambda: stream.update(*frame())


def platoon(model: Any, cars: int) -> Call:
    paths = np.arange(61.0) - 20 * np.arange(cars)[:, None]
    return partial(model.forecast, paths[:, :11], leader=paths[0, 11:])


def term(name: str, agents: int) -> Call:
    state, following = torch.tensor(walkers(agents)).float(), 20 * torch.rand(3, agents)
    layers = (torch.rand(agents), *torch.randn(2, agents, 64), torch.randn(64, 5))
    formula = pineugode.Formula("0.6 - 12.5*(dv + 0.9)/(s + 10.7) - v/s**2")
    return {
        "idm_acceleration": partial(ops.idm_acceleration, *following, IDM_TRUTH),
        "social_force": partial(ops.social_force, state, state[:, 2:], SOCIAL_FORCE_TRUTH),
        "message_passing": partial(ops.message_passing, state, *layers, radius=3),
        "Formula": partial(formula, *following),
    }[name]


def untrained(kind: str, like: Any) -> Any:
    """A compared model of the default sizes. Its weights do not bear on its speed."""
    own = class_of(kind)
    return own(like.timing, own.CONFIG(on_road=like.on_road)).eval()


def jobs() -> Iterator[Job]:
    people, cars = pineugode.load("crowd"), pineugode.load("platoon")
    for agents in (50, 2000):
        yield Job("crowd, single guess", agents, partial(crowd, people))
        yield Job("crowd, 20 samples", agents, partial(crowd, people, samples=20))
    yield Job("crowd, 20 joint samples", 50, partial(crowd, people, samples=20, joint=True))
    yield Job("crowd, 20 samples, a wall each", 50, partial(among_walls, people))
    yield Job("crowd, 100 plans", 50, partial(with_plans, people))
    yield Job("Stream, single guess", 50, partial(streamed, samples=1))
    yield Job("Stream, 20 samples", 50, partial(streamed, samples=20))
    yield Job("platoon", 5, partial(platoon, cars))
    for kind in COMPARED:
        model = untrained(kind, people)
        yield Job(f"{kind}, single guess", 50, partial(crowd, model))
        yield Job(f"{kind}, 20 samples", 50, partial(crowd, model, samples=20))
        if model.DRIVES:
            yield Job(f"{kind}, platoon", 5, partial(platoon, untrained(kind, cars)))
    for name in ("idm_acceleration", "social_force", "message_passing", "Formula"):
        yield Job(name, 500, partial(term, name))
