"""Walkers' starts and goals, and walls."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from pineugode.data.tracks import Floats, Integers
from pineugode.models.disk import json_object
from pineugode.simulation import limits

AnyScene = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Scene:
    """In metres from `origin`, so that float32 serves at any coordinates."""

    origin: Floats  # [2]
    start: Floats  # [walkers, 2]
    goal: Floats  # [walkers, 2]
    speed: Floats  # [walkers]
    walls: Floats  # [segments, 2, 2]

    def of(self, walkers: Integers) -> "Scene":
        start, goal, speed = (x[walkers] for x in (self.start, self.goal, self.speed))
        return Scene(self.origin, start, goal, speed, self.walls)


def corridor() -> dict[str, Any]:
    """Two groups of eight meet where a corridor narrows from 5 m to 3 m."""
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, (16, 2))
    places = [(side * x, y) for side in (-1, 1) for x in (7, 9) for y in (-1.5, -0.5, 0.5, 1.5)]
    walkers = [
        {"start": [x, y], "goal": [-9 * np.sign(x), 0.6 * y]} for x, y in (places + jitter).tolist()
    ]
    outline = [(-10, 2.5), (-4, 2.5), (-1, 1.5), (1, 1.5), (4, 2.5), (10, 2.5)]
    walls = [[[x, side * y] for x, y in outline] for side in (-1, 1)]
    return {"walkers": walkers, "walls": walls}


def read_scene(source: AnyScene, desired_speed: float) -> Scene:
    content = json_object(Path(source)) if isinstance(source, str | Path) else source
    _expect_keys("a scene", content, {"walkers"}, "walls")
    walkers, lines = content["walkers"], content.get("walls", [])
    if not (isinstance(walkers, list | tuple) and walkers):
        raise ValueError('a scene\'s "walkers" must be a list of at least one')
    if not isinstance(lines, list | tuple | np.ndarray):
        raise ValueError('a scene\'s "walls" must be a list')
    ends, speeds = [], []
    for k, walker in enumerate(walkers):
        _expect_keys(f"walker {k}", walker, {"start", "goal"}, "speed")
        ends.append(_points(f"walker {k}'s start and goal", [walker["start"], walker["goal"]]))
        speed = walker.get("speed", desired_speed)
        speeds.append(limits.checked("desired_speed", speed, f"walker {k}'s speed"))
    corners = (_points(f"wall {k}", line) for k, line in enumerate(lines))
    walls = np.reshape([ends for line in corners for ends in pairwise(line)], (-1, 2, 2))
    limits.expect_at_most("pieces of wall", len(walls), limits.MAX_WALLS, "simplify them")
    start, goal = np.swapaxes(ends, 0, 1)
    if len(np.unique(start, axis=0)) < len(start):
        raise ValueError("two walkers start at the same point, where no force can part them")
    points = np.concatenate([start, goal, *walls])
    if np.ptp(points, axis=0).max() > limits.MAX_SCENE_WIDTH:
        raise ValueError(f"a scene may be {limits.MAX_SCENE_WIDTH:,.0f} m wide; give metres")
    origin = start.mean(0)
    return Scene(origin, start - origin, goal - origin, np.array(speeds), walls - origin)


def _expect_keys(name: str, content: Any, needed: set[str], optional: str) -> None:
    if not (isinstance(content, Mapping) and needed <= set(content) <= {*needed, optional}):
        found = (
            f"it has {reprlib.repr([*content])}"
            if isinstance(content, Mapping)
            else "it has no keys"
        )
        raise ValueError(
            f"{name} needs the keys {sorted(needed)}, and may have {optional!r}; {found}"
        )


def _points(name: str, value: Any) -> Floats:
    problem = f"{name} must be at least two points, each as [x, y] in finite numbers"
    try:
        points = np.array(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(problem) from error
    if (
        points.shape[1:] != (2,)
        or len(points) < 2
        or not (abs(points) < limits.MAX_COORDINATE).all()
    ):
        raise ValueError(problem)
    return points
