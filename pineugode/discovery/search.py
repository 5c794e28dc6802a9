"""Refits, prunes and grows candidates on the evidence, best first."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from sympy import Expr
from torch import Tensor

from pineugode.discovery import rules
from pineugode.discovery.candidates import Candidate
from pineugode.discovery.evidence import Evidence, values_at
from pineugode.discovery.moves import Moves
from pineugode.discovery.refitting import refitted

MAX_SIZE = 30


class Search:
    def __init__(self, evidence: Evidence, box: Tensor, operators: str) -> None:
        self.evidence, self._box = evidence, box
        self._allows: Callable[[Expr], bool] = lambda term: rules.uses_only(operators, term)
        self._moves = Moves(evidence, self._allows)
        self._pool: dict[object, Candidate] = {}
        self._tries: Counter[object] = Counter()
        self._expanded: list[Candidate] = []
        self._best: object = None
        self._stood = 0

    @property
    def price(self) -> float:
        """The fall in error, in m², that one unit of complexity must bring."""
        evidence = self.evidence
        error = min(candidate.error for candidate in self._pool.values())
        chance = 5 * error / evidence.independent
        unexplained = max(0, error - 1.3 * evidence.noise)
        # What a nearly exact law leaves over is the work of a simulator's steps or a file's
        # digits. A real term would remove most of it.
        artefact = 0.1 * min(unexplained, 0.05**2 * evidence.signal) + 1e-7 * evidence.signal
        return chance + 0.004 * unexplained + artefact

    def ranked(self) -> list[Candidate]:
        price = self.price
        return sorted(self._pool.values(), key=lambda c: c.error + price * c.complexity)

    def front(self, measure: Callable[[Candidate], float]) -> list[Candidate]:
        """Those that no candidate beats in both error and `measure`."""
        front: list[Candidate] = []
        for candidate in sorted(self._pool.values(), key=lambda c: (measure(c), c.error)):
            if not front or candidate.error < front[-1].error:
                front.append(candidate)
        return front

    def include(self, candidate: Candidate) -> None:
        """With its constants as they are."""
        evidence = self.evidence
        misses = evidence.project(values_at(evidence.points, evidence.variables, *candidate.parts))
        error = evidence.rest + float((misses - evidence.target).square().sum())
        self._pool[candidate.shape] = replace(candidate, error=error)

    def consider(self, candidates: Iterable[Candidate]) -> None:
        variables = self.evidence.variables
        for candidate in candidates:
            self._tries[candidate.shape] += 1
            if self._tries[candidate.shape] > 2 or not self._is_allowed(candidate):
                continue
            fitted = refitted(candidate, self.evidence)
            rival = self._pool.get(fitted.shape)
            if (
                fitted.error < (rival.error if rival else math.inf)
                and self._is_allowed(fitted)
                and rules.is_finite_on(self._box, variables, fitted.whole)
            ):
                self._pool[fitted.shape] = fitted

    def improve(self, expansions: int, progress: Callable[[str], None]) -> None:
        """Stops early once the best candidate has stood for a while."""
        for turn in range(expansions):
            ranked = self.ranked()
            if ranked[0].shape != self._best:
                self._best, self._stood = ranked[0].shape, 0
            self._stood += 1
            # Every other turn goes to a small law, which may grow in another direction.
            if turn % 2:
                ranked = sorted(self.front(lambda c: c.complexity), key=self._promise) + ranked
            chosen = next(filter(self._is_new, ranked), None)
            if chosen is None or self._stood > expansions / 2:
                return
            self._expanded.append(chosen)
            terms = [*self._moves.simpler(chosen), *self._moves.richer(chosen, self.price)]
            terms += self._moves.exchanged(chosen, self.price)
            self.consider(chosen.with_term(term) for term in terms if _is_real(term))
            progress(f"{self._tries.total()} formulas")

    def _promise(self, candidate: Candidate) -> float:
        excess = candidate.error - self.evidence.rest + self.price
        return math.log(excess) + 0.25 * candidate.complexity

    def _is_new(self, candidate: Candidate) -> bool:
        """Not if it is an expanded candidate with some idle part added."""
        return not any(
            abs(candidate.error - old.error) <= 0.5 * self.price
            and old.complexity <= candidate.complexity
            and old.physics == candidate.physics
            for old in self._expanded
        )

    def _is_allowed(self, candidate: Candidate) -> bool:
        is_physical = all(value > 0 for _, value in candidate.named)
        return (
            is_physical
            and _is_real(candidate.term)
            and candidate.size <= MAX_SIZE
            and self._allows(candidate.term)
        )


def _is_real(term: Expr) -> bool:
    return all(x.is_Symbol or (x.is_Number and x.is_finite and abs(x) < 1e30) for x in term.atoms())
