"""The scores of a job's model, and those of the yardsticks on the same windows."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch

from experiments import us101
from experiments.plan import MOIF, OURS, Job
from experiments.store import Result
from pineugode.data import CrowdWindows, Dataset, Windows, open_dataset
from pineugode.data.tracks import spread
from pineugode.evaluation import Codebook, score, score_best
from pineugode.evaluation.chunks import chunks
from pineugode.evaluation.scoring import best_calibrated
from pineugode.evaluation.spread import kde_nll
from pineugode.models import Forecaster
from pineugode.models.socialmoif import SocialMoif
from pineugode.physics import IDM, ConstantVelocity, SocialForce

# NBA's windows overlap heavily, and Score has 59,264.
NBA_WINDOWS, TRIAL_WINDOWS = 1000, 300
NLL_SAMPLES, NLL_AGENTS = 2000, 300


@lru_cache(maxsize=2)
def dataset(name: str, protocol: str | None) -> Dataset:
    return open_dataset(name, protocol=protocol)


@lru_cache(maxsize=2)
def test_windows(name: str, protocol: str | None) -> Windows:
    windows = dataset(name, protocol).windows("test")
    return windows.thinned(NBA_WINDOWS) if name.startswith("nba") else windows


def name_of_yardsticks(job: Job) -> str:
    return Job("yardsticks", job.dataset, job.protocol).name


def yardsticks(job: Job) -> Result:
    source, windows = dataset(job.dataset, job.protocol), test_windows(job.dataset, job.protocol)
    guessers: dict[str, Any] = {"constant velocity": ConstantVelocity(source.timing)}
    if source.kind == "platoon":
        guessers["calibrated law"] = best_calibrated(IDM, source)
    elif not job.protocol and source.movers.name == "walkers":
        guessers["calibrated law"] = best_calibrated(SocialForce, source)
    result = {name: _guesses(job, guesser, windows, "cpu") for name, guesser in guessers.items()}
    if source.kind == "crowd":
        result["codebook"] = {"scores": score_best(Codebook(source.windows("train")), windows)}
    return result


def scores(job: Job, model: Forecaster, device: str) -> Result:
    """ "scores" has the single guess's, and for a crowd the best of 20's."""
    torch.manual_seed(0)
    if job.is_trial:
        windows = dataset(job.dataset, job.protocol).windows("validation").thinned(TRIAL_WINDOWS)
    else:
        windows = test_windows(job.dataset, job.protocol)
    result = _guesses(job, model, windows, device)
    if not isinstance(windows, CrowdWindows):
        return result
    result["scores"] |= score_best(model, windows, device, drawn=job.is_trial)
    if job.model == MOIF and not (job.is_trial or job.options or job.dataset == "social-force"):
        assert isinstance(model, SocialMoif)
        result["drawn"] = score_best(model, windows, device, drawn=True)
        result["nll"] = mean_nll(model, windows, device)
    if job.model == OURS and job.budgets > 1 and model.timing.observed == 8:
        result["first_8"] = score_best(model, test_windows(job.dataset, "8+8"), device)
    return result


def _guesses(job: Job, guesser: Any, windows: Windows, device: str) -> Result:
    result = {"scores": score(guesser, windows, device)}
    if job.dataset == "ngsim-i80" and not job.is_trial:
        result["us101"] = score(guesser, us101.windows(dataset(job.dataset, None)), device)
    return result


@torch.no_grad()
def mean_nll(model: SocialMoif, windows: CrowdWindows, device: str) -> float:
    """Trajectron++'s KDE-NLL of unclustered draws, over evenly spaced agents."""
    pieces = list(chunks(windows, NLL_SAMPLES // 10, device))
    counts = np.array([len(piece.truth) for piece in pieces])
    chosen, values = spread(counts.sum(), NLL_AGENTS), []
    for piece, first in zip(pieces, counts.cumsum() - counts, strict=True):
        own = torch.from_numpy(
            chosen[(first <= chosen) & (chosen < first + len(piece.truth))] - first
        )
        if len(own):
            view, rows = model.view(piece.batch), piece.scored.nonzero()[own, 0]
            drawn = model.decode(view, model.encode(view)[rows], NLL_SAMPLES)
            changes = drawn.new_zeros(NLL_SAMPLES, len(view), *drawn.shape[2:])
            changes[:, rows] = drawn
            values.append(kde_nll(view.positions(changes)[:, rows], piece.truth[own])[0])
    return torch.cat(values).mean().item()
