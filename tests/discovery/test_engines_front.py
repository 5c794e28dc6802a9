"""What goes into a search and what comes out, without running one."""

from dataclasses import replace

import numpy as np
import pytest

from pineugode.discovery.engines.worker.front import pareto_front, rewrite
from tests.discovery.engine_setup import problem

# Swapped, so that renaming twice would show.
VARIABLES = {"x0": ("x1", 4.0), "x1": ("x0", 1.0)}


@pytest.mark.parametrize(
    ("text", "paper", "wide"),
    [
        ("x0 - -1.5 * x1", "0.25 * x1 - -1.5 * x0", ...),
        ("quart(x1) / sqrt(x1)", "x0 ** 4 / sqrt(x0)", ...),
        ("((x1 + 1) ^ 2) ^ 2", "(x0 + 1) ** 4", ...),
        ("square(x1) + cube(x1)", None, "x0 ** 2 + x0 ** 3"),
        ("cube(1 + square(x1))", None, "(1 + x0 ** 2) ** 3"),
        ("exp(x1)", None, "exp(x0)"),
        ("Inf * x1", None, None),
    ],
)
def test_an_engines_text_is_rewritten_or_refused(text, paper, wide):
    assert rewrite(text, VARIABLES, 1.0, "paper") == paper
    assert rewrite(text, VARIABLES, 1.0, "wide") == (paper if wide is ... else wide)


def test_the_front_holds_only_finite_improvements():
    x = np.array([1.0, 2.0, 3.0])
    candidates = [(5, "2 * x"), (7, "x + x"), (3, "x + 1"), (3, "x + 2"), (1, "9.0")]
    broken = [(2, "sqrt(-x)"), (2, "1 / 0"), (2, "x / 0")]
    assert pareto_front(candidates + broken, {"x": x}, 2 * x) == ["4.0", "x + 2", "2 * x"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"target": np.zeros(3)}, "points"),
        ({"target": np.full(200, np.nan)}, "finite"),
        ({"names": ("a", "a", "b")}, "cannot name"),
        ({"names": ("a", "exp", "b")}, "cannot name"),
        ({"names": ("a", "v lead", "b")}, "cannot name"),
        ({"operators": "all"}, "paper, wide"),
        ({"max_size": 6}, "max_size"),
        ({"seed": -1}, "seed"),
        ({"effort": 0}, "effort"),
    ],
)
def test_a_bad_problem_is_refused(change, complaint):
    with pytest.raises(ValueError, match=complaint):
        replace(problem(), **change)
