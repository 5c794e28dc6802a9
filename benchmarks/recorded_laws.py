"""Finds car laws on recordings, and scores them as forecasters on the test split.

Beside each stands the paper's comparison: the engine alone, on the raw data's finite differences
and on the network's accelerations, with the member of its front that validates best.
Each run has one core. Even seeds use PySR, odd ones Operon.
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
from torch import Tensor

import pineugode
from pineugode.data import Dataset, open_dataset
from pineugode.data.tracks import spread
from pineugode.discovery.engines import Engine, Problem, open_engine
from pineugode.discovery.readout import WINDOWS, read_out
from pineugode.evaluation import collided, score
from pineugode.evaluation.scoring import best_calibrated
from pineugode.formulas import CAR_VARIABLES
from pineugode.names import ENGINES
from pineugode.physics import IDM, Law, law_of


@torch.no_grad()
def on_test(law: Law, dataset: Dataset) -> dict[str, float]:
    """Collisions count the windows in which the recording has none."""
    windows = dataset.windows("test")
    batch, truth = windows.batch(np.arange(len(windows)))
    forecast, recorded = (
        collided(batch.leader, path[..., 0].unflatten(0, (len(windows), -1)))
        for path in (law(batch), truth)
    )
    return {"mse": score(law, windows)["mse"], "collisions": int((forecast & ~recorded).sum())}


def engine_alone(engine: Engine, dataset: Dataset, sample: tuple[Tensor, Tensor], seed: int) -> str:
    def validation_error(text: str) -> float:
        law = law_of(pineugode.Formula(text), dataset.timing)
        return float(np.nan_to_num(score(law, validation)["mse"], nan=np.inf))

    validation, (points, target) = dataset.windows("validation"), sample
    problem = Problem(points.numpy(), target.numpy(), CAR_VARIABLES, "paper", seed=seed)
    return min(engine.search(problem), key=validation_error)


def run(name: str, seed: int) -> list[dict[str, Any]]:
    torch.set_num_threads(1)
    dataset, engine_name = open_dataset(name), ENGINES[seed % 2]
    with tempfile.TemporaryDirectory() as folder:
        report = pineugode.discover(name, folder, seed=seed, engine=engine_name, progress=False)
        network = pineugode.load(folder)
    training, texts = dataset.windows("train"), {"discover": report["formula"]}
    # The same differences that read a law off a forecast, taken of the recorded future.
    truth = training.batch(spread(len(training), WINDOWS))[1]
    with open_engine(engine_name) as engine:
        for source, predict in (("raw data", lambda _: truth), ("network", network.unguarded)):
            sample = read_out(predict, training, "cpu", seed)
            texts[f"engine on {source}"] = engine_alone(engine, dataset, sample, seed)
    rows = []
    for method, text in texts.items():
        formula = pineugode.Formula(text).rounded()
        row = {"dataset": name, "method": method, "seed": seed, "engine": engine_name}
        row |= {"size": formula.size, **on_test(law_of(formula, dataset.timing), dataset)}
        if method == "discover":
            row |= {"rational": report["assessment"]["rational"], "seconds": report["seconds"]}
        rows.append({**row, "formula": str(formula)})
    if seed == 0:
        idm = best_calibrated(IDM, dataset)
        row = {"dataset": name, "method": "calibrated IDM", "size": idm.as_formula().size}
        rows.append(row | on_test(idm, dataset))
    print(*rows, sep="\n", flush=True)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", help="read from PINEUGODE_DATA")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--json", type=Path, help="where to write every run")
    given = parser.parse_args()
    jobs = [(name, seed) for name in given.datasets for seed in range(given.seeds)]
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        rows = [row for rows in pool.map(run, *zip(*jobs, strict=True)) for row in rows]
    table = pd.DataFrame(rows).groupby(["dataset", "method"], sort=False)
    print(table[["mse", "size", "collisions", "seconds"]].agg(["min", "median", "max"]).to_string())
    if given.json:
        given.json.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


if __name__ == "__main__":
    main()
