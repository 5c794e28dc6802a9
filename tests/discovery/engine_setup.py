"""What the engine tests share."""

import os
from importlib.util import find_spec

import numpy as np
import pytest

from pineugode.discovery.engines import Problem, offline


def need(name):
    """Skip the test unless that engine is set up."""
    if name == "operon":
        pytest.importorskip("pyoperon")
    elif not (offline.is_built() or find_spec("pysr")):
        missing("run `make pysr`")


def missing(remedy):
    (pytest.fail if os.environ.get("PINEUGODE_EXPECT_PYSR") else pytest.skip)(remedy)


def columns(seed=0, stretch=1.0):
    """On scales far from 1 and from each other, so that a slip in the units shows."""
    random = np.random.default_rng(seed)
    ranges = {"gap": (100, 600), "speed": (0.002, 0.02), "unused": (-4, 4)}
    return {name: random.uniform(low, stretch * high, 200) for name, (low, high) in ranges.items()}


def evaluate(text, values):
    functions = {name: getattr(np, name) for name in ("sqrt", "exp", "log", "tanh")}
    with np.errstate(all="ignore"):
        return eval(text, {"__builtins__": {}, **functions, **values})


def problem(law="3e9 * speed / gap**2", operators="paper", **options):
    values = columns()
    inputs = np.column_stack(list(values.values()))
    return Problem(inputs, evaluate(law, values), tuple(values), operators, **options)
