"""`evaluate`: a model's report on a data set."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pineugode.data import Dataset, Reading, open_dataset
from pineugode.evaluation import compare
from pineugode.evaluation.scoring import MISS_DISTANCE
from pineugode.models import Forecaster, storage
from pineugode.training.records import record_and_hash


def evaluate(
    model: str | Path | Callable[..., Any],
    dataset: str | Path | None = None,
    *,
    split: str = "test",
    protocol: str | None = None,
    samples: int = 20,
    data: str | Path | None = None,
    seed: int = 0,
    miss_distance: float = MISS_DISTANCE,
    **reading: Any,
) -> dict[str, Any]:
    """Score a model beside constant velocity, calibrated physics and the 20-path codebook.

    Args:
        model: A name or folder that `load` opens, a loaded model, or any function in the shape of
            `model.forecast`.
        dataset: A name such as "eth-ucy/zara1", or a file or folder of tracks; by default the one
            that a run trained on.
        split: "test", "validation" or "train".
        protocol: For ETH/UCY, such as "8+8" or "8+12/social-gan"; by default that of the run whose
            data set is used, else the set's own.
        samples: The K of best-of-K.
        data: The folder with the recordings; by default PINEUGODE_DATA, else the run's.
        seed: Of the codebook, and of torch's generator while the model samples.
        miss_distance: In m. An agent is missed if no sample ends this close to it.
        **reading: The options of `read_tracks`; by default those of the run whose data set is used.
    """
    options: dict[str, Any] = {"samples": samples, "seed": seed, "miss_distance": miss_distance}
    return evaluation(model, dataset, split, protocol, data, **options, **reading)[0]


def evaluation(
    model: str | Path | Callable[..., Any],
    dataset: str | Path | None = None,
    split: str = "test",
    protocol: str | None = None,
    data: str | Path | None = None,
    **options: Any,
) -> tuple[dict[str, Any], Any, Dataset]:
    """The report, with the model and the data set that were opened for it."""
    record: dict[str, Any] = {}
    weights, reading = None, Reading.taken_from(options).given
    if isinstance(model, str | os.PathLike):
        (record, weights), model = record_and_hash(model), storage.load(model)
    elif not callable(model):
        raise TypeError(f"model must be a name, a folder or a callable, not {type(model).__name__}")
    if dataset is None:
        if "dataset" not in record:
            raise ValueError("give a dataset to score on: only a training run has one of its own")
        dataset, protocol = record["dataset"], protocol or record.get("protocol")
        reading = reading or record.get("reading", {})
    folder = data or os.environ.get("PINEUGODE_DATA") or record.get("data_folder")
    timing = model.timing if isinstance(model, Forecaster) and not model.on_road else None
    source = open_dataset(
        dataset, folder, protocol=protocol, reading=Reading(**reading), timing=timing
    )
    report = compare(model, source, split, record=record, **options)
    return {**report, "weights_sha256": weights}, model, source
