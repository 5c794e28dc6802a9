"""The searches of one training run, and the law that they keep."""

import math
from collections.abc import Callable

from torch import Tensor

from pineugode.calibration.cars import CarStretches
from pineugode.calibration.stretches import Fit
from pineugode.calibration.textbook import bounds_of, stretches_of, textbook_fit
from pineugode.data import Dataset
from pineugode.discovery import library, rules
from pineugode.discovery.engines import Engine
from pineugode.discovery.evidence import evidence_of
from pineugode.discovery.options import SearchOptions
from pineugode.discovery.proposals import proposals
from pineugode.discovery.search import Search
from pineugode.discovery.selection import Finalist, Judge, chosen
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
        self.visited = training.visited()
        if len(self.visited) < 20:
            raise ValueError("too few agents come near each other to find a law")
        self.judge = Judge(training, validation, rules.wider_box(training.VARIABLES, self.visited))
        self.fit: Fit = textbook_fit(training)
        self._physics = [
            candidate.with_constants(dict(candidate.named) | self.fit.constants, 0)
            for candidate in library.textbook_physics(training.VARIABLES)
        ]
        self.textbook = self.choice = self.judge.finalist(self._physics[0], self.fit.constants)
        self.finalists = [self.textbook]
        self._pliable: Fit | None = None
        self._is_settled = False

    def search(
        self,
        engine: Engine | None,
        points: Tensor,
        target: Tensor,
        seed: int,
        progress: Callable[[str], None],
    ) -> None:
        """Search once, with the engine's formulas for a network's `target` at `points`.

        If the engine raises SearchFailed, nothing has changed.
        """
        options, variables = self.options, self.judge.training.VARIABLES
        network = (variables, points, target, self._physics[0])
        found = proposals(engine, *network, options, seed, progress) if engine else []
        search = self._current_search()
        search.consider(found)
        search.improve(max(1, round(_EXPANSIONS[len(variables)] * options.effort)), progress)
        progress("validating")
        self.finalists = self.judge.finalists(search, self.choice)
        best = chosen(self.finalists, search.price / search.least_error, self.textbook.collisions)
        self._is_settled = best.candidate.shape == self.choice.candidate.shape
        self._adopt(best)

    def validated(self, finalist: Finalist) -> Finalist:
        """An earlier finalist, under the present stepping."""
        return self.judge.finalist(finalist.candidate, finalist.validation.constants, finalist)

    def _current_search(self) -> Search:
        """The evidence is built again whenever the law that it is exact for has changed."""
        if self._search and self._is_settled:
            return self._search
        judge, old, form = self.judge, self._search, self.options.form
        evidence = evidence_of(judge.training, self._reference())
        search = Search(
            evidence, judge.box, self.options.operators, self._physics * (form != "free")
        )
        starts = []
        if form != "free":
            search.include(self._physics[0])
            starts += search.consider(self._physics, math.inf)[:1]
        if form != "term":
            forms = search.consider(library.textbook_forms(evidence.variables), math.inf)
            starts += sorted(forms, key=lambda c: c.error)[
                : math.ceil(_STARTS * self.options.effort)
            ]
        for start in [] if old else starts:
            search.build_up(start, _BUILDING_STEPS)
        if old:
            search.consider([*old.ranked()[:_CARRIED], *old.front(lambda c: c.complexity)])
        self._search = search
        return search

    def _reference(self) -> Fit:
        """Crowds scatter chaotically, so their evidence holds only close to the true law."""
        training = self.judge.training
        if not self._search and not isinstance(training, CarStretches):
            template, neutral = library.pliable_push()
            start, bounds = self.fit.constants | neutral, bounds_of(SocialForce)
            self._pliable = training.fit(
                template, start, bounds=bounds, after=self.fit, iterations=6
            )
        return min(self._pliable or self.fit, self.fit, key=lambda fit: fit.error)

    def _adopt(self, best: Finalist) -> None:
        judge, candidate = self.judge, best.candidate
        self.fit = judge.fitted(candidate, best.validation.constants, self._reference())
        if isinstance(judge.training, CarStretches) and isinstance(judge.validation, CarStretches):
            stepped = judge.training.as_stepped_for(self.fit)
            if stepped.stepping != judge.training.stepping:
                judge.training, judge.validation = (
                    stepped,
                    judge.validation.stepped(stepped.stepping),
                )
                self.fit, self._is_settled = (
                    judge.fitted(candidate, self.fit.constants, None),
                    False,
                )
                self.textbook = judge.finalist(self._physics[0], textbook_fit(stepped).constants)
        self.choice = judge.finalist(candidate, self.fit.constants, best)
        self.finalists = [self.choice if other is best else other for other in self.finalists]
