"""Trains a network and its law together, and keeps the state that validates best."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import torch
from tqdm.auto import tqdm

from pineugode.data import CrowdWindows, Windows
from pineugode.evaluation import score, score_best
from pineugode.models import Forecaster
from pineugode.training.checkpoints import State
from pineugode.training.interrupts import Interrupted
from pineugode.training.keeper import Keeper
from pineugode.training.law_loop import LawLoop
from pineugode.training.law_states import law_from, state_of
from pineugode.training.settings import Settings
from pineugode.training.stepping import Stepper


@dataclass
class Outcome:
    """`curve` has a point per validation; `best` is the one whose network the model now has.

    A point's "validation" is None where that score was not finite.
    """

    selected_by: str
    curve: list[dict[str, Any]] = field(default_factory=list)
    best: dict[str, float] = field(default_factory=dict)
    skipped_steps: int = 0
    resumed_at: list[int] = field(default_factory=list)
    seconds: float = 0.0

    def notes(self) -> list[str]:
        lost = sum(point["validation"] is None for point in self.curve)
        sentences = {
            f"Skipped {self.skipped_steps} of the steps, whose loss or gradient was not finite. "
            "If that is many, lower the learning_rate, and check the data.": self.skipped_steps,
            f"Passed over {lost} of the validations, whose score was not finite.": lost,
        }
        return [sentence for sentence, count in sentences.items() if count]


def fit(
    model: Forecaster,
    training: Windows,
    validation: Windows,
    settings: Settings,
    *,
    loop: LawLoop | None = None,
    keeper: Keeper | None = None,
    progress: bool = True,
    is_trained: bool = False,
) -> Outcome:
    """Train `model` in place. Draws come from torch's global generator.

    With a `loop`, the law's structure is searched at intervals; without, only its constants train.
    A model that `is_trained` keeps its input scales, and its weights unless validation improves.
    """
    keeper = keeper or Keeper()
    stepper = Stepper(model, training, settings, is_trained, keeper.ranks)
    trainer = _Trainer(stepper, training, validation, loop, keeper)
    if keeper.earlier:
        trainer.resume(keeper.earlier)
    elif is_trained:
        trainer.validate_start()
    trainer.run(progress and keeper.ranks.is_writer)
    return trainer.ended()


class _Trainer:
    """Between two steps, `_state` is all that the rest of the run depends on."""

    def __init__(
        self,
        stepper: Stepper,
        training: Windows,
        validation: Windows,
        loop: LawLoop | None,
        keeper: Keeper,
    ) -> None:
        self._stepper, self._training, self._loop, self._keeper = stepper, training, loop, keeper
        self._model, self._settings = stepper.model, stepper.settings
        self._validation = validation.thinned(self._settings.validation_windows)
        self._scored: Callable[..., dict[str, Any]] = score
        measure = "ade" if isinstance(validation, CrowdWindows) else "mse"
        if measure == "ade" and self._model.SELECTS_BY_BEST:
            measure, self._scored = "min_ade", partial(score_best, drawn=True)

        self._outcome, self._step, self._started = Outcome(measure), 0, time.perf_counter()
        self._searches = loop.steps(self._settings.steps) if loop else []  # those still to come
        self._best: list[torch.Tensor] = []
        self._losses: list[list[float]] = []  # since the last validation
        self._sound_law = state_of(self._model.law)

    def resume(self, state: State) -> None:
        self._stepper.restore(state["stepper"])
        self._outcome, self._step = Outcome(**state["outcome"]), state["step"]
        self._searches, self._best = state["searches"], state["best"]
        self._losses, self._sound_law = state["losses"], state["sound_law"]
        if self._loop:
            self._loop.restore(state["loop"])
        self._started -= self._outcome.seconds
        self._outcome.resumed_at.append(self._step)
        self._keeper.say(f"Going on from step {self._step} of {self._settings.steps}.")

    def validate_start(self) -> None:
        self._consider({"step": 0, "validation": self._keeper.ranks.by_writer(self._error)})

    def run(self, progress: bool) -> None:
        steps, keeper = self._settings.steps, self._keeper
        interval = math.ceil(steps / self._settings.validations)
        shown: dict[str, Any] = {"mininterval": 0.5, "disable": not progress}
        with tqdm(desc=self._model.KIND, total=steps, initial=self._step, **shown) as bar:
            while self._searches or self._step < steps:
                if self._step in self._searches:
                    keeper.keep(self._state)
                    self._search(lambda stage: bar.set_postfix_str(f"searching: {stage}"))
                    keeper.keep(self._state)
                else:
                    self._take_step()
                    bar.update()
                    if self._losses and (steps - self._step) % interval == 0:
                        bar.set_postfix_str(self._validate(), refresh=False)
                number = keeper.interrupts.agreed()
                keeper.keep(self._state, only_if_due=not number)
                if number:
                    # Otherwise torchrun could end the writer as soon as another has stopped.
                    keeper.ranks.by_writer(lambda: None)
                    raise Interrupted(number)
        keeper.keep(self._state)

    def ended(self) -> Outcome:
        if not self._best:
            self._keeper.give_up()
            what = "validation score" if self._outcome.curve else "loss"
            raise FloatingPointError(
                f"training never reached a finite {what}, so nothing was saved; check the data's "
                "units, or lower the learning_rate"
            )
        for parameter, best in zip(self._stepper.network, self._best, strict=True):
            parameter.data.copy_(best)
        self._model.eval()
        return self._timed()

    def _state(self) -> State:
        return {
            "step": self._step,
            "stepper": self._stepper.state(),
            "outcome": asdict(self._timed()),
            "searches": self._searches,
            "best": self._best,
            "losses": self._losses,
            "sound_law": self._sound_law,
            "loop": self._loop and self._loop.state(),
        }

    def _timed(self) -> Outcome:
        self._outcome.seconds = round(time.perf_counter() - self._started, 1)
        return self._outcome

    def _take_step(self) -> None:
        self._step += 1
        if (parts := self._stepper.take(self._step)) is not None:
            self._losses.append(parts.tolist())
            named = zip(("loss/observation", "loss/physics"), self._losses[-1], strict=True)
            self._keeper.log(self._step, lambda: {k: x for k, x in named if not math.isnan(x)})
            return
        if not self._outcome.skipped_steps:
            self._keeper.say(
                f"The loss or gradient of step {self._step} is not finite. Such steps are skipped."
            )
        self._outcome.skipped_steps += 1
        self._model.law.load_state_dict(self._sound_law["weights"])
        self._keeper.log(self._step, lambda: {"skipped_steps": self._outcome.skipped_steps})

    def _validate(self) -> str:
        law, measure = self._model.law, self._outcome.selected_by
        error, is_sound = self._keeper.ranks.by_writer(lambda: (self._error(), self._is_sound()))
        observation, physics = torch.tensor(self._losses).nanmean(0).nan_to_num().tolist()
        point = {"observation_loss": observation, "physics_loss": physics, "validation": error}
        self._outcome.curve.append({"step": self._step, **point})
        self._consider(self._outcome.curve[-1])
        if not is_sound:
            law.load_state_dict(self._sound_law["weights"])
        self._sound_law, self._losses = state_of(law), []
        shown = math.nan if error is None else error
        self._keeper.log(self._step, lambda: {f"validation/{measure}": shown, **self._constants()})
        return f"validation {measure.upper()} {shown:.3f}"

    def _error(self) -> float | None:
        """None also if a weight is not finite: one that only sampling uses leaves the score be."""
        scores = self._scored(self._model.eval(), self._validation, self._settings.device)
        self._model.train()
        error = scores[self._outcome.selected_by]
        weights = [*self._stepper.network, *self._model.buffers()]
        return error if math.isfinite(error) and all(x.isfinite().all() for x in weights) else None

    def _is_sound(self) -> bool:
        law = self._model.law
        is_finite = all(parameter.isfinite().all() for parameter in law.parameters())
        return is_finite and (not self._loop or self._loop.is_sound(law))

    def _consider(self, point: dict[str, Any]) -> None:
        error = point["validation"]
        if error is not None and error < self._outcome.best.get("validation", math.inf):
            self._outcome.best = point
            self._best = [weight.detach().clone() for weight in self._stepper.network]

    def _constants(self) -> dict[str, float]:
        constants = self._model.law.constants() if self._model.has_law else {}
        return {f"law/{name}": value for name, value in constants.items()}

    def _search(self, progress: Callable[[str], None]) -> None:
        def better_law() -> State | None:
            assert self._loop
            with self._keeper.interrupts.prompt():
                return self._loop.better_law(self._model, self._training, self._step, progress)

        if found := self._keeper.ranks.by_writer(better_law):
            self._stepper.replace_law(law_from(found, self._model))
            self._sound_law = found
            self._keeper.log(self._step, lambda: {"law": f"`{self._model.law.equation()}`"})
        self._searches.remove(self._step)
