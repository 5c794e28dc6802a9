"""`pineugode calibrate`, and the files that it writes."""

from pathlib import Path
from typing import Any

from pineugode import calibration
from pineugode.cli import outputs
from pineugode.models.disk import as_json
from pineugode.names import LAW_FILE


def calibrate(
    dataset: str,
    out: Path | None = None,
    sumo: Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    paths = {"law": out and out / LAW_FILE, "sumo": sumo}
    for path in filter(None, paths.values()):
        outputs.claim(path, overwrite, [dataset])
    report = calibration.calibrate(dataset, **options)
    if sumo:
        outputs.write(sumo, calibration.sumo_vtypes(report).encode())
    if out:
        outputs.write(out / LAW_FILE, as_json(report))
    return {**report, "written": [str(path) for path in paths.values() if path]}
