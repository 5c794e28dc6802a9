"""One forecaster's scores over all windows of a split."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pineugode.data import CrowdBatch, Dataset, PlatoonBatch, Windows
from pineugode.evaluation.chunks import Chunk, Tally, chunks
from pineugode.evaluation.collisions import collided, walkers_collided
from pineugode.evaluation.metrics import best_per_agent, best_per_scene, errors, sample_errors
from pineugode.evaluation.spread import covered, fitted_region, kde_nll
from pineugode.models import Forecast
from pineugode.physics import Law, fit_to_forecasts

MISS_DISTANCE = 2.0  # m
# A crowd's window has many agents, and their pairs make each rollout dear.
_CALIBRATION_WINDOWS = {"crowd": 500, "platoon": 2500}


@torch.no_grad()
def score(
    predict: Callable[[Any], Tensor], windows: Windows, device: str = "cpu"
) -> dict[str, Any]:
    """A single guess's mean errors over the agents that are seen throughout, and their number.

    Platoons also get their collisions, in the forecast and in the recording.
    """
    tally = Tally()
    for chunk in chunks(windows, device=device):
        _add_guess(tally, chunk, chunk.part(predict(chunk.batch)))
    return tally.result()


@torch.no_grad()
def score_best(
    model: Any,
    windows: Windows,
    device: str = "cpu",
    *,
    samples: int = 20,
    joint: bool = False,
    drawn: bool = False,
) -> dict[str, Any]:
    """Only "min_ade" and "min_fde" of `model.predict`, or with `joint` only "jade" and "jfde".

    With `drawn`, a model that clusters is scored by its plain draws, which cost far less.
    """
    tally, is_joint = Tally(), joint or (drawn and model.clusters)
    for chunk in chunks(windows, samples, device):
        paths = _forecast(model, chunk, samples, is_joint).positions
        if joint:
            tally.average(**best_per_scene(paths, chunk.truth, chunk.scene))
        else:
            tally.average(**chunk.with_own_unit(best_per_agent(paths, chunk.truth)))
    return tally.result()


@torch.no_grad()
def score_fully(
    model: Any,
    windows: Windows,
    device: str = "cpu",
    *,
    samples: int = 20,
    miss_distance: float = MISS_DISTANCE,
) -> dict[str, Any]:
    """Every measure. `model(batch)` is the single guess; `model.predict`, if any, gives samples."""
    tally, has_samples = Tally(), hasattr(model, "predict")
    facts: dict[str, Any] = {"samples": 1}
    for chunk in chunks(windows, samples if has_samples else 1, device):
        guess = chunk.part(model(chunk.batch))
        _add_guess(tally, chunk, guess)
        if isinstance(chunk.batch, CrowdBatch):
            tally.average(**_collisions(chunk, guess[None]))
            tally.average(**_collisions(chunk, chunk.truth[None], "recorded_"))

        own = _forecast(model, chunk, samples, False) if has_samples else Forecast(guess[None])
        best = chunk.with_own_unit(best_per_agent(own.positions, chunk.truth))
        tally.average(**best, miss_rate=~(best["min_fde"] <= miss_distance))
        tally.average(sample_ade=sample_errors(own.positions, chunk.truth)[0])
        tally.average(**_collisions(chunk, own.positions, "sample_"))
        facts["samples"] = max(facts["samples"], len(own.positions))

        joint = _forecast(model, chunk, samples, True) if len(own.positions) > 1 else own
        drawn = joint if getattr(model, "clusters", False) else own
        facts |= _add_spread(tally, drawn, chunk.truth)
        tally.average(**best_per_scene(joint.positions, chunk.truth, chunk.scene))
        tally.average(**_collisions(chunk, joint.positions, "joint_"))
    return tally.result() | facts


def _forecast(model: Any, chunk: Chunk, samples: int, joint: bool) -> Forecast:
    return chunk.part_of(model.predict(chunk.batch, samples=samples, joint=joint))


def _add_guess(tally: Tally, chunk: Chunk, guess: Tensor) -> None:
    each = errors(guess, chunk.truth)
    tally.average(**each | chunk.with_own_unit({key: each[key] for key in ("ade", "fde")}))
    tally.count(agents=chunk.scored)
    if isinstance(batch := chunk.batch, PlatoonBatch):
        forecast, recorded = _cars_collided(batch, torch.stack([guess, chunk.truth]))
        now, new = batch.history[:, :, -1], forecast & ~recorded
        tally.average(collisions=forecast, recorded_collisions=recorded)
        tally.count(
            new_collisions=new, new_collisions_from_overlap=new & collided(now[:, 0], now[:, 1:])
        )


def _collisions(chunk: Chunk, paths: Tensor, prefix: str = "") -> dict[str, Tensor]:
    """For each sample and platoon, or each sample and walker that has somebody to run into."""
    if isinstance(chunk.batch, PlatoonBatch):
        return {f"{prefix}collisions": _cars_collided(chunk.batch, paths)}
    in_company = chunk.scene.bincount()[chunk.scene] > 1
    at_steps, between = walkers_collided(paths[:, in_company], chunk.scene[in_company])
    return {f"{prefix}collisions": at_steps, f"{prefix}segment_collisions": between}


def _cars_collided(batch: PlatoonBatch, paths: Tensor) -> Tensor:
    """[samples, platoons], from [samples, followers, horizon, 1]."""
    samples, platoons = len(paths), len(batch.leader)
    followers = paths.reshape(samples * platoons, -1, paths.shape[2])
    return collided(batch.leader.repeat(samples, 1), followers).view(samples, platoons)


def _add_spread(tally: Tally, forecast: Forecast, truth: Tensor) -> dict[str, Any]:
    """Add what the forecast is rich enough for, and return what kind of region was scored."""
    paths, chances, region = forecast.positions, forecast.probabilities, forecast.region
    if len(paths) > truth.shape[-1]:  # Fewer always lie on one line or point.
        nll, collapsed = kde_nll(paths, truth)
        tally.average(kde_nll=nll, kde_collapsed=collapsed)
        if chances is not None:
            tally.average(weighted_kde_nll=kde_nll(paths, truth, chances)[0])
        region = region or fitted_region(paths, chances)
    if region is None:
        return {}
    inside, area = covered(region, truth)
    tally.average(coverage=inside, final_coverage=inside[:, -1], area=area, final_area=area[:, -1])
    return {"region": "own" if forecast.region else "fitted", "nominal_coverage": region.coverage}


def best_calibrated(law: type[Law], dataset: Dataset) -> Law:
    """Calibrate each form of a law on the training split, and choose on the validation split."""
    training, validation = dataset.windows("train"), dataset.windows("validation")
    most, forms = _CALIBRATION_WINDOWS[dataset.kind], law.forms(dataset.timing)
    calibrated = [fit_to_forecasts(form, training, most_windows=most) for form in forms]
    return min(calibrated, key=lambda form: score(form, validation)["mse"])
