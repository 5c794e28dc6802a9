"""`pineugode calibrate`, and the files that it writes."""

from pathlib import Path
from typing import Any

from pineugode import calibration
from pineugode.models.disk import as_json, write_together
from pineugode.names import LAW_FILE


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
