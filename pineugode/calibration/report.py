"""`calibrate`: from a data set to the constants of its textbook law."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pineugode.calibration import drivers, intervals
from pineugode.calibration.cars import CarStretches
from pineugode.calibration.crowds import CrowdStretches
from pineugode.calibration.stretches import Fit
from pineugode.calibration.textbook import bounds_of, stretches_of, textbook_fit, textbook_law
from pineugode.data import Reading, open_dataset

FORMAT = 1
# A pooled fit is quick, so it can take more of the data than a search does.
_EFFORT = 2.0


def calibrate(
    dataset: str | Path,
    *,
    data: str | Path | None = None,
    per_driver: bool = False,
    seed: int = 0,
    **reading: Any,
) -> dict[str, Any]:
    """Fit IDM to cars or the social force to walkers, with 95% bootstrap intervals.

    Args:
        dataset: A named set, whose training split is used, or a file, all of which is.
        data: The folder with the named recordings; by default PINEUGODE_DATA.
        per_driver: Also fit each driver alone.
        seed: Of the resampling.
        **reading: The options of `read_tracks`.
    """
    started, source = time.perf_counter(), open_dataset(dataset, data, reading=Reading(**reading))
    if per_driver and source.kind == "crowd":
        raise ValueError(f"{source.name} is of a crowd, which has no drivers")
    recordings, generator = source.calibration_recordings(), torch.Generator().manual_seed(seed)
    stretches = stretches_of(source, recordings, _EFFORT)
    law, fit = textbook_law(stretches), textbook_fit(stretches)
    more: dict[str, Any] = {}
    if isinstance(stretches, CarStretches):
        stretches = stretches.as_stepped_for(fit)
        more["stepping"] = stretches.stepping
        if stretches.stepping != "continuous":
            fit = textbook_fit(stretches)
    names, values = list(map(str, fit.constants)), torch.tensor([*fit.constants.values()])
    bounds = torch.tensor([bounds_of(law)[name] for name in fit.constants]).T
    cluster = torch.cat([group.cluster for group in fit.groups])
    pooled = _estimate(
        names, values, intervals.bootstrap(values, fit.grams, cluster, bounds, generator)
    )
    if isinstance(stretches, CrowdStretches):
        pooled["constants"]["desired_speed"] = stretches.desired_speed(fit)
    elif per_driver:
        cars = [source.car_names(recording) for recording in recordings]
        each = CarStretches(recordings, source.timing.dt, cars, drivers.MOST_STRETCHES, True)
        fitted = drivers.each_driver(each.stepped(more["stepping"]), fit, bounds, generator)
        more["drivers"] = [
            {"name": d.name, **_estimate(names, *d[1:3]), "stretches": d.stretches, "mse": d.error}
            for d in sorted(fitted, key=lambda d: (len(d.name), d.name))
        ]
    return {
        "format": FORMAT,
        "dataset": source.name,
        "reading": source.reading.given,
        "files": source.hashes("train"),
        "kind": source.kind,
        "name": law.NAME,
        **law.texts(law.formula_with(pooled["constants"]).rounded(), pooled["constants"]),
        **pooled,
        "units": {name: law.CONSTANTS[name].unit for name in names},
        "mse": fit.error,
        "noise": stretches.noise,
        "stretches": len(stretches),
        "clusters": len(cluster.unique()),
        **more,
        "notes": [*source.notes, *_warnings(fit, bounds, pooled["intervals"])],
        "seconds": round(time.perf_counter() - started, 1),
    }


def _estimate(names: list[str], constants: Tensor, ends: Tensor | None) -> dict[str, Any]:
    return {
        "constants": dict(zip(names, constants.tolist(), strict=True)),
        "intervals": None if ends is None else dict(zip(names, ends.tolist(), strict=True)),
    }


def _warnings(fit: Fit, bounds: Tensor, ends: object) -> Iterable[str]:
    rows = zip(fit.constants.items(), bounds.T, intervals.is_open(fit.grams), strict=True)
    for (name, value), (low, high), is_open in rows:
        if not 1.001 * low < value < 0.999 * high:
            yield f"{name} ended at a limit of its range, {low:g} to {high:g}: it is not measured."
        elif is_open:
            yield f"The data leave {name} open: it is not measured."
    if ends is None:
        yield f"Intervals need at least {intervals.FEWEST_CLUSTERS} independent parts of the data."
