"""The searches for a law's structure that interrupt training."""

import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

from tqdm.auto import tqdm

from pineugode.data import Dataset, Windows
from pineugode.discovery import Finder, SearchOptions, report, rules
from pineugode.discovery.engines import Engine, SearchFailed, open_engine
from pineugode.discovery.readout import read_out
from pineugode.discovery.selection import Finalist
from pineugode.models import Forecaster
from pineugode.physics import Law


class LawLoop:
    """The engine warms up from construction on, and ends with the `with` block.

    Attributes:
        events: What each search found, and whether the model took it.
        notes: What went wrong, in sentences. Each is also printed on standard error.
    """

    def __init__(self, dataset: Dataset, options: SearchOptions, seed: int) -> None:
        self.options, self._dataset, self._seed = options, dataset, seed
        self.events: list[dict[str, Any]] = []
        self.notes: list[str] = []
        self._kept: Finalist | None = None
        self.engine: Engine | None = None
        try:
            self.engine = open_engine(options.engine) if options.searches else None
        except ValueError as error:
            if options.engine:
                raise
            self._say(f"Searching without an engine: {error}.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.engine:
            self.engine.close()

    @cached_property
    def finder(self) -> Finder:
        return Finder(self._dataset, self.options)

    def steps(self, total: int) -> set[int]:
        """Evenly spread, with training before the first and after the last."""
        count = self.options.searches
        return {max(1, total * k // (count + 1)) for k in range(1, count + 1)}

    def better_law(
        self, model: Forecaster, windows: Windows, step: int, progress: Callable[[str], None]
    ) -> Law | None:
        """A law of another structure whose validation rollouts beat the present one's, if any."""
        seed, device = self._seed + 1000 * len(self.events), str(model.law.unbounded.device)
        try:
            finder = self.finder
            points, values = read_out(model.unguarded, windows, device, seed)
            finder.search(self.engine, points, values, seed, progress)
        except (SearchFailed, ValueError) as error:
            self.events.append({"step": step, "kept": False, "failure": str(error)})
            self._say(f"The search at step {step} failed, so the last law stays: {error}")
            return None
        found, present = finder.choice, finder.validated(self._kept or finder.textbook)
        is_better = found.candidate.shape != present.candidate.shape and (
            found.validation.error < present.validation.error
        )
        self._kept = found if is_better else present
        entry = report.entry_of(finder, found)
        self.events.append(
            {
                "step": step,
                "kept": is_better,
                **{key: entry[key] for key in ("formula", "origin", "validation_mse")},
                "previous_validation_mse": present.validation.error,
            }
        )
        return report.forecaster_of(finder, model.timing).to(device) if is_better else None

    def is_sound(self, law: Law) -> bool:
        """Whether gradient steps have left a found law finite on the wider box."""
        if not self._kept:
            return True
        judge = self.finder.judge
        return rules.is_finite_on(
            judge.box, judge.training.VARIABLES, law.as_formula().expression()
        )

    def record(self) -> dict[str, Any]:
        return {
            "engine": self.engine and self.engine.name,
            "searches": self.events,
            "found_law": report.report_of(self.finder) if self._kept else None,
        }

    def _say(self, sentence: str) -> None:
        self.notes.append(sentence)
        tqdm.write(sentence, sys.stderr)
