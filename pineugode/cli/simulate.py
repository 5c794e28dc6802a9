"""`pineugode simulate`, and the files that it writes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from pineugode import simulation
from pineugode.extras import require
from pineugode.models.storage import as_json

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

    out.mkdir(parents=True, exist_ok=True)
    (out / REPORT).write_bytes(as_json(result.report))
    result.to_pandas().round(4).to_csv(out / TRAJECTORIES, index=False)
    simulation_figure(result).savefig(out / PICTURE)
    for name in (DIAGRAM, FOR_PEDPY):  # an earlier simulation's
        (out / name).unlink(missing_ok=True)
    if diagram := result.report.get("fundamental_diagram"):
        pd.DataFrame(diagram["curve"]).round(4).to_csv(out / DIAGRAM, index=False)
    if "y" in result.columns:
        (out / FOR_PEDPY).write_text(result.as_juelich(), "utf-8")
    return [str(out / name) for name in FILES if (out / name).exists()]
