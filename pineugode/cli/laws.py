"""`pineugode calibrate` and `pineugode discover`, and the files that they write."""

import itertools
from pathlib import Path
from typing import Any

from pineugode import calibration, training
from pineugode.models.storage import as_json, write_together
from pineugode.names import DATASETS, LAW_FILE, LAW_PICTURE


def calibrate(
    dataset: str,
    out: Path | None = None,
    sumo: Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    paths = {"law": out and out / LAW_FILE, "sumo": sumo}
    for path in paths.values():
        if path and path.exists() and not overwrite:
            raise FileExistsError(f"{path} already exists; choose another place, or overwrite")
    report = calibration.calibrate(dataset, **options)
    if sumo:
        write_together(sumo.parent, {sumo.name: calibration.sumo_vtypes(report).encode()})
    if out:
        write_together(out, {LAW_FILE: as_json(report)})
    return {**report, "written": [str(path) for path in paths.values() if path]}


def discover(dataset: str, out: Path | None = None, **options: Any) -> dict[str, Any]:
    from pineugode.plots import law_figure  # Here, so that other commands do not wait for it.

    if out is None:
        name = dataset.replace("/", "-") if dataset in DATASETS else Path(dataset).stem
        folders = (Path("runs", f"{name}-law-{k}") for k in itertools.count(1))
        out = next(folder for folder in folders if not folder.exists())
    report = training.discover(dataset, out, **options)
    law_figure(report).savefig(out / LAW_PICTURE)
    return {**report, "run": str(out), "plot": str(out / LAW_PICTURE)}
