"""Refits, prunes and grows candidates on the evidence, best first."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from sympy import Add, Expr
from torch import Tensor

from pineugode.discovery import rules
from pineugode.discovery.candidates import Candidate
from pineugode.discovery.evidence import Evidence, values_at
from pineugode.discovery.moves import Moves
from pineugode.discovery.refitting import refitted

MAX_SIZE = 30
_TRIES = 3  # of one shape, from different constants


class Search:
    def __init__(
        self, evidence: Evidence, box: Tensor, operators: str, physics: list[Candidate]
    ) -> None:
        self.evidence, self._box, self._physics = evidence, box, physics
        self.allows = partial(rules.uses_only, operators)
        self._moves = Moves(evidence, self.allows)
        self._pool: dict[object, Candidate] = {}
        self._tries: Counter[object] = Counter()
        self._expanded: list[Candidate] = []
        self._best: object = None
        self._stood = 0

    @property
    def least_error(self) -> float:
        return min(candidate.error for candidate in self._pool.values()) + 1e-30

    @property
    def is_rough(self) -> bool:
        """Whether even the best law misses a fifth of what happens, as it does for real drivers."""
        return self._unexplained > 0.2**2 * self.evidence.signal

    @property
    def _unexplained(self) -> float:
        return max(0, self.least_error - 1.3 * self.evidence.noise)

    @property
    def price(self) -> float:
        """The fall in error, in m², that one unit of complexity must bring."""
        evidence, unexplained = self.evidence, self._unexplained
        chance = 5 * self.least_error / evidence.independent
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

    def consider(
        self, candidates: Iterable[Candidate], rival: float | None = None
    ) -> list[Candidate]:
        """Refit each, and keep those near `rival`: by default, the best that is no more complex."""
        kept = []
        for candidate in candidates:
            self._tries[candidate.shape] += 1
            if self._tries[candidate.shape] > _TRIES or not self._is_allowed(candidate):
                continue
            peers = [c.error for c in self._pool.values() if c.complexity <= candidate.complexity]
            fitted = refitted(candidate, self.evidence, rival or min(peers, default=math.inf))
            if fitted and self._is_law(fitted):
                kept.append(fitted)
                twin = self._pool.get(fitted.shape, fitted)
                self._pool[fitted.shape] = min(fitted, twin, key=lambda c: c.error)
        return kept

    def build_up(self, start: Candidate, steps: int) -> None:
        """Add, exchange and drop library terms greedily, which finds a law that is a plain sum."""
        present = start
        for _ in range(steps):
            price, moves = self.price, self._moves
            terms = [*moves.extended(present, price), *moves.exchanged(present, price)]
            terms += [present.term - part for part in Add.make_args(present.term)]
            found = self.consider(self._variants(present, terms), present.error)
            best = min([present, *found], key=lambda c: self._promise(c, 0.08))
            if best is present:
                return
            present = best

    def improve(self, expansions: int, progress: Callable[[str], None]) -> None:
        """Stops early once the best candidate has stood for a while."""
        for turn in range(expansions):
            ranked, price = self.ranked(), self.price
            if ranked[0].shape != self._best:
                self._best, self._stood = ranked[0].shape, 0
            self._stood += 1
            # Two turns in three go to smaller laws, which may grow in another direction.
            if thrift := (0, 0.2, 0.45)[turn % 3]:
                ranked.sort(key=partial(self._promise, thrift=thrift))
            chosen = next((c for c in ranked if self._is_new(c, price)), None)
            if chosen is None or self._stood > expansions / 2:
                return
            self._expanded.append(chosen)
            moves = self._moves
            terms = [*moves.simpler(chosen), *moves.extended(chosen, price)]
            terms += [*moves.changed(chosen), *moves.exchanged(chosen, price)]
            self.consider([*self._variants(chosen, terms), *self._on_other_physics(chosen)])
            progress(f"{self._tries.total()} formulas")

    def _on_other_physics(self, candidate: Candidate) -> list[Candidate]:
        """A free form may be known physics and one term in disguise."""
        if candidate.physics:
            return [
                replace(base, term=candidate.term, origin=candidate.origin)
                for base in self._physics
            ]
        summands = Add.make_args(candidate.term)
        bases = [replace(base, origin=candidate.origin) for base in self._physics[:1]]
        return [base.with_term(part) for base in bases for part in summands if part.free_symbols]

    def _variants(self, candidate: Candidate, terms: list[Expr]) -> list[Candidate]:
        return [candidate.with_term(term) for term in terms if _is_real(term)]

    def _promise(self, candidate: Candidate, thrift: float) -> float:
        excess = max(candidate.error - self.evidence.rest, 0) + 1e-7 * self.evidence.signal
        return math.log(excess + 1e-30) + thrift * candidate.complexity

    def _is_new(self, candidate: Candidate, price: float) -> bool:
        """Not if it is an expanded candidate with some idle part added."""
        return not any(
            abs(candidate.error - old.error)
            <= 0.5 * price + 0.01 * (old.error - self.evidence.rest)
            and old.complexity <= candidate.complexity
            and old.physics == candidate.physics
            for old in self._expanded
        )

    def _is_allowed(self, candidate: Candidate) -> bool:
        return _is_real(candidate.term) and self.allows(candidate.term)

    def _is_law(self, fitted: Candidate) -> bool:
        return (
            all(value > 0 for _, value in fitted.named)
            and self._is_allowed(fitted)
            and fitted.size <= MAX_SIZE
            and rules.is_finite_on(self._box, self.evidence.variables, fitted.whole)
        )


def _is_real(term: Expr) -> bool:
    return all(x.is_Symbol or (x.is_Number and x.is_finite and abs(x) < 1e30) for x in term.atoms())
