"""Expression to program."""

from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from typing import Any

import sympy
from sympy import Expr, Symbol

from pineugode.formulas.expressions import Larger, Smaller
from pineugode.ops import Program

_FUNCTIONS = {sympy.exp: "exp", sympy.log: "log", sympy.tanh: "tanh", Larger: "max", Smaller: "min"}

# An input's name, or (operation, left, right). Equal nodes are computed once.
_Node = Any


@lru_cache(4096)
def compiled(
    template: Expr, variables: tuple[Symbol, ...], constants: tuple[Symbol, ...]
) -> Program:
    """A program for an expression whose constants are symbols."""

    @cache
    def varies(node: _Node) -> bool:
        if isinstance(node, Symbol):
            return node in variables
        return node[0] != "number" and (varies(node[1]) or varies(node[2]))

    def chain(operation: str, nodes: Sequence[_Node]) -> _Node:
        return reduce(lambda left, right: (operation, left, right), sorted(nodes, key=varies))

    @cache
    def lowered(part: Expr) -> _Node:
        if part.is_Symbol:
            return part
        if not part.free_symbols:
            return _number(float(part))
        if part.is_Add:
            added = [lowered(term) for term in part.args if term.as_coeff_Mul()[0] != -1]
            taken = [lowered(-term) for term in part.args if term.as_coeff_Mul()[0] == -1]
            total = chain("add", added or [_number(0)])
            return reduce(lambda left, right: ("subtract", left, right), taken, total)
        if part.is_Mul or (part.is_Pow and _is_divisor(part)):
            factors = sympy.Mul.make_args(part)
            above = [lowered(factor) for factor in factors if not _is_divisor(factor)]
            below = [lowered(1 / factor) for factor in factors if _is_divisor(factor)]
            # Dividing by a constant becomes multiplying by its inverse, which is computed once.
            above += [("divide", _number(1), node) for node in below if not varies(node)]
            product = chain("multiply", above or [_number(1)])
            below = [node for node in below if varies(node)]
            return ("divide", product, chain("multiply", below)) if below else product
        if part.is_Pow:
            return _power(lowered(part.base), part.exp) or ("power", *map(lowered, part.args))
        if part.func not in _FUNCTIONS:
            raise ValueError(f"the kernels cannot compute {part}")
        return (_FUNCTIONS[part.func], lowered(part.args[0]), lowered(part.args[-1]))

    order: dict[tuple, None] = {}

    def visit(node: _Node) -> None:
        if isinstance(node, tuple) and node not in order:
            if node[0] != "number":
                visit(node[1])
                visit(node[2])
            order[node] = None

    root = lowered(template)
    visit(("multiply", _number(1), root) if isinstance(root, Symbol) else root)
    steps = sorted(order, key=varies)
    slot = {node: index for index, node in enumerate([*variables, *constants, *steps])}
    code = [s if s[0] == "number" else (s[0], slot[s[1]], slot[s[2]]) for s in steps]
    return Program(len(variables), len(constants), code)


def _number(value: float) -> tuple:
    return ("number", float(value), 0)


def _is_divisor(factor: Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Rational and factor.exp < 0)


def _power(base: _Node, exponent: Expr) -> _Node | None:
    """By products and roots, which are quicker than a general power and allow a negative base."""
    if exponent == 1:
        return base
    if not (exponent.is_Rational and exponent.q <= 2):
        return None
    if exponent.q == 2:
        root = ("sqrt", base, base)
        return ("multiply", _power(base, exponent // 1), root) if exponent > 1 else root
    half = _power(base, exponent // 2)
    square = ("multiply", half, half)
    return ("multiply", square, base) if exponent % 2 else square
