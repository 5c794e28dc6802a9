"""Searches with PySR: the current release, or the older one that runs offline."""

import functools
import importlib.metadata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

# At an effort of 1.
ROUNDS, ITERATIONS = 3, 18

_POWERS = ("square", "cube", "quart")
_FUNCTIONS = {"paper": ("sqrt",), "wide": ("sqrt", "exp", "tanh", "log")}
_CYCLES = 30


def settings(release: str, operators: str, size: int, iterations: int) -> dict[str, Any]:
    """The arguments of PySRRegressor in that release."""
    shared: dict[str, Any] = {
        "binary_operators": ["+", "-", "*", "/"],
        "unary_operators": [*_POWERS, *_FUNCTIONS[operators]],
        "extra_sympy_mappings": {"quart": lambda x: x**4},
        "nested_constraints": {
            **{power: dict.fromkeys(_POWERS, 0) for power in _POWERS},
            **{function: {function: 0} for function in _FUNCTIONS[operators]},
        },
        "maxsize": size,
        "niterations": iterations,
        # In a search of seconds, many short-lived populations find more than a few long ones.
        "populations": 20,
        "population_size": 27,
        "parsimony": 0.0,
        "crossover_probability": 0.2,
        # A fit of the constants is thrown away unless it converges, which takes more than the
        # default of 8 iterations.
        "optimizer_iterations": 40,
        "optimizer_nrestarts": 0,
        "optimize_probability": 0.1,
        "precision": 64,
        "print_precision": 17,
        "batching": False,
        "deterministic": True,
        "warm_start": True,
        "temp_equation_file": True,
        "progress": False,
        "verbosity": 0,
    }
    if not _is_old(release):
        return {**shared, "parallelism": "serial", "ncycles_per_iteration": _CYCLES}
    return {
        **shared,
        "procs": 0,
        "multithreading": False,
        "ncyclesperiteration": _CYCLES,
        # Its own weights mostly wrap one function in another.
        "weight_add_node": 2.0,
        "weight_insert_node": 1.0,
        "weight_mutate_constant": 0.5,
    }


def warm_up() -> None:
    """Have Julia compile the search now, while the owner has other work."""
    import pysr

    if _is_old(_release()):
        _speed_up_pyjulia()
    else:
        # Once: each fit would redefine an inline operator, and so recompile the search.
        pysr.jl.seval("quart(x) = x^4")
    x = np.linspace(1, 2, 20)[:, None]
    for operators in _FUNCTIONS:
        list(search(x, 1 + 2 / x[:, 0], operators, 10, 1, [0, 1]))


def search(
    x: np.ndarray, y: np.ndarray, operators: str, size: int, iterations: int, seeds: Sequence[int]
) -> Iterator[list[tuple[int, str]]]:
    """After each round, one for each seed, yield (size, expression in x0, x1, ...)."""
    from pysr import PySRRegressor

    model = PySRRegressor(**settings(_release(), operators, size, iterations))
    for seed in seeds:
        model.random_state = seed
        front = model.fit(x, y).equations_
        yield list(zip(front["complexity"], front["equation"], strict=True))


def _speed_up_pyjulia() -> None:
    from julia.core import JuliaInfo, JuliaMainModule
    from pysr.julia_helpers import init_julia

    # Each fit would start another Julia to ask for the same facts,
    JuliaInfo.load = functools.cache(JuliaInfo.load)
    # and compile a new function for each of its assignments.
    assign = init_julia().eval("PineugodeSearch.assign")
    JuliaMainModule.__setattr__ = lambda main, name, value: (
        object.__setattr__(main, name, value) if name.startswith("_") else assign(name, value)
    )


def _release() -> str:
    return importlib.metadata.version("pysr")


def _is_old(release: str) -> bool:
    return release.startswith("0.")
