"""Random text gives a ValueError or a formula that means what it says. SEEDS=N tries more."""

import math
import os
import random
import re

import pytest
import torch

from pineugode import Formula

SEEDS = range(int(os.environ.get("SEEDS", "2")))
POINT = {"s": 1.7, "v": 0.6, "dv": -0.3}
NAMES = {name: getattr(math, name) for name in ("sqrt", "exp", "log", "tanh", "pi")}
NAMES |= {"E": math.e, "abs": math.fabs, "max": max, "min": min, **POINT}
LEAVES = [*POINT, *POINT, "0", "1", "2", "12", "31", "0.5", "2.0", "1.3", "0.0", "pi", "E"]
ODD_LEAVES = ["10**30", "1e37", "1e-320", "log(2)", "(996/997)", "(1/3)", "(-1)", "9" * 37]
FORMS = [f"({{}} {sign} {{}})" for sign in ("+", "-", "*", "/", "**", "*", "**")]
FORMS += [f"{name}({{}})" for name in ("sqrt", "exp", "log", "tanh", "abs", "-")]
FORMS += ["max({}, {})", "min({}, {})"]
NOISE = [*"()[]{},.:;=*^@#\\'\"_%j \n\0é²\ud800", "lambda ", " if ", "0x", "e9", "**"]


def random_text(draw, depth):
    if depth == 0:
        return draw.choice(ODD_LEAVES if draw.random() < 0.2 else LEAVES)
    parts = [random_text(draw, depth - 1), random_text(draw, draw.randrange(depth))]
    return draw.choice(FORMS).format(*draw.sample(parts, 2))


def garbled(draw, text):
    place = draw.randrange(len(text))
    return text[:place] + draw.choice(["", *NOISE]) + text[place + draw.randrange(2) :]


def by_python(source, names):
    """None where the value is undefined, or too large for the comparison to be fair."""
    try:
        value = eval(source, names)
        return value if isinstance(value, float | int) and abs(value) < 1e6 else None
    except (ArithmeticError, TypeError, ValueError):
        return None


@pytest.mark.parametrize("seed", SEEDS)
def test_random_text(seed):
    draw, compared = random.Random(seed), 0
    for _ in range(150):
        text = random_text(draw, draw.randrange(1, 6))
        is_garbled = draw.random() < 0.3
        try:
            formula = Formula(garbled(draw, text) if is_garbled else text)
        except ValueError:
            continue
        value = formula.double()(
            *(torch.tensor(POINT.get(x, 1), dtype=torch.float64) for x in formula.variables)
        ).item()
        exports = [str(formula), formula.to_latex(), formula.to_python()]
        if is_garbled or any(leaf in text for leaf in ODD_LEAVES):
            continue
        # With floats alone, since Python too would take for ever over 31**31**31.
        expected = by_python(re.sub(r"(?<![\d.])(\d+)(?![\d.])", r"\1.0", text), NAMES)
        # A power whose exponent trains needs a base that is not negative.
        if expected is not None and not (math.isnan(value) and "**" in text):
            compared += 1
            assert value == pytest.approx(expected, rel=1e-4, abs=1e-6), (text, exports)
    assert compared
