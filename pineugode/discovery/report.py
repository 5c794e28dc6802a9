"""A found law as a module, and in the words and numbers that users are given."""

from typing import Any

import torch

from pineugode.calibration.cars import CarStretches
from pineugode.calibration.crowds import CrowdStretches
from pineugode.calibration.textbook import textbook_law
from pineugode.data import Timing
from pineugode.discovery.candidates import Candidate
from pineugode.discovery.finder import Finder
from pineugode.discovery.selection import Finalist
from pineugode.formulas import Formula
from pineugode.formulas.expressions import as_text, rounded
from pineugode.physics import Law, law_of

_DIGITS = 6


def _fitted(finalist: Finalist) -> Candidate:
    return finalist.candidate.with_constants(finalist.validation.constants, 0)


def _named(finalist: Finalist) -> dict[str, float]:
    """The textbook's constants, and a crowd's tau."""
    own = finalist.candidate.term_constants
    return {str(k): x for k, x in finalist.validation.constants.items() if k not in own}


def formula_of(finder: Finder, finalist: Finalist) -> Formula:
    text = as_text(rounded(_fitted(finalist).whole, _DIGITS))
    return Formula(text, variables=list(map(str, finder.judge.training.VARIABLES))).rounded(_DIGITS)


def forecaster_of(finder: Finder, timing: Timing) -> Law:
    """The chosen law. If that is the textbook's, it keeps its named constants."""
    if finder.choice.candidate.shape == finder.textbook.candidate.shape:
        return textbook_law(finder.judge.training)(timing, **_named(finder.choice))
    return law_of(formula_of(finder, finder.choice), timing, **_named(finder.choice))


def entry_of(finder: Finder, finalist: Finalist) -> dict[str, Any]:
    formula, physics = formula_of(finder, finalist), finalist.candidate.physics
    entry = {
        **textbook_law(finder.judge.training).texts(formula, _named(finalist)),
        "size": formula.size,
        "form": "term" if physics else "free",
        "physics": physics and physics.name,
        "term": as_text(rounded(_fitted(finalist).term, _DIGITS)) if physics else None,
        "constants": _named(finalist),
        "origin": finalist.candidate.origin,
        "validation_mse": finalist.validation.error,
    }
    if finalist.assessment:
        entry |= {"crashes": finalist.crashes, "assessment": finalist.assessment}
    return entry


def report_of(finder: Finder) -> dict[str, Any]:
    training, formula = finder.judge.training, formula_of(finder, finder.choice)
    report = entry_of(finder, finder.choice)
    ranges = finder.judge.visited.quantile(torch.tensor([0.005, 0.5, 0.995]), dim=0).T
    if isinstance(training, CarStretches):
        report["stepping"] = training.stepping
    else:
        report["constants"]["desired_speed"] = CrowdStretches.desired_speed(finder.fit)
    return {
        **report,
        "latex": formula.to_latex(),
        "python": formula.to_python(),
        "training_mse": finder.fit.error,
        "noise": training.noise,
        "ranges": dict(zip(formula.variables, ranges.tolist(), strict=True)),
        "textbook": entry_of(finder, finder.textbook),
        "front": _front(finder),
    }


def _front(finder: Finder) -> list[dict[str, Any]]:
    """Finalists that validate better than every smaller one, and the chosen law."""
    entries = [
        {**entry_of(finder, finalist), "chosen": finalist is finder.choice}
        for finalist in finder.finalists
    ]
    front: list[dict[str, Any]] = []
    for entry in sorted(entries, key=lambda entry: (entry["size"], entry["validation_mse"])):
        if entry["chosen"] or all(entry["validation_mse"] < e["validation_mse"] for e in front):
            front.append(entry)
    return front
