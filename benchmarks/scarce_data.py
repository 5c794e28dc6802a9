"""Trains on a tenth of a data set's training windows, with physics and without.

Each seed draws its own tenth: whole recordings, and the start of one more. With physics, the law is
first searched on that tenth. Both sides then try as many settings, on the same tenths, and each
takes the one whose mean validation error is lowest.
"""

import argparse
import copy
import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from experiments.scarce import Scarce

from pineugode.data import Dataset, open_dataset
from pineugode.discovery.report import forecaster_of
from pineugode.evaluation import score
from pineugode.names import SPLITS
from pineugode.physics import Law
from pineugode.training import default_settings, fit
from pineugode.training.forms import form_of
from pineugode.training.runs import trained

SHARE = 0.1
TEACHING = {"gamma": 1.0, "collocation": 16, "physics_every": 1}
# Each side varies what holds its network back.
RESTRAINTS = {
    "with physics": [{"beta": beta, **TEACHING} for beta in (0.1, 0.5, 2.5)],
    "without physics": [{"weight_decay": decay} for decay in (0.01, 0.3, 1.5)],
}


def law_found_in(data: Dataset, steps: int, seed: int) -> Law:
    run = trained(data, form_of(data, steps=steps, searches=1, seed=seed))
    return forecaster_of(run.loop.finder, data.timing)


def run(
    whole: Dataset, seed: int, split: str, measure: str, shares: list[float]
) -> list[dict[str, Any]]:
    data = Scarce(whole, SHARE, seed)
    training, validation = data.windows("train"), data.windows("validation")
    scored = data.windows(split)
    durations = [round(share * default_settings(data).steps) for share in shares]
    law = law_found_in(data, durations[-1], seed)

    def row(side: str, settings: dict[str, Any], model: torch.nn.Module) -> dict[str, Any]:
        result = {"side": side, "settings": settings, "seed": seed, "windows": len(training)}
        result["validation"] = score(model, validation)[measure]
        result["error"] = score(model, scored)[measure]
        print(result, flush=True)
        return result

    rows = [row("the law alone", {}, law) | {"law": law.equation()}]
    for side, restraints in RESTRAINTS.items():
        for steps, restraint in itertools.product(durations, restraints):
            torch.manual_seed(seed)
            model = form_of(data, physics=side == "with physics").new_model(data)
            model.law = copy.deepcopy(law)  # Without physics, training never calls it.
            settings = {"steps": steps, **restraint}
            fit(model, training, validation, default_settings(data, **settings), progress=False)
            rows.append(row(side, settings, model))
    return rows


def chosen(rows: list[dict[str, Any]], side: str) -> dict[str, Any]:
    tried: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        if row["side"] == side:
            tried.setdefault(str(row["settings"]), []).append(row)
    best = min(tried.values(), key=lambda runs: np.mean([row["validation"] for row in runs]))
    errors = [row["error"] for row in best]
    return {"settings": best[0]["settings"], "mean": float(np.mean(errors)), "by_seed": errors}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="a name; recordings are read from PINEUGODE_DATA")
    parser.add_argument("--split", choices=SPLITS[1:], default="validation", help="to report")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--durations",
        type=float,
        nargs="+",
        default=[0.1, 0.3],
        help="to try, as shares of the default run",
    )
    parser.add_argument("--json", type=Path, help="where to write the result and every run")
    given = parser.parse_args()
    whole = open_dataset(given.dataset)
    measure = "ade" if whole.kind == "crowd" and whole.is_recorded else "mse"
    rows = [
        row
        for seed in range(given.seeds)
        for row in run(whole, seed, given.split, measure, given.durations)
    ]
    sides = {side: chosen(rows, side) for side in (*RESTRAINTS, "the law alone")}
    gain = 1 - sides["with physics"]["mean"] / sides["without physics"]["mean"]
    result = {
        "dataset": whole.name,
        "split": given.split,
        "measure": measure,
        "gain": gain,
        **sides,
    }
    print(json.dumps(result, indent=1))
    if given.json:
        given.json.write_text(json.dumps(result | {"runs": rows}, indent=1) + "\n")


if __name__ == "__main__":
    main()
