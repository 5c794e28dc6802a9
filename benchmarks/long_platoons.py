"""Closed-loop platoons of 60 s: only the leader and the followers' first second are given.

Each set has its own model and its own calibrated IDM, and both of I-80's also drive OpenACC.
Forecasts of 5 s stand beside them. Where no platoon of a split lasts 60 s, the longest multiple of
10 s is taken. Windows start 5 s apart and overlap, so count the evidence in recordings.
"""

import argparse
import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pineugode.data import Dataset, PlatoonWindows, open_dataset
from pineugode.evaluation import score
from pineugode.evaluation.scoring import best_calibrated
from pineugode.names import SPLITS
from pineugode.physics import IDM
from pineugode.training.forms import form_of
from pineugode.training.runs import trained

DATASETS = ("ngsim-i80", "openacc/human", "openacc/acc")
CARS = (5, 3)  # with the leader; few long platoons stay together
SECONDS, STRIDE = range(60, 0, -10), 50
MEASURES = ("mse", "fde", "collisions", "recorded_collisions", "new_collisions")


def forecasters(dataset: Dataset, seed: int) -> dict[str, Any]:
    model = trained(dataset, form_of(dataset, searches=0, seed=seed)).model
    return {
        f"model of {dataset.name}": model,
        f"IDM of {dataset.name}": best_calibrated(IDM, dataset),
    }


def rows_of(
    dataset: Dataset, split: str, cars: int, seconds: float, drivers: dict[str, Any]
) -> list[dict[str, Any]]:
    timing = replace(dataset.timing, horizon=round(seconds / dataset.timing.dt))
    lanes = dataset.recordings(split)
    lasting = [lane for lane in lanes if len(PlatoonWindows([lane], timing, cars, STRIDE))]
    if not lasting:
        return []
    windows, rows = PlatoonWindows(lasting, timing, cars, STRIDE), []
    facts = {"dataset": dataset.name, "cars": cars, "seconds": seconds, "windows": len(windows)}
    facts["recordings"] = f"{len(lasting)} of {len(lanes)}"
    for name, driver in drivers.items():
        if isinstance(driver, IDM):
            driver = IDM(timing, driver.lagging_leader, **driver.constants())
        scores = score(driver, windows)
        rows.append({**facts, "forecaster": name, **{key: scores[key] for key in MEASURES}})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS, default="validation")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", type=Path, help="where to write the rows")
    given = parser.parse_args()
    rows: list[dict[str, Any]] = []
    of_i80: dict[str, Any] = {}
    for dataset in map(open_dataset, DATASETS):
        own = forecasters(dataset, given.seed)
        of_i80 = of_i80 or own
        for cars in CARS:
            lasting = partial(rows_of, dataset, given.split, cars, drivers=own | of_i80)
            rows += lasting(5) + next(filter(None, map(lasting, SECONDS)), [])
    print(pd.DataFrame(rows).round(3).to_string(index=False))
    if given.json:
        given.json.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


if __name__ == "__main__":
    main()
