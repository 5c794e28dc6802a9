"""Real rollouts of the best candidates, and the choice among them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sympy import Expr

from pineugode.calibration.cars import CarStretches
from pineugode.calibration.stretches import Constants, Fit, Stretches
from pineugode.calibration.textbook import bounds_of, textbook_law
from pineugode.data.tracks import spread
from pineugode.discovery import rules, safety
from pineugode.discovery.candidates import Candidate
from pineugode.discovery.evidence import values_at
from pineugode.discovery.search import Search
from pineugode.formulas import Formula
from pineugode.formulas.expressions import as_text, together
from pineugode.physics.traffic import assess

_FRONT, _BEST, _SIMPLER = 10, 4, 5
# A law that is only roughly right must at least be easy to read: IDM's size and a half.
_LARGEST_ROUGH_LAW = 18
_NEARLY = 1.1


@dataclass(frozen=True)
class Finalist:
    """The candidate's error is that of training rollouts. `validation` holds all its constants."""

    candidate: Candidate
    validation: Fit
    crashes: int = 0
    assessment: dict[str, Any] | None = None


class Judge:
    def __init__(self, training: Stretches, validation: Stretches) -> None:
        self.training, self.validation, self.visited = training, validation, training.visited()
        if len(self.visited) < 20:
            raise ValueError("too few agents come near each other to find a law")
        self.box = rules.wider_box(training.VARIABLES, self.visited)
        self.is_of_cars = isinstance(training, CarStretches)

    def fitted(self, candidate: Candidate, start: Constants, after: Fit | None = None) -> Fit:
        """To the training rollouts, unless that would put a pole into the box."""
        template, bounds = candidate.parts[0], bounds_of(textbook_law(self.training))
        fit = self.training.fit(template, start, bounds=bounds, after=after, iterations=8)
        law = candidate.with_constants(fit.constants, 0).whole
        if rules.is_finite_on(self.box, self.training.VARIABLES, law):
            return fit
        return self.training.fit(template, start, after=after, frozen=True, iterations=3)

    def restep(self, fit: Fit) -> bool:
        """Take the stepping that suits a car law, and say whether that is a change."""
        if isinstance(self.training, CarStretches) and isinstance(self.validation, CarStretches):
            before, self.training = self.training.stepping, self.training.as_stepped_for(fit)
            self.validation = self.validation.stepped(self.training.stepping)
            return self.training.stepping != before
        return False

    def finalist(
        self, candidate: Candidate, constants: Constants, error: float, like: Finalist | None = None
    ) -> Finalist:
        """`error` is that on the training data. `like` gives the validation a warm start."""
        after, iterations = (like.validation, 3) if like else (None, 8)
        fit = self.validation.fit(
            candidate.parts[0], constants, after=after, frozen=True, iterations=iterations
        )
        candidate = replace(candidate, error=error)
        if not self.is_of_cars:
            return Finalist(candidate, fit)
        return Finalist(candidate, fit, self._crashes(*fit[:2]), self._assessment(*fit[:2]))

    def finalists(self, search: Search, like: Finalist) -> list[Finalist]:
        """The best for their complexity, those just simpler, and a spread of the front."""
        evidence, ranked = search.evidence, search.ranked()
        by_size, by_complexity = (
            search.front(lambda c: c.size),
            search.front(lambda c: c.complexity),
        )
        simpler = [c for c in by_complexity if c.complexity < ranked[0].complexity]
        shortlist = [*ranked[:_BEST], *simpler[-_SIMPLER:]]
        shortlist += [by_size[k] for k in spread(len(by_size), _FRONT)]
        if self.is_of_cars and search.is_rough:
            shortlist += [safe for c in by_size for safe in self._guarded(c, search)]
            shortlist += [like.candidate] * bool(like.candidate.term)
        finalists = []
        for candidate in {c.shape: c for c in shortlist}.values():
            values = values_at(evidence.points, evidence.variables, *candidate.parts)
            constants, error = candidate.parts[1] | evidence.others(values), candidate.error
            # A crowd's evidence is its rollouts already, and fitting those again is slow.
            if self.is_of_cars:
                _, constants, error, *_ = self.fitted(candidate, constants)
            finalists.append(self.finalist(candidate, constants, error, like))
        return finalists

    def _crashes(self, template: Expr, constants: Constants) -> int:
        return safety.crashes(template, constants, float(self.visited[:, 1].max()))

    def _assessment(self, template: Expr, constants: Constants) -> dict[str, Any]:
        widest, fastest, _ = self.visited.quantile(0.995, dim=0).tolist()
        formula = Formula(as_text(together(template, constants)))
        return assess(formula, top_speed=max(fastest, 1), gaps=(0.5, max(2 * widest, 10)))

    def _guarded(self, candidate: Candidate, search: Search) -> Iterator[Candidate]:
        """The ways to make a law that crashes pass the crash test."""
        for guard in safety.GUARDS if self._crashes(*candidate.parts) else ():
            guarded = candidate.with_term(candidate.term + guard)
            is_allowed = guarded.size <= _LARGEST_ROUGH_LAW and search.allows(guarded.term)
            if is_allowed and not self._crashes(*guarded.parts):
                yield guarded


def safest(finalists: list[Finalist], textbook: Finalist) -> list[Finalist]:
    """Of the readable laws that do as well as the textbook's, those that crash least.

    If rational ones validate nearly as well as the best of those, only they remain.
    """
    readable = [f for f in finalists if f.candidate.size <= _LARGEST_ROUGH_LAW]
    good = [f for f in readable if f.validation.error <= textbook.validation.error] or finalists
    allowed = max(textbook.crashes, min(finalist.crashes for finalist in good))
    safe = [finalist for finalist in good if finalist.crashes <= allowed]
    near = _NEARLY * min(finalist.validation.error for finalist in safe)
    rational = [f for f in safe if f.assessment and f.assessment["rational"]]
    return [finalist for finalist in rational if finalist.validation.error <= near] or safe


def chosen(finalists: list[Finalist], relative_price: float) -> Finalist:
    """A more complex law must be worth its price on the training data, and validate better too.

    The price of a unit of complexity is a share of the least training error.
    """
    price = relative_price * min(finalist.candidate.error for finalist in finalists)

    def cost(finalist: Finalist) -> float:
        return finalist.candidate.error + price * finalist.candidate.complexity

    choice, *others = sorted(finalists, key=lambda f: (f.candidate.complexity, cost(f)))
    for other in others:
        if cost(other) < cost(choice) and other.validation.error < choice.validation.error:
            choice = other
    return choice
