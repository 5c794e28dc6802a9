"""A run: a folder with a trained model, and a run.json that says how it came about."""

import importlib.metadata
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from pineugode import ops
from pineugode.data import Dataset, Reading, Windows, open_dataset
from pineugode.evaluation import score
from pineugode.models import disk, storage
from pineugode.models.description import described
from pineugode.names import MODELS, PRESETS
from pineugode.training.forms import Form, form_of, tuning_form
from pineugode.training.identity import identity_of
from pineugode.training.keeper import Keeper
from pineugode.training.law_loop import LawLoop
from pineugode.training.ranks import joined
from pineugode.training.records import FORMAT, RECORD, lineage_of
from pineugode.training.trainer import Outcome, fit


class Run(NamedTuple):
    model: storage.Model
    record: dict[str, Any]
    loop: LawLoop

    def files(self) -> dict[str, bytes]:
        return {**storage.files_of(self.model), RECORD: disk.as_json(self.record)}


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
    tensorboard: bool = False,
    progress: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Train a model and find its law, save the run, and return its record. No test data is scored.

    If it is interrupted, the same call goes on from the checkpoint in `out`. Under torchrun, all
    processes train together, and all return the record.

    Args:
        dataset: A name such as "eth-ucy/zara1" or "ngsim-i80", or a file or folder of tracks.
        out: The run's folder.
        model: One of `pineugode.names.MODELS`; by default the first.
        start_from: Fine-tune this model, which `load` opens, and keep its timing and sizes.
        preset: "paper" takes the model's published sizes and learning rate, and a full budget.
        data: The folder with the recordings; by default PINEUGODE_DATA.
        protocol: For a crowd, how its windows are cut, such as "8+8".
        overwrite: Replace a run that is already in `out`, or a checkpoint of another run.
        tensorboard: Log the curves to `out`/tensorboard.
        progress: Show a progress bar on standard error.
        **settings: Any fields of `Settings`, of `SearchOptions` or of the model's config, such as
            ``steps=500`` or ``physics=False``; and the options of `read_tracks`.
    """
    reading, start = Reading.taken_from(settings), storage.load(start_from) if start_from else None
    timing = start.timing if start else None
    source = open_dataset(dataset, data, protocol=protocol, reading=reading, timing=timing)
    if start and (model or preset != PRESETS[0]):
        raise ValueError("a model to start from has its own kind and sizes; drop model and preset")
    if start and start_from:
        form = tuning_form(source, start, **settings)._replace(lineage=lineage_of(start_from))
    else:
        form = form_of(source, model or MODELS[0], preset, **settings)
    with keeper_of(form, out, overwrite, tensorboard) as keeper:
        run = trained(source, form, keeper, progress)
        keeper.finish(run.files)
    return run.record


def keeper_of(form: Form, out: str | Path | None, overwrite: bool, tensorboard: bool) -> Keeper:
    settings = form.settings
    try:
        torch.zeros(0, device=settings.device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"torch cannot use the device {settings.device!r}: {error}") from error
    ranks = joined(settings.device)
    for name in ("batch", "collocation") if form.config.physics else ("batch",):
        if (count := getattr(settings, name)) < ranks.size:
            raise ValueError(
                f"{ranks.size} processes need a window each, but {name} is {count}; raise it"
            )
    return Keeper(out, overwrite, tensorboard, ranks)


def trained(
    source: Dataset, form: Form, keeper: Keeper | None = None, progress: bool = False
) -> Run:
    """Only checkpoints are written yet."""
    keeper, settings = keeper or Keeper(), form.settings
    gpus = [settings.device] if settings.device.startswith("cuda") else []
    with LawLoop(source, form.search, settings.seed) as loop, torch.random.fork_rng(gpus):
        engine = keeper.ranks.by_writer(loop.start)
        training, validation = source.windows("train"), source.windows("validation")
        torch.default_generator.manual_seed(settings.seed)
        model = form.new_model(source)
        described(model)  # Fails now if the model could not be saved.
        keeper.begin(identity_of(source, form), engine)
        outcome = fit(
            model,
            training,
            validation,
            settings,
            loop=loop,
            keeper=keeper,
            progress=progress,
            is_trained=bool(form.start),
        )
        run = Run(model, {"format": FORMAT, "processes": keeper.ranks.size}, loop)
        run.record.update(
            keeper.ranks.by_writer(lambda: _record_of(run, source, form, outcome, validation))
        )
    return run


def _record_of(
    run: Run, source: Dataset, form: Form, outcome: Outcome, validation: Windows
) -> dict[str, Any]:
    model, device = run.model, form.settings.device
    routes = ops.explain(model, validation.batch(np.arange(1), device)[0])
    rollouts = [route for route in routes if route.op.endswith("rollout")]
    return {
        "dataset": source.name,
        "protocol": source.protocol.name,
        "data_folder": str(source.folder) if source.is_recorded else None,
        "files": source.hashes("train"),
        "reading": source.reading.given,
        "model": form.name,
        "started_from": list(form.lineage),
        "settings": asdict(form.settings) | asdict(form.search),
        "backend": rollouts[0].backend if rollouts else "torch",
        "versions": {name: importlib.metadata.version(name) for name in ("pineugode", "torch")},
        **asdict(outcome),
        "validation": score(model, validation, device),
        "law": model.law.summary() if model.has_law else None,
        **run.loop.record(),
        "notes": [*source.notes, *run.loop.notes, *outcome.notes()],
    }
