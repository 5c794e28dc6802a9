"""Time reading and windowing large files, and watch a live stream's memory. See docs/tracks.md."""

import argparse
import json
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pineugode
from pineugode.data import Reading, open_dataset
from pineugode.names import SPLITS

IN_VIEW, SECONDS_IN_VIEW = 50, 20
# Each file's name, its rows a second for one agent, and whether it is as untidy as can be.
FILES = [("steps.csv", 2.5, False), ("video.csv", 25, False), ("video.parquet", 25, False)]
FILES += [("untidy.csv", 2.5, True)]


def write(path: Path, rows: int, rate: float, is_untidy: bool) -> None:
    """Untidy: text ids, ISO dates with jitter, decimal commas and shuffled rows."""
    random, each = np.random.default_rng(0), round(SECONDS_IN_VIEW * rate)
    agent, age = np.divmod(np.arange(rows), each)
    seconds = (agent * each // IN_VIEW + age) / rate
    start, velocity = (random.normal(0, spread, (agent[-1] + 1, 2))[agent] for spread in (9, 1))
    x, y = ([388096, 3948996] + start + velocity * age[:, None] / rate).round(3).T
    table = pd.DataFrame({"id": agent, "time": seconds, "x": x, "y": y}).sort_values("time")
    if is_untidy:
        milliseconds = 1.8e12 + 1000 * seconds + random.integers(0, 20, rows)
        table["time"] = pd.Series(np.datetime_as_string(milliseconds.astype("datetime64[ms]")))
        table["id"] = "P" + table["id"].astype(str)
        table.sample(frac=1, random_state=0).to_csv(path, sep=";", decimal=",", index=False)
    elif path.suffix == ".csv":
        table.to_csv(path, index=False)
    else:
        table.to_parquet(path, index=False)


def peak_mb() -> int:
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def load(path: Path) -> dict[str, Any]:
    start = time.perf_counter()
    dataset = open_dataset(path, reading=Reading("m"))
    windows = [dataset.windows(split) for split in SPLITS]
    seconds = round(time.perf_counter() - start, 1)
    return {"seconds": seconds, "peak_mb": peak_mb(), "windows": sum(map(len, windows))}


def stream(frames: int) -> dict[str, Any]:
    """At 30 Hz, with someone new every 12 frames. Each 500th frame is forecast."""
    live, random = pineugode.Stream("crowd", samples=20), np.random.default_rng(0)
    start, velocity = random.normal(0, 9, (997, 2)), random.normal(0, 1, (997, 2))
    peaks = []
    for frame in range(frames):
        ids = frame // 12 - np.arange(IN_VIEW)
        positions = start[ids % 997] + velocity[ids % 997] * (frame - 12 * ids)[:, None] / 30
        live.observe(frame / 30, ids, positions)
        if frame % 500 == 499:
            live.forecast()
            peaks.append(peak_mb())
    return {
        "peak_mb_after_a_tenth": peaks[len(peaks) // 10],
        "peak_mb": peaks[-1],
    }


def alone(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, whose peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--frames", type=int, default=1_000_000)
    given, results = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder:
        for name, rate, is_untidy in FILES:
            alone(write, Path(folder, name), given.rows, rate, is_untidy)
            results[name] = alone(load, Path(folder, name))
    print(json.dumps({**vars(given), **results, "stream": alone(stream, given.frames)}, indent=1))


if __name__ == "__main__":
    main()
