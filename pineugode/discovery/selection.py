"""Real rollouts of the best candidates, and the choice among them."""

from dataclasses import dataclass, replace

from sympy import Symbol
from torch import Tensor

from pineugode.calibration.cars import CarStretches
from pineugode.calibration.stretches import Fit, Stretches, spread
from pineugode.calibration.textbook import bounds_of, textbook_law
from pineugode.discovery import rules
from pineugode.discovery.candidates import Candidate
from pineugode.discovery.evidence import values_at
from pineugode.discovery.search import Search

_FRONT, _BEST, _SIMPLER = 10, 4, 5


@dataclass(frozen=True)
class Finalist:
    """`validation` holds all the constants, and its error is that of validation rollouts."""

    candidate: Candidate
    validation: Fit
    collisions: int


class Judge:
    def __init__(self, training: Stretches, validation: Stretches, box: Tensor) -> None:
        self.training, self.validation, self.box = training, validation, box

    def fitted(self, candidate: Candidate, start: dict[Symbol, float], after: Fit | None) -> Fit:
        """To the training rollouts, unless that would put a pole into the box."""
        template, bounds = candidate.parts[0], bounds_of(textbook_law(self.training))
        fit = self.training.fit(template, start, bounds=bounds, after=after, iterations=8)
        law = candidate.with_constants(fit.constants, 0).whole
        if rules.is_finite_on(self.box, self.training.VARIABLES, law):
            return fit
        return self.training.fit(template, start, after=after, frozen=True, iterations=3)

    def finalist(
        self, candidate: Candidate, constants: dict[Symbol, float], like: Finalist | None = None
    ) -> Finalist:
        """`like` gives the validation rollouts a warm start."""
        after, iterations = (like.validation, 3) if like else (None, 8)
        fit = self.validation.fit(
            candidate.parts[0], constants, after=after, frozen=True, iterations=iterations
        )
        parts = (self.training, self.validation)
        collisions = sum(part.collisions(fit) for part in parts if isinstance(part, CarStretches))
        return Finalist(candidate, fit, collisions)

    def finalists(self, search: Search, like: Finalist) -> list[Finalist]:
        """The best for their complexity, those just simpler, and a spread of the smaller ones."""
        evidence, ranked = search.evidence, search.ranked()
        front = search.front(lambda candidate: candidate.size)
        simpler = [
            c for c in search.front(lambda c: c.complexity) if c.complexity < ranked[0].complexity
        ]
        shortlist = [*ranked[:_BEST], *simpler[-_SIMPLER:]]
        shortlist += [front[k] for k in spread(len(front), _FRONT)]
        finalists = []
        for candidate in {c.shape: c for c in shortlist}.values():
            values = values_at(evidence.points, evidence.variables, *candidate.parts)
            constants, error = candidate.parts[1] | evidence.others(values), candidate.error
            # A crowd's evidence is its rollouts already, and fitting those again is slow.
            if not self.training.HAS_OWN_UNKNOWNS:
                _, constants, error, *_ = self.fitted(candidate, constants, None)
            finalists.append(self.finalist(replace(candidate, error=error), constants, like))
        return finalists


def chosen(finalists: list[Finalist], relative_price: float, most_collisions: int) -> Finalist:
    """A more complex law must be worth its price on the training data, and validate better too.

    The price of a unit of complexity is a share of the least training error.
    """
    price = relative_price * min(finalist.candidate.error for finalist in finalists)

    def cost(finalist: Finalist) -> float:
        return finalist.candidate.error + price * finalist.candidate.complexity

    allowed = max(most_collisions, min(finalist.collisions for finalist in finalists))
    safe = [finalist for finalist in finalists if finalist.collisions <= allowed]
    choice, *others = sorted(safe, key=lambda f: (f.candidate.complexity, cost(f)))
    for other in others:
        if cost(other) < cost(choice) and other.validation.error < choice.validation.error:
            choice = other
    return choice
