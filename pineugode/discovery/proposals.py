"""An engine's formulas for what the network believes."""

from collections.abc import Callable
from dataclasses import replace

from sympy import Symbol
from torch import Tensor

from pineugode.discovery.candidates import Candidate, tidy
from pineugode.discovery.engines import Engine, Problem
from pineugode.discovery.evidence import values_at
from pineugode.discovery.options import SearchOptions
from pineugode.formulas.reading import read

_TERM_SIZE, _FREE_SIZE = 12, 22

Fronts = dict[str, list[str]]


def fronts_of(
    engine: Engine,
    variables: tuple[Symbol, ...],
    points: Tensor,
    target: Tensor,
    physics: Candidate,
    options: SearchOptions,
    seed: int,
    progress: Callable[[str], None],
) -> Fronts:
    """Under "term", formulas for what `physics` leaves of the target; under "free", for it all."""
    if len(target) < 2:
        return {}
    names, fronts = tuple(map(str, variables)), {}
    leftover = target - values_at(points, variables, *physics.parts)
    tasks = {"term": (leftover, _TERM_SIZE), "free": (target, _FREE_SIZE)}
    for form, (values, size) in tasks.items():
        if options.form not in (form, "both"):
            continue
        settings = (options.operators, size, seed, options.effort, options.timeout)
        problem = Problem(points.numpy(), values.numpy(), names, *settings)
        fronts[form] = engine.search(problem, lambda share: progress(f"{engine.name} {share:.0%}"))
    return fronts


def proposals(
    fronts: Fronts, origin: str, variables: tuple[Symbol, ...], physics: Candidate
) -> list[Candidate]:
    found = []
    for form, texts in fronts.items():
        for text in texts:
            try:
                term = tidy(read(text, tuple(map(str, variables))))
            except ValueError:  # such as a constant that overflows
                continue
            is_term = form == "term"
            found.append(
                replace(physics, term=term, origin=origin) if is_term else Candidate(term, origin)
            )
    return found
