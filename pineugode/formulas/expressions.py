"""Formulas as SymPy expressions, in which every Float is a constant that can be fitted."""

from collections.abc import Callable, Mapping
from typing import Any

import sympy
from sympy import Expr, Float, Symbol


class Larger(sympy.Function):
    """Stands for SymPy's Max, which takes milliseconds to build as it tries to order its sides."""

    @classmethod
    def eval(cls, left: Expr, right: Expr) -> Expr | None:
        return max(left, right, key=float) if left.is_comparable and right.is_comparable else None


class Smaller(sympy.Function):
    """Stands for SymPy's Min."""

    @classmethod
    def eval(cls, left: Expr, right: Expr) -> Expr | None:
        return min(left, right, key=float) if left.is_comparable and right.is_comparable else None


def rebuilt(expression: Expr, replacement: Callable[[Expr], Expr | None]) -> Expr:
    """Replace each occurrence of a node for itself, from the root down and from left to right."""
    if (new := replacement(expression)) is not None:
        return new
    if not expression.args:
        return expression
    return expression.func(*(rebuilt(part, replacement) for part in expression.args))


def apart(expression: Expr) -> tuple[Expr, dict[Symbol, float]]:
    """The expression with a symbol in place of each Float, and the symbols' values."""
    values: dict[Symbol, float] = {}

    def named(node: Expr) -> Expr | None:
        if not node.is_Float:
            return None
        symbol = Symbol(f"c{len(values)}")
        values[symbol] = float(node)
        return symbol

    return rebuilt(expression, named), values


def together(template: Expr, values: Mapping[Symbol, Any]) -> Expr:
    return template.xreplace({symbol: Float(float(value)) for symbol, value in values.items()})


def in_plain_sympy(expression: Expr) -> Expr:
    def plain(node: Expr) -> Expr | None:
        if not isinstance(node, Larger | Smaller):
            return None
        kind = sympy.Max if isinstance(node, Larger) else sympy.Min
        return kind(*map(in_plain_sympy, node.args), evaluate=False)

    return rebuilt(expression, plain)


def as_text(expression: Expr) -> str:
    return sympy.sstr(in_plain_sympy(expression), full_prec=False)


def rounded(expression: Expr, digits: int) -> Expr:
    floats = expression.atoms(Float)
    return expression.xreplace({x: Float(f"{float(x):.{digits}g}") for x in floats})


def size_of(expression: Expr) -> int:
    """SymPy's `count_ops`, which counts a stand-in as it does Max or Min."""
    return int(sympy.count_ops(expression))
