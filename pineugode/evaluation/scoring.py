"""Scores over all windows of a split."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pineugode.data import Dataset, PlatoonBatch, Windows
from pineugode.data.history import is_seen
from pineugode.evaluation.metrics import collided, errors
from pineugode.models import Forecaster
from pineugode.physics import IDM, ConstantVelocity, Law, SocialForce, fit_to_forecasts

WINDOWS_AT_ONCE = 512


@torch.no_grad()
def score(
    predict: Callable[[Any], Tensor], windows: Windows, device: str = "cpu"
) -> dict[str, Any]:
    """Mean errors over the agents that are seen throughout their window, and their number.

    Platoons also get the share of windows with a collision, in the forecast and in the recording.
    """
    measures = defaultdict(list)
    for start in range(0, len(windows), WINDOWS_AT_ONCE):
        chosen = np.arange(start, min(start + WINDOWS_AT_ONCE, len(windows)))
        batch, truth = windows.batch(chosen, device)
        forecast = predict(batch)
        scored = is_seen(batch.targets).all(1) & is_seen(truth).all(1)
        for name, values in errors(forecast[scored], truth[scored]).items():
            measures[name].append(values)
        if isinstance(batch, PlatoonBatch):
            for name, path in (("collisions", forecast), ("recorded_collisions", truth)):
                followers = path[..., 0].unflatten(0, (len(chosen), -1))
                measures[name].append(collided(batch.leader, followers).double())
    means = {name: torch.cat(parts).mean().item() for name, parts in measures.items()}
    return {**means, "agents": sum(map(len, measures["mse"]))}


def best_calibrated(law: type[Law], dataset: Dataset) -> Law:
    """Calibrate each form of a law on the training split, and choose on the validation split."""
    training, validation = dataset.windows("train"), dataset.windows("validation")
    calibrated = [fit_to_forecasts(form, training) for form in law.forms(dataset.timing)]
    return min(calibrated, key=lambda form: score(form, validation)["mse"])


def compare(model: Forecaster, dataset: Dataset, split: str) -> dict[str, Any]:
    """Score a model and its law beside constant velocity and a fresh fit of the textbook law."""
    if model.timing != dataset.timing:
        raise ValueError(f"the model has {model.timing}, but {dataset.name} has {dataset.timing}")
    windows = dataset.windows(split)
    physics = best_calibrated(IDM if dataset.kind == "platoon" else SocialForce, dataset)
    device = str(model.law.unbounded.device)
    scores = {
        "model": score(model, windows, device),
        "learnt_law": score(model.law, windows, device),
        "constant_velocity": score(ConstantVelocity(dataset.timing), windows),
        "calibrated_physics": score(physics, windows),
    }
    return {
        "dataset": dataset.name,
        "split": split,
        "files": dataset.hashes(split),
        "dt": dataset.timing.dt,
        "observed": dataset.timing.observed,
        "horizon": dataset.timing.horizon,
        "samples": 1,
        "windows": len(windows),
        "scores": scores,
        "learnt_law": model.law.summary(),
        "calibrated_law": physics.summary(),
    }
