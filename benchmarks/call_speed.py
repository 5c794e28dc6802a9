"""Time each public call and command on an input, and on one ten times as large."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from calls import commands, forecasts
from retrain import MODELS, SCENES
from solvers.timing import samples_ms

import pineugode

Rows = Iterator[dict[str, Any]]

AFTER_TORCH = "import time, torch; t = time.time(); import pineugode; {}; print(time.time() - t)"


def python(*arguments: Any) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def start_up(_: str) -> Rows:
    for name, arguments in {
        "pineugode --help": ["-m", "pineugode", "--help"],
        "pineugode data list": ["-m", "pineugode", "data", "list"],
        "python, importing torch": ["-c", "import torch"],
    }.items():
        times = [seconds(partial(python, *arguments)) for _ in range(5)]
        yield {"call": name, "s": statistics.median(times)}
    first_forecast = "pineugode.load('crowd').forecast(torch.rand(50, 8, 2))"
    for use in ("pineugode.ops", "pineugode.load", first_forecast, "pineugode.Stream()"):
        times = [float(python("-c", AFTER_TORCH.format(use))) for _ in range(5)]
        yield {"call": f"after torch: {use}", "s": statistics.median(times)}


def of_forecasts(only: str) -> Rows:
    for job in (job for job in forecasts.jobs() if only in job.name):
        row: dict[str, Any] = {"call": job.name, "agents": job.size}
        for name, size in (("small", job.size), ("large", 10 * job.size)):
            (call := job.make(size))()
            is_live = job.name.startswith("Stream")
            times = samples_ms(call, 10 if is_live else 1, least=5)
            row[f"{name}_ms"] = statistics.median(times)
            if is_live:
                row[f"{name}_p99_ms"] = float(np.quantile(times, 0.99))
        yield row


def of_commands(only: str) -> Rows:
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            for job in commands.jobs(Path(folder), scale):
                if only in job.name:
                    whole = seconds(partial(python, "-m", "pineugode", *job.arguments))
                    own = job.call and seconds(job.call)
                    yield {"call": job.name, "scale": scale, "command_s": whole, "python_s": own}


def of_folds(_: str) -> Rows:
    times = {scene: seconds(partial(pineugode.evaluate, MODELS[scene][1])) for scene in SCENES}
    yield {"call": "evaluate, five ETH/UCY folds", "s": sum(times.values()), **times}


PARTS = {"start": start_up, "forecasts": of_forecasts, "commands": of_commands, "folds": of_folds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--only", default="", metavar="TEXT", help="calls with this in their name")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    given, rows = parser.parse_args(), []
    torch.manual_seed(0)
    for part in given.parts:
        for row in PARTS[part](given.only):
            row = {key: float(f"{x:.3g}") if isinstance(x, float) else x for key, x in row.items()}
            rows.append(json.dumps(row))
            print(rows[-1], flush=True)
            if given.json:
                given.json.write_text("[\n" + ",\n".join(rows) + "\n]\n")


if __name__ == "__main__":
    main()
