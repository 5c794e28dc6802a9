"""The searches for a law's structure that interrupt training."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

from tqdm.auto import tqdm

from pineugode.data import Dataset, Windows
from pineugode.discovery import Finder, SearchOptions, report, rules
from pineugode.discovery.engines import Engine, SearchFailed, open_engine
from pineugode.discovery.proposals import Fronts
from pineugode.discovery.readout import read_out
from pineugode.discovery.selection import Finalist
from pineugode.models import Forecaster
from pineugode.physics import Law
from pineugode.training.checkpoints import State
from pineugode.training.law_states import state_of


class LawLoop:
    """The engine warms up from `start` on, and ends with the `with` block.

    A finder is too intricate to store. After `restore`, the next search first repeats the earlier
    ones, from the formulas that the engine gave them.

    Attributes:
        events: What each search found, and whether the model took it.
        notes: What went wrong, in sentences. Each is also printed on standard error.
        found: The "report" on the last search's choice, and the state of that "law".
    """

    def __init__(self, dataset: Dataset, options: SearchOptions, seed: int) -> None:
        self.options, self._dataset, self._seed = options, dataset, seed
        self.events: list[dict[str, Any]] = []
        self.notes: list[str] = []
        self.found: State | None = None
        self._engine: Engine | None = None
        self._kept: Finalist | None = None
        self._fronts: list[Fronts] = []
        self._searched = 0  # how many of those the finder has had

    def start(self) -> str | None:
        """Open the engine, and return its name."""
        try:
            self._engine = open_engine(self.options.engine) if self.options.searches else None
        except ValueError as error:
            if self.options.engine:
                raise
            self._say(f"Searching without an engine: {error}.")
        return self._engine_name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._engine:
            self._engine.close()

    @cached_property
    def finder(self) -> Finder:
        return Finder(self._dataset, self.options)

    def steps(self, total: int) -> list[int]:
        """Evenly spread, with training before the first and after the last."""
        count = self.options.searches
        return sorted({max(1, total * k // (count + 1)) for k in range(1, count + 1)})

    def better_law(
        self, model: Forecaster, windows: Windows, step: int, progress: Callable[[str], None]
    ) -> State | None:
        """A law of another structure whose validation rollouts beat the present one's, if any."""
        seed, device = self._seed + 1000 * len(self.events), str(model.law.unbounded.device)
        try:
            finder, engine = self.finder, self._engine
            points, values = read_out(model.unguarded, windows, device, seed)
            while self._searched < len(self._fronts):
                with suppress(ValueError):  # which has been reported
                    self._search(lambda stage: progress(f"repeating an earlier search: {stage}"))
            fronts = finder.fronts(engine, points, values, seed, progress) if engine else {}
            self._fronts.append(fronts)
            present, is_better = self._search(progress)
        except (SearchFailed, ValueError) as error:
            self.events.append({"step": step, "kept": False, "failure": str(error)})
            self._say(f"The search at step {step} failed, so the last law stays: {error}")
            return None
        law, found = state_of(report.forecaster_of(finder, model.timing)), report.report_of(finder)
        self.found = {"report": found, "law": law}
        self.events.append(
            {
                "step": step,
                "kept": is_better,
                **{key: found[key] for key in ("formula", "origin", "validation_mse")},
                "previous_validation_mse": present.validation.error,
            }
        )
        return law if is_better else None

    def is_sound(self, law: Law) -> bool:
        """Whether gradient steps have left a found law finite on the wider box."""
        if not self.found:
            return True
        judge = self.finder.judge
        return rules.is_finite_on(
            judge.box, judge.training.VARIABLES, law.as_formula().expression()
        )

    def state(self) -> State:
        return {
            "events": self.events,
            "notes": self.notes,
            "found": self.found,
            "fronts": self._fronts,
        }

    def restore(self, state: State) -> None:
        self.events, self.notes = state["events"], state["notes"]
        self.found, self._fronts = state["found"], state["fronts"]

    def record(self) -> dict[str, Any]:
        return {
            "engine": self._engine_name,
            "searches": self.events,
            "found_law": self.found and self.found["report"],
        }

    @property
    def _engine_name(self) -> str | None:
        return self._engine.name if self._engine else None

    def _search(self, progress: Callable[[str], None]) -> tuple[Finalist, bool]:
        """With the next fronts. Returns the law from before, and whether the choice beats it."""
        finder, fronts = self.finder, self._fronts[self._searched]
        self._searched += 1
        finder.search(fronts, str(self._engine_name), progress)
        found, present = finder.choice, finder.validated(self._kept or finder.textbook)
        is_better = found.candidate.shape != present.candidate.shape and (
            found.validation.error < present.validation.error
        )
        self._kept = found if is_better else present
        return present, is_better

    def _say(self, sentence: str) -> None:
        self.notes.append(sentence)
        tqdm.write(sentence, sys.stderr)
