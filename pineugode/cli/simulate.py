"""`pineugode simulate`, and the files that it writes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from pineugode import simulation
from pineugode.cli.outputs import encoded
from pineugode.data.writing import as_csv
from pineugode.extras import require
from pineugode.models.disk import as_json, write_together

FILES = REPORT, TRAJECTORIES, FOR_PEDPY, PICTURE, DIAGRAM = (
    "simulation.json",
    "trajectories.csv",
    "trajectories.txt",
    "simulation.png",
    "fundamental_diagram.csv",
)


def simulate(
    law: str,
    constants: Iterable[tuple[str, float]] = (),
    out: Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    if out and not overwrite and (taken := [name for name in FILES if (out / name).exists()]):
        raise FileExistsError(
            f"{out} already holds {taken[0]}; choose another folder, or overwrite"
        )
    if out:
        require("plot", "the picture that --out writes")
    result = simulation.simulate(law, constants=dict(constants), **options)
    return {**result.report, "files": _write(result, out) if out else []}


def _write(result: simulation.Simulation, out: Path) -> list[str]:
    from pineugode.plots import simulation_figure  # Here, as only --out needs matplotlib.

    files = {
        REPORT: as_json(result.report),
        TRAJECTORIES: _csv(result.to_pandas()),
        PICTURE: encoded(simulation_figure(result), "png"),
    }
    if diagram := result.report.get("fundamental_diagram"):
        files[DIAGRAM] = _csv(pd.DataFrame(diagram["curve"]))
    if "y" in result.columns:
        files[FOR_PEDPY] = result.as_juelich().encode()
    write_together(out, files)
    for name in FILES - files.keys():  # an earlier simulation's
        (out / name).unlink(missing_ok=True)
    return [str(out / name) for name in FILES if name in files]


def _csv(table: pd.DataFrame) -> bytes:
    return as_csv(table.round(4), set(table.columns) - {"id", "time"}, 4)
