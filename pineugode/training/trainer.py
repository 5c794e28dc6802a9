"""Trains a network and its law together, and keeps the state that validates best."""

import copy
import math
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_
from tqdm.auto import tqdm

from pineugode.data import Batch, CrowdWindows, Windows
from pineugode.evaluation import score
from pineugode.models import Forecaster
from pineugode.physics.fitting import forecast_loss
from pineugode.training.law_loop import LawLoop
from pineugode.training.optimisers import law_optimiser, network_optimisers, take_step
from pineugode.training.sampling import augmented, collocation_near, to_draw_from
from pineugode.training.settings import Settings

VALIDATIONS = 20
# As shares of the run. Until the first, the law only listens: it knows no more than the network.
PHYSICS_STARTS, PHYSICS_IS_FULL = 0.2, 0.5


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
) -> Outcome:
    """Train `model` in place. Draws come from torch's global generator.

    With a `loop`, the law's structure is searched at intervals; without, only its constants train.
    """
    model.to(settings.device).train()
    pool = to_draw_from(training)
    model.adapt(_draw(pool, 1024, settings)[0])
    network = [p for name, p in model.named_parameters() if not name.startswith("law.")]
    optimisers = [law_optimiser(model.law), *network_optimisers(model, settings)]
    outcome = Outcome("ade" if isinstance(validation, CrowdWindows) else "mse")
    searches = loop.steps(settings.steps) if loop else set()
    best_state, sound_law, recent = None, copy.deepcopy(model.law.state_dict()), []

    with tqdm(desc=model.KIND, total=settings.steps, mininterval=0.5, disable=not progress) as bar:

        def show(stage: str) -> None:
            bar.set_postfix_str(f"searching: {stage}")

        for step in range(1, settings.steps + 1):
            model.zero_grad()
            loss, parts = _loss(model, pool, settings, step)
            loss.backward()
            norm = clip_grad_norm_(network, 1.0) + clip_grad_norm_(model.law.parameters(), 1.0)
            if norm.isfinite():
                take_step(optimisers, step - 1, settings.steps)
                recent.append(parts)
            else:
                outcome.skipped_steps += 1
                model.law.load_state_dict(sound_law)
            bar.update()
            if recent and (settings.steps - step) % math.ceil(settings.steps / VALIDATIONS) == 0:
                error = score(model, validation, settings.device)[outcome.selected_by]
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
                model.law, optimisers[0] = law, law_optimiser(law)
                sound_law = copy.deepcopy(law.state_dict())

    if best_state is None:
        raise FloatingPointError("training never reached a finite loss; check the data's units")
    for parameter, best in zip(network, best_state, strict=True):
        parameter.data.copy_(best.detach())
    model.eval()
    return outcome


def _draw(windows: Windows, count: int, settings: Settings) -> tuple[Batch, Tensor]:
    return windows.batch(torch.randint(len(windows), (count,)).numpy(), settings.device)


def _loss(
    model: Forecaster, training: Windows, settings: Settings, step: int
) -> tuple[Tensor, Tensor]:
    """What to differentiate, and the values of the observation loss and the physics loss."""
    batch, truth = _draw(training, settings.batch, settings)
    labelled = augmented(batch, truth, model.timing) if settings.augment else (batch, truth)
    done = step / settings.steps
    observation = model.loss(*labelled, done)
    loss = settings.alpha * observation
    if not model.config.physics or (settings.steps - step) % settings.physics_every:
        return loss, torch.stack([observation, torch.nan * observation]).detach()
    if settings.gamma:
        loss = loss + settings.gamma * forecast_loss(model.law(batch), truth)

    unlabelled = collocation_near(_draw(training, settings.collocation, settings)[0], model.timing)
    ramp = min(max((done - PHYSICS_STARTS) / (PHYSICS_IS_FULL - PHYSICS_STARTS), 0), 1)
    beta = ramp * settings.beta * settings.physics_every
    with torch.set_grad_enabled(beta > 0):
        by_network = model(unlabelled)
    # Only the network's side is weighted, so the law keeps learning while beta is small or zero.
    by_network = by_network.detach() + beta * (by_network - by_network.detach())
    physics = forecast_loss(by_network, model.law(unlabelled))
    return loss + physics, torch.stack([observation, physics]).detach()
