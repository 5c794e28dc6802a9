"""The searches of one training run, and the law that they keep."""

from collections.abc import Callable

from torch import Tensor

from pineugode.calibration.cars import CarStretches
from pineugode.calibration.stretches import Fit
from pineugode.calibration.textbook import stretches_of, textbook_fit
from pineugode.data import Dataset
from pineugode.discovery import library, rules
from pineugode.discovery.candidates import Candidate
from pineugode.discovery.engines import Engine
from pineugode.discovery.evidence import evidence_of
from pineugode.discovery.options import SearchOptions
from pineugode.discovery.proposals import proposals
from pineugode.discovery.search import Search
from pineugode.discovery.selection import Finalist, Judge, chosen

_EXPANSIONS = 24
_CARRIED = 12


class Finder:
    """Starts from the textbook law, fitted to the training split. Test data is never read.

    Attributes:
        textbook: That law.
        choice: The best law so far, and `fit` its training rollouts.
        finalists: Those of the last search.
    """

    def __init__(self, dataset: Dataset, options: SearchOptions) -> None:
        self.options, self._search = options, None
        training = stretches_of(dataset, dataset.recordings("train"), options.effort)
        validation = stretches_of(dataset, dataset.recordings("validation"), options.effort / 3)
        self.visited = training.visited()
        if len(self.visited) < 20:
            raise ValueError("too few agents come near each other to find a law")
        self.judge = Judge(training, validation, rules.wider_box(training.VARIABLES, self.visited))
        self.fit: Fit = textbook_fit(training)
        self._physics = [
            candidate.with_constants(self.fit.constants, 0)
            for candidate in library.textbook_physics(training.VARIABLES)
        ]
        self.textbook = self.choice = self.judge.finalist(self._physics[0], self.fit.constants)
        self.finalists = [self.textbook]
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
        found: list[Candidate] = []
        if engine:
            show = lambda share: progress(f"{engine.name} {share:.0%}")
            found = proposals(
                engine, variables, points, target, self._physics[0], options, seed, show
            )
        search = self._current_search()
        search.consider(found)
        search.improve(max(1, round(_EXPANSIONS * options.effort)), progress)
        progress("validating")
        self.finalists = self.judge.finalists(search, self.choice)
        best = chosen(self.finalists, search.price, self.textbook.collisions)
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
        search = Search(evidence_of(judge.training, self.fit), judge.box, self.options.operators)
        if form != "free":
            search.include(self._physics[0])
            search.consider(self._physics)
        if form != "term":
            search.consider(library.textbook_forms(judge.training.VARIABLES))
        if old:
            search.consider([*old.ranked()[:_CARRIED], *old.front(lambda c: c.complexity)])
        self._search = search
        return search

    def _adopt(self, best: Finalist) -> None:
        judge, candidate = self.judge, best.candidate
        self.fit = judge.fitted(candidate, best.validation.constants, self.fit)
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
