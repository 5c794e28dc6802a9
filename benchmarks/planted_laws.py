"""Plants known laws in trajectories, and measures how well `calibrate` and `discover` return them.

Each run has its own data and seed, one core, and default settings. Even seeds use the first
engine, odd ones the last.
"""

import argparse
import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from planted import laws
from planted.trajectories import function_of, write_crowds, write_platoons

import pineugode

LAWS = laws.CARS | laws.PAIRS | laws.FRESH_CARS | laws.FRESH_PAIRS
TOLERANCE = 0.05
HARDEST_BRAKING = 9.0


def error_outside(truth: str, found: str, seen: NDArray[np.float64]) -> float:
    """RMS error over the truth's standard deviation, in a wider box but outside the seen range.

    IDM's huge values at tiny gaps would hide other errors, so this is the worse of two figures:
    over all points, and over those where the true value is within what brakes can do.
    """
    low, high = seen.min(0), seen.max(0)
    is_car = seen.shape[1] == 3
    bottom = [0.7 * low[0], *([0] if is_car else []), 1.5 * low[-1]]
    points = np.random.default_rng(0).uniform(bottom, 1.5 * high, (100_000, len(low)))
    points = points[((points < low) | (points > high)).any(1)]
    variables = "s v dv" if is_car else "d dv"
    true, guess = (function_of(text, variables)(*points.T) for text in (truth, found))
    errors = [
        np.sqrt(np.mean((guess - true)[kept] ** 2)) / true[kept].std()
        for kept in (slice(None), abs(true) <= HARDEST_BRAKING)
    ]
    return float(np.nan_to_num(np.max(errors), nan=np.inf))


def run(command: str, name: str, noise: float, seed: int, engine: str) -> dict[str, Any]:
    torch.set_num_threads(1)
    row: dict[str, Any] = {"command": command, "law": name, "noise": noise, "seed": seed}
    with tempfile.TemporaryDirectory() as folder:
        path, is_car = Path(folder) / "tracks.txt", name in laws.CARS | laws.FRESH_CARS
        if is_car:
            seen = write_platoons(path, LAWS[name], seed, noise)
        else:
            tau = laws.SOCIAL_FORCE_CONSTANTS["tau"]
            seen = write_crowds(path, LAWS[name], tau, seed, noise)
        if command == "calibrate":
            report = pineugode.calibrate(path, seed=seed)
            true = laws.IDM_CONSTANTS if is_car else laws.SOCIAL_FORCE_CONSTANTS
            ends = report["intervals"]
            row["error"] = max(abs(report["constants"][key] / x - 1) for key, x in true.items())
            row["covered"] = np.mean([ends[key][0] <= x <= ends[key][1] for key, x in true.items()])
            row["passed"] = row["error"] < (TOLERANCE if noise else 0.01)
        else:
            report = pineugode.discover(path, seed=seed, engine=engine, progress=False)
            found = report["formula" if is_car else "pair_force"]
            row["error"] = error_outside(LAWS[name], found, seen)
            row["invented"] = name in laws.WITHOUT_A_TERM and report["term"] != "0"
            row["passed"] = row["error"] < TOLERANCE and not row["invented"]
            row |= {"engine": engine, "origin": report["origin"], "found": found}
    print(row := {**row, "seconds": report["seconds"]}, flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=("calibrate", "discover"))
    parser.add_argument("--laws", nargs="+", choices=LAWS, metavar="NAME")
    parser.add_argument("--fresh", action="store_true", help="laws that nothing was tuned on")
    parser.add_argument("--noise", type=float, nargs="+", help="in m")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--engines", nargs="+", default=["pysr", "operon"])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--json", type=Path, help="where to write every run")
    given = parser.parse_args()
    is_search = given.command == "discover"
    usual = laws.FRESH_CARS | laws.FRESH_PAIRS if given.fresh else laws.CARS | laws.PAIRS
    names = given.laws or (list(usual) if is_search else ["idm", "social force"])
    jobs = [
        (given.command, name, noise, seed, given.engines[seed % len(given.engines)])
        for seed in range(given.first_seed, given.first_seed + given.seeds)
        for name in names
        for noise in given.noise or ([0.1] if is_search else [0.0, 0.1])
    ]
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        rows = list(pool.map(run, *zip(*jobs, strict=True)))
    measures = {
        "passed": ["sum", "count"],
        "error": ["median", "max"],
        "seconds": ["median", "max"],
    }
    measures |= {"invented": ["sum"]} if is_search else {"covered": ["mean"]}
    print(pd.DataFrame(rows).groupby(["law", "noise"], sort=False).agg(measures).to_string())
    if given.json:
        given.json.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


if __name__ == "__main__":
    main()
