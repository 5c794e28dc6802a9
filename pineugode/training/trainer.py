"""Trains a network and its law together, and keeps the state that validates best."""

import copy
import math
from dataclasses import dataclass, field
from functools import partial

import torch
from tqdm.auto import tqdm

from pineugode.data import CrowdWindows, Windows
from pineugode.evaluation import score, score_best
from pineugode.models import Forecaster
from pineugode.training.law_loop import LawLoop
from pineugode.training.settings import Settings
from pineugode.training.stepping import Stepper


@dataclass
class Outcome:
    """`curve` has a point per validation; `best` is the one whose network the model now has."""

    selected_by: str
    curve: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, float] = field(default_factory=dict)
    skipped_steps: int = 0


def fit(
    model: Forecaster,
    training: Windows,
    validation: Windows,
    settings: Settings,
    *,
    loop: LawLoop | None = None,
    progress: bool = True,
    is_trained: bool = False,
) -> Outcome:
    """Train `model` in place. Draws come from torch's global generator.

    With a `loop`, the law's structure is searched at intervals; without, only its constants train.
    A model that `is_trained` keeps its input scales, and its weights unless validation improves.
    """
    stepper = Stepper(model, training, settings, is_trained)
    network = stepper.network
    outcome = Outcome("ade" if isinstance(validation, CrowdWindows) else "mse")
    scored = score
    if outcome.selected_by == "ade" and model.SELECTS_BY_BEST:
        outcome.selected_by, scored = "min_ade", partial(score_best, drawn=True)
    validation = validation.thinned(settings.validation_windows)
    interval = math.ceil(settings.steps / settings.validations)
    searches = loop.steps(settings.steps) if loop else set()
    best_state, sound_law, recent = None, copy.deepcopy(model.law.state_dict()), []
    if is_trained:
        error = scored(model.eval(), validation, settings.device)[outcome.selected_by]
        outcome.best, best_state = {"step": 0, "validation": error}, [p.clone() for p in network]
        model.train()

    with tqdm(desc=model.KIND, total=settings.steps, mininterval=0.5, disable=not progress) as bar:

        def show(stage: str) -> None:
            bar.set_postfix_str(f"searching: {stage}")

        for step in range(1, settings.steps + 1):
            if (parts := stepper.take(step)) is not None:
                recent.append(parts)
            else:
                outcome.skipped_steps += 1
                model.law.load_state_dict(sound_law)
            bar.update()
            if recent and (settings.steps - step) % interval == 0:
                error = scored(model.eval(), validation, settings.device)[outcome.selected_by]
                model.train()
                observation, physics = torch.stack(recent).nanmean(0).nan_to_num().tolist()
                point = {"observation_loss": observation, "physics_loss": physics}
                outcome.curve.append({"step": step, **point, "validation": error})
                if error < outcome.best.get("validation", math.inf):
                    outcome.best, best_state = outcome.curve[-1], [p.clone() for p in network]
                if loop and not loop.is_sound(model.law):
                    model.law.load_state_dict(sound_law)
                sound_law, recent = copy.deepcopy(model.law.state_dict()), []
                bar.set_postfix_str(
                    f"validation {outcome.selected_by.upper()} {error:.3f}", refresh=False
                )
            if loop and step in searches and (law := loop.better_law(model, training, step, show)):
                stepper.replace_law(law)
                sound_law = copy.deepcopy(law.state_dict())

    if best_state is None:
        raise FloatingPointError("training never reached a finite loss; check the data's units")
    for parameter, best in zip(network, best_state, strict=True):
        parameter.data.copy_(best.detach())
    model.eval()
    return outcome
