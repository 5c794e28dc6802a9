"""What a search knows beforehand: textbook laws to start from, and simple terms to add."""

import itertools

import sympy
from sympy import Expr, Symbol
from torch import Tensor

from pineugode.calibration.cars import CarStretches
from pineugode.discovery.candidates import Candidate, Physics, tidy
from pineugode.formulas import PAIR_VARIABLES
from pineugode.formulas.expressions import Larger, Smaller
from pineugode.formulas.reading import read
from pineugode.physics import IDM, SocialForce

_CAR_LAWS = {
    "IDM": "1.2 - 5e-6*v**4 - 9.0*(1 + max(0, 0.4*v + 0.1*v*dv))**2/s**2",
    "IDM without its floor": "1.2 - 5e-6*v**4 - 9.0*(1 + 0.4*v + 0.1*v*dv)**2/s**2",
    "IDM+": "min(1.2 - 5e-6*v**4, 1.2 - 9.0*(1 + max(0, 0.4*v + 0.1*v*dv))**2/s**2)",
    "Helly": "0.1*s - 0.15*v - 0.5*dv - 0.2",
    "Gazis-Herman-Rothery": "-5.0*dv/s",
    "Gazis-Herman-Rothery with exponents": "-3.0*dv*v**0.3/s**1.1",
    "full velocity difference": "5.0 + 5.0*tanh(0.08*s - 1.5) - 0.4*v - 0.5*dv",
    "Newell": "12.0 - 14.0*exp(-0.04*s) - 0.4*v - 0.5*dv",
    "Greenshields": "14.0 - 150.0/(s + 10.0) - 0.4*v - 0.5*dv",
    "Greenberg": "4.0*log(s + 4.0) - 0.4*v - 0.5*dv - 7.5",
    "Underwood": "14.0*exp(-25.0/(s + 4.0)) - 0.4*v - 0.5*dv",
    "Mahnke": "12.0 - 5000.0/(s**2 + 400.0) - 0.4*v - 0.5*dv",
    "triangular diagram": "min(0.3*s - 0.6, 8.0) - 0.4*v - 0.5*dv",
    "Gipps": "0.8*sqrt(6.0*s + (v - dv)**2 + 4.0) - 0.8*v - 2.5",
    "constant time gap": "(2.0*s - 3.0*v - 10.0*dv - 4.0)/(s + 5.0)",
}
_PAIR_LAWS = {
    "social force": "2.0*exp(-2.5*d)",
    "power law": "0.3*d**-2.1",
    "inverse square": "0.3/d**2",
    "Gaussian": "1.5*exp(-1.2*d**2)",
    "damped push": "2.0*(1 + 0.3*dv)*exp(-2.5*d)",
    "soft discs": "2.0*max(0, 1.0 - d)",
    "avoidance": "0.5*max(0, dv)*exp(-1.5*d)",
    "no push": "0",
}
# Comes close to most pushes. Constants keep their sign in a fit, hence the offsets.
_PLIABLE_PUSH = "A*d**(3 - p)*exp(-d/B) + ((q - 1)*dv + (r - 1)*max(0, dv))*exp(-d)"


def textbook_physics(variables: tuple[Symbol, ...]) -> list[Candidate]:
    """IDM or the social force and their variants, with no term. The first is the standard.

    Where the data cannot tell them apart, the standard wins.
    """
    is_car = variables == CarStretches.VARIABLES
    law = IDM if is_car else SocialForce
    texts, start = {law.NAME: law.TEXT}, {name: c.initial for name, c in law.CONSTANTS.items()}
    if is_car:
        texts["IDM without its floor"] = IDM.TEXT.replace("max(0, ", "(")
        texts |= {f"{k}, exponent delta": x.replace("**4", "**delta") for k, x in texts.items()}
        start["delta"] = 4.0
    candidates = []
    for name, text in texts.items():
        template = read(text, [*map(str, variables), *start])
        named = tuple((Symbol(k), x) for k, x in start.items() if template.has(Symbol(k)))
        physics = Physics(name, template, 2.4 * len(named) + 0.6 * ("floor" in name))
        candidates.append(Candidate(sympy.S.Zero, name, physics, named))
    return candidates


def textbook_forms(variables: tuple[Symbol, ...]) -> list[Candidate]:
    laws = _CAR_LAWS if variables == CarStretches.VARIABLES else _PAIR_LAWS
    names = list(map(str, variables))
    return [Candidate(tidy(read(text, names)), name) for name, text in laws.items()]


def pliable_push() -> tuple[Expr, dict[Symbol, float]]:
    """A template that has the social force's A and B, and its other constants' neutral values."""
    neutral = {"p": 3.0, "q": 1.0, "r": 1.0}
    template = read(_PLIABLE_PUSH, [*PAIR_VARIABLES, "A", "B", *neutral])
    return template, {Symbol(name): value for name, value in neutral.items()}


def shapes_of(x: Symbol, values: Tensor) -> tuple[list[Expr], list[Expr]]:
    """Powers of a variable, and other functions of it at the scale of its values."""
    if x.name == "dv":
        scale, closing = float(values.std()) + 1e-3, Larger(0, x)
        bends = [sympy.tanh(x / (k * scale)) for k in (0.7, 2.0)] + [sympy.exp(x / (3 * scale))]
        return [x, x**2, x**3], [closing, Smaller(0, x), closing**2, x * Larger(x, -x), *bends]
    scale, half = float(values.median()) + 1e-3, sympy.S.Half
    others = [sympy.exp(-x / (k * scale)) for k in (0.3, 1.0)]
    others += [1 / (x + k * scale) for k in (0.2, 1.0)] + [sympy.tanh(x * (1.5 / scale) - 1.5)]
    others += [sympy.exp(-(x**2) / (k * scale) ** 2) for k in (0.5, 1.2)]
    if x.name == "v":
        return [x**p for p in (half, 1, 2, 3, 4)], [*others, sympy.log(x + 0.3 * scale)]
    others += [sympy.log(x), Larger(0, 0.6 * scale - x), Larger(0, 1.2 * scale - x)]
    return [x**p for p in (-3, -2, -3 * half, -1, -half, half, 1, 2)], others


def products(variables: tuple[Symbol, ...], points: Tensor) -> list[tuple[Expr, ...]]:
    """The factors of each term: powers of all variables, or any shapes of two."""
    shapes = [shapes_of(x, values) for x, values in zip(variables, points.T, strict=True)]
    terms = list(itertools.product(*([sympy.S.One, *powers] for powers, _ in shapes)))
    for index, (_, others) in enumerate(shapes):
        partners = [x for k, own in enumerate(shapes) if k != index for x in own[0]]
        partners += [x for own in shapes[index + 1 :] for x in own[1]]
        terms += itertools.product(others, [sympy.S.One, *partners])
    if variables == CarStretches.VARIABLES:
        # Drivers are known to heed the time headway and the time to collision.
        (s, v, dv), (gap, speed, closing) = variables, points.T
        headway = s / (v + 0.3 * float(speed.median()))
        scale = float((gap / (speed + 0.3 * speed.median())).median())
        urgency = dv / s / float(2 * (closing / gap).std() + 1e-6)
        timed = [headway, sympy.sqrt(headway), sympy.log(headway)]
        timed += [sympy.exp(-headway / scale), sympy.tanh(headway / scale)]
        terms += [*itertools.product(timed, [sympy.S.One, dv]), (sympy.tanh(urgency),)]
    return terms
