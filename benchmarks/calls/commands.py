"""The commands, on files that are made afresh, and the Python calls that they wrap."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from planted import laws
from planted.trajectories import write_crowds, write_platoons

import pineugode

SEED, NOISE, STEPS = 2718, 0.05, 100


class Job(NamedTuple):
    name: str
    arguments: list[Any]
    call: Callable[[], object] | None = None


def jobs(folder: Path, scale: int) -> list[Job]:
    """At a scale of 1, there are 60 crossings of eight walkers, and 12 platoons for a minute."""
    people, cars, run = folder / "people.txt", folder / "cars.csv", folder / "run"
    write_crowds(people, laws.PAIRS["social force"], 0.4, SEED, NOISE, scenes=60 * scale)
    write_platoons(cars, laws.CARS["idm + drag"], SEED, NOISE, platoons=12 * scale)
    brief = {"steps": STEPS, "searches": 0, "overwrite": True, "progress": False}

    def into(name: str) -> list[Any]:
        return ["--out", folder / name, "--overwrite"]

    def train(name: str, tracks: Path, out: str) -> Job:
        arguments = ["train", tracks, "--steps", STEPS, "--searches", 0, *into(out)]
        return Job(name, arguments, partial(pineugode.train, tracks, folder / out, **brief))

    return [
        Job("inspect", ["inspect", people], partial(pineugode.read_tracks, people)),
        Job(
            "predict, every 4 s",
            ["predict", "crowd", people, "--every", 4, "--samples", 20, *into("paths.csv")],
            lambda: pineugode.predict("crowd", people, every=4, samples=20).to_pandas(),
        ),
        Job(
            "predict, cars",
            ["predict", "platoon", cars, "--every", 10, *into("paths.csv")],
            lambda: pineugode.predict("platoon", cars, every=10).to_pandas(),
        ),
        Job("plot", ["plot", people, *into("fans.png")]),
        train(f"train, {STEPS} steps", people, run.name),
        train("train, cars", cars, "cars"),
        Job("evaluate", ["evaluate", run], partial(pineugode.evaluate, run)),
        Job(
            "evaluate, cars",
            ["evaluate", folder / "cars"],
            partial(pineugode.evaluate, folder / "cars"),
        ),
        Job("report", ["report", run, "--overwrite"]),
        Job("calibrate", ["calibrate", people], partial(pineugode.calibrate, people)),
        Job("calibrate, cars", ["calibrate", cars], partial(pineugode.calibrate, cars)),
        Job("discover, cars", ["discover", cars, "--engine", "operon", *into("law")]),
        Job(
            "simulate, a ring",
            ["simulate", "idm", "--scenario", "ring", "--cars", 50 * scale],
            partial(pineugode.simulate, "idm", "ring", cars=50 * scale),
        ),
    ]
