"""A model's scores beside the baselines', with what is needed to get them again."""

import importlib.metadata
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from pineugode.data import Dataset
from pineugode.evaluation.callables import SceneByScene
from pineugode.evaluation.codebook import PATHS, Codebook
from pineugode.evaluation.collisions import COLLISION_DISTANCE
from pineugode.evaluation.exposure import exposure
from pineugode.evaluation.scoring import MISS_DISTANCE, best_calibrated, score_fully
from pineugode.models import Forecaster
from pineugode.models.crowd.request import MAX_SAMPLES
from pineugode.physics import IDM, ConstantVelocity, SocialForce

FORMAT = 1


def compare(
    model: Forecaster | Callable[..., Any],
    dataset: Dataset,
    split: str,
    *,
    samples: int = 20,
    seed: int = 0,
    miss_distance: float = MISS_DISTANCE,
    record: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Score a model or a function beside baselines that are fitted on the training split.

    `record` is the model's run.json, if it has one.
    """
    _check(samples, seed, miss_distance)
    if isinstance(model, Forecaster):
        _expect_timing(model, dataset)
    windows = dataset.windows(split)
    # Both come before the model, whose scoring may be long, as they can fail for want of files.
    codebook = Codebook(dataset.windows("train"), seed)
    physics = best_calibrated(IDM if dataset.kind == "platoon" else SocialForce, dataset)

    scored = partial(score_fully, windows=windows, samples=samples, miss_distance=miss_distance)
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        if isinstance(model, Forecaster):
            name, law = type(model).__name__, model.law.summary() if model.has_law else None
            device = str(model.law.unbounded.device)
            scores = {"model": scored(model, device=device)}
            if law:
                scores["learnt_law"] = scored(model.law, device=device)
        else:
            function = SceneByScene(model, dataset.timing, samples)
            name, law, scores = function.name, None, {"model": scored(function)}
    scores["constant_velocity"] = scored(ConstantVelocity(dataset.timing))
    scores["calibrated_physics"] = scored(physics)
    scores["codebook"] = scored(codebook, samples=PATHS)

    met = exposure(record or {}, dataset, split)
    if not math.isfinite(scores["model"]["ade"] + scores["model"]["sample_ade"]):
        met["notes"].append("Some forecasts are not finite, so none of the model's scores holds.")
    return {
        "format": FORMAT,
        "model": (record or {}).get("model", name),
        "dataset": dataset.name,
        "kind": dataset.kind,
        "split": split,
        "protocol": dataset.protocol.name,
        "files": dataset.hashes(split),
        "reading": dataset.reading.given,
        "baseline_files": dataset.hashes("train"),
        "dt": dataset.timing.dt,
        "observed": dataset.timing.observed,
        "horizon": dataset.timing.horizon,
        "samples": scores["model"]["samples"],
        "windows": len(windows),
        "agents": scores["model"]["agents"],
        "settings": {
            "samples": samples,
            "seed": seed,
            "miss_distance": miss_distance,
            "collision_distance": COLLISION_DISTANCE if dataset.kind == "crowd" else None,
        },
        "versions": {name: importlib.metadata.version(name) for name in ("pineugode", "torch")},
        "scores": scores,
        "learnt_law": law,
        "calibrated_law": physics.summary(),
        **met,
        "notes": [*met["notes"], *dataset.notes],
    }


def _check(samples: int, seed: int, miss_distance: float) -> None:
    for name, value, least in (("samples", samples, 1), ("seed", seed, 0)):
        if not isinstance(value, int) or value < least:
            raise ValueError(f"{name} must be a whole number of {least} or more, not {value!r}")
    if samples > MAX_SAMPLES:
        raise ValueError(f"samples may be at most {MAX_SAMPLES:,}, not {samples:,}")
    if not 0 < miss_distance < math.inf:
        raise ValueError(f"miss_distance must be positive, not {miss_distance}")


def _expect_timing(model: Forecaster, dataset: Dataset) -> None:
    """A crowd model may forecast further than is scored. A platoon's needs its leader that far."""
    if model.on_road != (dataset.kind == "platoon"):
        kind = "platoons" if model.on_road else "crowds"
        raise ValueError(f"the model forecasts {kind}, but {dataset.name} is of {dataset.kind}s")
    own, task = model.timing, dataset.timing
    reaches = (
        own.horizon >= task.horizon if dataset.kind == "crowd" else own.horizon == task.horizon
    )
    if (own.dt, own.observed) != (task.dt, task.observed) or not reaches:
        raise ValueError(
            f"the model takes {own.observed}+{own.horizon} steps of {own.dt} s, but {dataset.name} "
            f"has {task.observed}+{task.horizon} of {task.dt} s; choose another set or protocol"
        )
