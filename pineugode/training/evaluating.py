"""`evaluate`: a model's report on a data set."""

import os
from pathlib import Path
from typing import Any

from pineugode.data import open_dataset
from pineugode.evaluation import compare
from pineugode.models import storage
from pineugode.training.runs import FORMAT, RECORD


def evaluate(
    run: str | Path, *, split: str = "test", data: str | Path | None = None
) -> dict[str, Any]:
    """Score a run's model beside constant velocity and calibrated physics.

    The recordings are looked for in `data`, else in PINEUGODE_DATA, else where training read them.
    """
    model = storage.load(run)
    record = storage.read_json(Path(run) / RECORD, FORMAT)
    folder = data or os.environ.get("PINEUGODE_DATA") or record.get("data_folder")
    report = compare(model, open_dataset(record.get("dataset", ""), folder), split)
    return {"model": record.get("model"), **report}
