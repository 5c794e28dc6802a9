"""A law that competes: known physics plus a term, or a free form."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import sympy
from sympy import Expr, Float, Mul

from pineugode.calibration.stretches import Constants
from pineugode.formulas.expressions import Larger, Smaller, apart, size_of, together


@dataclass(frozen=True)
class Physics:
    """A textbook law. `complexity` is less than its size, as nothing but its constants is found."""

    name: str
    template: Expr
    complexity: float


@dataclass(frozen=True)
class Candidate:
    """Without `physics`, the `term` is the whole law. `named` are the constants outside `term`."""

    term: Expr
    origin: str
    physics: Physics | None = None
    named: tuple[tuple[sympy.Symbol, float], ...] = ()
    error: float = float("inf")

    @cached_property
    def parts(self) -> tuple[Expr, Constants]:
        """The whole law with a symbol for each constant, and their values."""
        template, constants = self._term_apart
        return template + (self.physics.template if self.physics else 0), dict(
            self.named
        ) | constants

    @cached_property
    def whole(self) -> Expr:
        return tidy(together(*self.parts)) if self.physics else self.term

    @cached_property
    def size(self) -> int:
        return size_of(self.whole)

    @cached_property
    def complexity(self) -> float:
        """Operations and fitted numbers."""
        own = size_of(self.term) + len(self._term_apart[1])
        return own + self.physics.complexity + (self.term != 0) if self.physics else own

    @cached_property
    def shape(self) -> tuple[str | None, str]:
        """Equal for laws that differ only in their numbers."""
        return self.physics.name if self.physics else None, _shape(self.term)

    @property
    def term_constants(self) -> Constants:
        return self._term_apart[1]

    @cached_property
    def _term_apart(self) -> tuple[Expr, Constants]:
        return apart(self.term)

    def with_constants(self, constants: Constants, error: float) -> Self:
        template, own = self._term_apart
        term = tidy(together(template, {name: constants[name] for name in own}))
        named = tuple((name, constants[name]) for name, _ in self.named)
        return replace(self, term=term, named=named, error=error)

    def with_term(self, term: Expr) -> Self:
        return replace(self, term=tidy(term), error=float("inf"))


def _shape(node: Expr) -> str:
    if not node.args:
        return "#" if node.is_Float else str(node)
    parts = [_shape(part) for part in node.args]
    return f"{node.func.__name__}({','.join(parts if node.is_Pow else sorted(parts))})"


def tidy(node: Expr) -> Expr:
    """The same function, without numbers that only repeat the effect of another."""
    if not node.args:
        return node
    node = node.func(*map(tidy, node.args))
    scale, rest = node.as_coeff_Mul()
    if not (node.is_Mul and scale.is_Float):
        return node
    if isinstance(rest, Larger | Smaller) and 0 in rest.args and scale > 0:
        inner = next(side for side in rest.args if side != 0)
        if all(term.as_coeff_Mul()[0].is_Float for term in sympy.Add.make_args(inner)):
            return rest.func(0, scale * inner)
    factors = []
    for factor in Mul.make_args(rest):
        base, exponent = factor.as_base_exp()
        if base.is_Add and abs(exponent) == 1 and (lead := _spare_factor(base)):
            scale, factor = scale * lead**exponent, _divided(base, lead) ** exponent
        factors.append(factor)
    return Mul(scale, *factors)


def _spare_factor(total: Expr) -> Float | None:
    """If every term of a sum has a fitted number, that of its first varying term."""
    terms = [term.as_coeff_Mul() for term in total.args]
    if not all(number.is_Float for number, _ in terms):
        return None
    return next(number for number, rest in terms if rest != 1)


def _divided(total: Expr, divisor: Float) -> Expr:
    terms = (term.as_coeff_Mul() for term in total.args)
    return sympy.Add(*(rest if x == divisor else x / divisor * rest for x, rest in terms))
