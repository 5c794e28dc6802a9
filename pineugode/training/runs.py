"""A run: a folder with a trained model, and a run.json that says how it came about."""

import importlib.metadata
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from pineugode import ops
from pineugode.data import Dataset, Reading, open_dataset
from pineugode.evaluation import score
from pineugode.models import storage
from pineugode.names import LAW_FILE, LAW_PICTURE, MODELS, PRESETS
from pineugode.training.forms import Form, form_of, tuning_form
from pineugode.training.law_loop import LawLoop
from pineugode.training.trainer import fit

FORMAT = 1
RECORD = "run.json"


class Run(NamedTuple):
    model: storage.Model
    record: dict[str, Any]
    loop: LawLoop

    def files(self) -> dict[str, bytes]:
        return {**storage.files_of(self.model), RECORD: storage.as_json(self.record)}


def train(
    dataset: str | Path,
    out: str | Path,
    *,
    model: str | None = None,
    start_from: str | Path | None = None,
    preset: str = "default",
    data: str | Path | None = None,
    protocol: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Train a model and find its law, save the run, and return its record. No test data is scored.

    Args:
        dataset: A name such as "eth-ucy/zara1" or "ngsim-i80", or a file or folder of tracks.
        out: The run's folder.
        model: One of `pineugode.names.MODELS`; by default the first.
        start_from: Fine-tune this model, which `load` opens, and keep its timing and sizes.
        preset: "paper" takes the model's published sizes and learning rate, and a full budget.
        data: The folder with the recordings; by default PINEUGODE_DATA.
        protocol: For a crowd, how its windows are cut, such as "8+8".
        overwrite: Replace a run that is already in `out`.
        progress: Show a progress bar on standard error.
        **settings: Any fields of `Settings`, of `SearchOptions` or of the model's config, such as
            ``steps=500`` or ``physics=False``; and the options of `read_tracks`.
    """
    reading, start = Reading.taken_from(settings), storage.load(start_from) if start_from else None
    timing = start.timing if start else None
    source = open_dataset(dataset, data, protocol=protocol, reading=reading, timing=timing)
    if start and (model or preset != PRESETS[0]):
        raise ValueError("a model to start from has its own kind and sizes; drop model and preset")
    if start:
        form = tuning_form(source, start, **settings)
    else:
        form = form_of(source, model or MODELS[0], preset, **settings)
    earlier = _training_of(start_from) if start_from else []
    run = trained(source, form, out=Path(out), overwrite=overwrite, progress=progress)
    run.record["started_from"] = earlier
    storage.write_together(Path(out), run.files())
    for name in (LAW_FILE, LAW_PICTURE):  # of a run that this one replaces
        (Path(out) / name).unlink(missing_ok=True)
    return run.record


def _training_of(model: str | Path) -> list[dict[str, Any]]:
    """What a model has been trained on, latest first, so that `evaluate` knows what is not new."""
    folder = storage.folder_of(model)
    record = storage.read_json(folder / RECORD, FORMAT) if (folder / RECORD).exists() else {}
    digest = storage.read_json(folder / storage.DESCRIPTION, storage.FORMAT)["weights_sha256"]
    own: dict[str, Any] = {
        key: record[key] for key in ("dataset", "files", "reading") if key in record
    }
    return [{"model": str(model), "weights_sha256": digest, **own}, *record.get("started_from", [])]


def trained(
    source: Dataset,
    form: Form,
    *,
    out: Path | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Run:
    """Nothing is written yet, but `out` is claimed before the work begins."""
    started, options, chosen = time.perf_counter(), form.search, form.settings
    _expect_device(chosen.device)
    with LawLoop(source, options, chosen.seed) as loop, torch.random.fork_rng(devices=[]):
        training, validation = source.windows("train"), source.windows("validation")
        torch.default_generator.manual_seed(chosen.seed)
        network = form.new_model(source)
        if out:
            claim(out, overwrite)
        outcome = fit(
            network,
            training,
            validation,
            chosen,
            loop=loop,
            progress=progress,
            is_trained=bool(form.start),
        )
    routes = ops.explain(network, validation.batch(np.arange(1), chosen.device)[0])
    record = {
        "format": FORMAT,
        "dataset": source.name,
        "protocol": source.protocol.name,
        "data_folder": str(source.folder) if source.is_recorded else None,
        "files": source.hashes("train"),
        "reading": source.reading.given,
        "model": form.name,
        "settings": asdict(chosen) | asdict(options),
        "backend": routes[0].backend if routes else "torch",
        "versions": {name: importlib.metadata.version(name) for name in ("pineugode", "torch")},
        **asdict(outcome),
        "validation": score(network, validation, chosen.device),
        "law": network.law.summary() if network.has_law else None,
        **loop.record(),
        "notes": [*source.notes, *loop.notes],
        "seconds": round(time.perf_counter() - started, 1),
    }
    return Run(network, record, loop)


def claim(folder: Path, overwrite: bool) -> None:
    """Fail now, and not after training, if a run cannot be saved in `folder`."""
    names = (storage.DESCRIPTION, storage.WEIGHTS, RECORD, LAW_FILE, LAW_PICTURE)
    if not overwrite and any((folder / name).exists() for name in names):
        raise FileExistsError(f"{folder} already holds a run; choose another folder, or overwrite")
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def _expect_device(device: str) -> None:
    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"torch cannot use the device {device!r}: {error}") from error
