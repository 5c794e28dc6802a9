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


def proposals(
    engine: Engine,
    variables: tuple[Symbol, ...],
    points: Tensor,
    target: Tensor,
    physics: Candidate,
    options: SearchOptions,
    seed: int,
    progress: Callable[[str], None],
) -> list[Candidate]:
    """Terms for what `physics` leaves of the target, and free forms for all of it."""
    if len(target) < 2:
        return []
    names, found = tuple(map(str, variables)), []
    leftover = target - values_at(points, variables, *physics.parts)
    tasks = {"term": (physics, leftover, _TERM_SIZE), "free": (None, target, _FREE_SIZE)}
    for form, (base, values, size) in tasks.items():
        if options.form not in (form, "both"):
            continue
        settings = (options.operators, size, seed, options.effort, options.timeout)
        problem = Problem(points.numpy(), values.numpy(), names, *settings)
        for text in engine.search(problem, lambda share: progress(f"{engine.name} {share:.0%}")):
            try:
                term = tidy(read(text, names))
            except ValueError:  # such as a constant that overflows
                continue
            found.append(
                replace(base, term=term, origin=engine.name)
                if base
                else Candidate(term, engine.name)
            )
    return found
