"""Searches with Operon."""

from collections.abc import Iterator, Sequence

import numpy as np
from pyoperon.sklearn import SymbolicRegressor

# At an effort of 1.
ROUNDS, ITERATIONS = 5, 20

_SYMBOLS = {"paper": "add,sub,mul,div,sqrt,square,constant,variable"}
_SYMBOLS["wide"] = _SYMBOLS["paper"] + ",exp,tanh,log"


def warm_up() -> None:
    """There is nothing to compile."""


def search(
    x: np.ndarray, y: np.ndarray, operators: str, size: int, iterations: int, seeds: Sequence[int]
) -> Iterator[list[tuple[int, str]]]:
    """After each round, one for each seed, yield (size, expression in x0, x1, ...)."""
    model = SymbolicRegressor(
        allowed_symbols=_SYMBOLS[operators],
        objectives=["r2", "length"],
        max_length=size,
        population_size=500,
        generations=iterations,
        max_evaluations=2**62,
        optimizer_iterations=10,
        n_threads=1,
        warm_start=True,
    )
    names = [f"x{k}" for k in range(x.shape[1])]
    for seed in seeds:
        model.set_params(random_state=seed).fit(x, y)
        # The precision is in decimal places, of which a small constant needs many.
        yield [
            (member["length"], model.get_model_string(member["tree"], 30, names))
            for member in model.pareto_front_
        ]
