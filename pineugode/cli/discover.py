"""`pineugode discover`, and its picture."""

import itertools
from pathlib import Path
from typing import Any

from pineugode import training
from pineugode.names import DATASETS, LAW_PICTURE
from pineugode.plots import law_figure


def discover(dataset: str, out: Path | None = None, **options: Any) -> dict[str, Any]:
    if out is None:
        name = dataset.replace("/", "-") if dataset in DATASETS else Path(dataset).stem
        folders = (Path("runs", f"{name}-law-{k}") for k in itertools.count(1))
        out = next(folder for folder in folders if not folder.exists())
    report = training.discover(dataset, out, **options)
    law_figure(report).savefig(out / LAW_PICTURE)
    return {**report, "run": str(out), "plot": str(out / LAW_PICTURE)}
