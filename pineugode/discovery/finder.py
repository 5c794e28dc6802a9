"""The searches of one training run, and the law that they keep."""

import math
from collections.abc import Callable

from torch import Tensor

from pineugode.calibration.stretches import Fit
from pineugode.calibration.textbook import bounds_of, stretches_of, textbook_fit
from pineugode.data import Dataset
from pineugode.discovery import library
from pineugode.discovery.engines import Engine
from pineugode.discovery.evidence import evidence_of
from pineugode.discovery.options import SearchOptions
from pineugode.discovery.proposals import Fronts, fronts_of, proposals
from pineugode.discovery.search import Search
from pineugode.discovery.selection import Finalist, Judge, chosen, safest
from pineugode.physics import SocialForce

# By the number of variables.
_EXPANSIONS = {2: 12, 3: 28}
_CARRIED = 12
_STARTS, _BUILDING_STEPS = 6, 4


class Finder:
    """Starts from the textbook law, fitted to the training split. Test data is never read.

    Attributes:
        textbook: That law.
        choice: The best law so far, and `fit` its training rollouts.
        finalists: Those of the last search.
    """

    def __init__(self, dataset: Dataset, options: SearchOptions) -> None:
        self.options = options
        self._search: Search | None = None
        training = stretches_of(dataset, dataset.recordings("train"), options.effort)
        validation = stretches_of(dataset, dataset.recordings("validation"), options.effort / 3)
        self.judge = Judge(training, validation)
        self.fit: Fit = textbook_fit(training)
        self._physics = [
            candidate.with_constants(dict(candidate.named) | self.fit.constants, 0)
            for candidate in library.textbook_physics(training.VARIABLES)
        ]
        self.textbook = self.choice = self.judge.finalist(self._physics[0], *self.fit[1:3])
        self.finalists = [self.textbook]
        self._pliable: Fit | None = None
        self._is_settled = False

    def fronts(
        self,
        engine: Engine,
        points: Tensor,
        target: Tensor,
        seed: int,
        progress: Callable[[str], None],
    ) -> Fronts:
        """The engine's formulas for a network's `target` at `points`. Nothing changes."""
        network = (self.judge.training.VARIABLES, points, target, self._physics[0])
        return fronts_of(engine, *network, self.options, seed, progress)

    def search(self, fronts: Fronts, origin: str, progress: Callable[[str], None]) -> None:
        """Search once. Nothing here is random, so the same fronts lead to the same state."""
        options, variables = self.options, self.judge.training.VARIABLES
        found = proposals(fronts, origin, variables, self._physics[0])
        search = self._current_search()
        search.consider(found)
        search.improve(max(1, round(_EXPANSIONS[len(variables)] * options.effort)), progress)
        progress("validating")
        self.finalists = self.judge.finalists(search, self.choice)
        eligible = self.finalists
        if self.judge.is_of_cars and search.is_rough:
            self.finalists += [self.textbook] * (options.form != "free")
            eligible = safest(self.finalists, self.textbook)
        best = chosen(eligible, search.price / search.least_error)
        self._is_settled = best.candidate.shape == self.choice.candidate.shape
        self._adopt(best)

    def validated(self, finalist: Finalist) -> Finalist:
        """An earlier finalist, under the present stepping."""
        candidate, constants = finalist.candidate, finalist.validation.constants
        return self.judge.finalist(candidate, constants, candidate.error, finalist)

    def _current_search(self) -> Search:
        """The evidence is built again whenever the law that it is exact for has changed."""
        if self._search and self._is_settled:
            return self._search
        judge, old, form = self.judge, self._search, self.options.form
        evidence = evidence_of(judge.training, self._reference())
        physics = self._physics if form != "free" else []
        search = Search(evidence, judge.box, self.options.operators, physics)
        starts = []
        if physics:
            search.include(physics[0])
            starts += search.consider(physics, math.inf)[:1]
        if form != "term":
            forms = search.consider(library.textbook_forms(evidence.variables), math.inf)
            count = math.ceil(_STARTS * self.options.effort)
            starts += sorted(forms, key=lambda candidate: candidate.error)[:count]
        for start in [] if old else starts:
            search.build_up(start, _BUILDING_STEPS)
        if old:
            search.consider([*old.ranked()[:_CARRIED], *old.front(lambda c: c.complexity)])
        self._search = search
        return search

    def _reference(self) -> Fit:
        """Crowds scatter chaotically, so their evidence holds only close to the true law."""
        training = self.judge.training
        if not self._search and not self.judge.is_of_cars:
            template, neutral = library.pliable_push()
            start, bounds = self.fit.constants | neutral, bounds_of(SocialForce)
            self._pliable = training.fit(
                template, start, bounds=bounds, after=self.fit, iterations=6
            )
        return min(self._pliable or self.fit, self.fit, key=lambda fit: fit.error)

    def _adopt(self, best: Finalist) -> None:
        judge, candidate = self.judge, best.candidate
        self.fit = judge.fitted(candidate, best.validation.constants, self._reference())
        if judge.restep(self.fit):
            self._is_settled = False
            self.fit = judge.fitted(candidate, self.fit.constants)
            self.textbook = judge.finalist(self._physics[0], *textbook_fit(judge.training)[1:3])
        self.choice = judge.finalist(candidate, *self.fit[1:3], best)
        self.finalists = [self.choice if other is best else other for other in self.finalists]
