"""The whole workflow on simulated data, whose true law is known."""

from pathlib import Path
from typing import Any

from pineugode import plots
from pineugode.data import open_dataset
from pineugode.data.synthetic import IDM_TRUTH, SOCIAL_FORCE_TRUTH
from pineugode.models import load
from pineugode.physics import IDM
from pineugode.training import evaluate, train
from pineugode.training.folder import claim

TRUE_CONSTANTS = {
    "idm": dict(zip(IDM.CONSTANTS, IDM_TRUTH, strict=True)),
    "social-force": dict(zip(("tau", "A", "B"), SOCIAL_FORCE_TRUTH[1:], strict=False)),
}
SEARCH: dict[str, Any] = {"searches": 1, "effort": 0.3}


def demo(
    out: Path, steps: int = 1500, overwrite: bool = False, engine: str | None = None
) -> dict[str, Any]:
    for name in TRUE_CONSTANTS:
        claim(out / name, overwrite)
    reports, pictures = [], []
    for name, truth in TRUE_CONSTANTS.items():
        record = train(name, out / name, steps=steps, overwrite=overwrite, engine=engine, **SEARCH)
        search = {key: record[key] for key in ("engine", "found_law")}
        reports.append({**evaluate(out / name), **search, "true_constants": truth})
        model, windows = load(out / name), open_dataset(name).windows("test")
        for what, figure in plots.run_figures(model, windows, record).items():
            pictures.append(str(out / f"{name}-{what}.png"))
            figure.savefig(pictures[-1])
    return {"reports": reports, "pictures": pictures}
