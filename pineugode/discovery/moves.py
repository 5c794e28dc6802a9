"""A candidate's neighbours: simpler ones, and the larger ones that promise most."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import sympy
import torch
from sympy import Add, Expr, Float, Mul, Rational, Symbol
from torch import Tensor

from pineugode.discovery import library
from pineugode.discovery.candidates import Candidate
from pineugode.discovery.evidence import Evidence, values_at
from pineugode.discovery.refitting import value_and_slopes
from pineugode.formulas.compiling import compiled
from pineugode.formulas.expressions import Larger, Smaller, apart

Place = tuple[int, ...]
_TERMS, _CHANGES = 5, 7  # how many of each are worth a fit


def places(node: Expr, place: Place = ()) -> Iterator[tuple[Place, Expr, Expr | None]]:
    """Each part that varies, with the way to it and the part that holds it."""
    if node.free_symbols and not place:
        yield place, node, None
    for index, part in enumerate(node.args):
        if part.free_symbols:
            yield (*place, index), part, node
            yield from places(part, (*place, index))


def swapped(node: Expr, place: Place, new: Expr) -> Expr:
    if not place:
        return new
    parts = list(node.args)
    parts[place[0]] = swapped(parts[place[0]], place[1:], new)
    return node.func(*parts)


class _Change(NamedTuple):
    """`builders` make the new part from a strength, which to first order adds that x `effect`."""

    place: Place
    effect: Tensor
    builders: list[Callable[[float], Expr]]


class _Shortfall:
    """What a candidate leaves unexplained once its constants have adapted to any addition.

    Without that projection, a law that was fitted first hides the term that it lacks.
    """

    def __init__(self, evidence: Evidence, candidate: Candidate) -> None:
        template, constants = candidate.parts
        program = compiled(template, evidence.variables, tuple(constants))
        value, slopes = value_and_slopes(evidence, program, torch.tensor([*constants.values()]))
        known = evidence.project(slopes).nan_to_num(0, 0, 0).double()
        known /= known.norm(dim=1, keepdim=True) + 1e-30
        _, sizes, basis = torch.linalg.svd(known, full_matrices=False)
        self._basis = basis[sizes > 1e-5].float()
        misses = evidence.target - evidence.project(value)
        self._misses = misses - self._basis @ misses @ self._basis
        self.error = float(self._misses.square().sum())

    def promise(self, effects: Tensor) -> tuple[Tensor, Tensor]:
        """For each of [effects, rows], the fall in error, and a cautious strength to start from."""
        whole = torch.linalg.vector_norm(effects, dim=1) ** 2
        new = (whole - (effects @ self._basis.T).square().sum(1)).maximum(3e-6 * whole)
        overlap = effects @ self._misses
        return (overlap**2 / new).nan_to_num(0, 0, 0), (overlap / whole).nan_to_num(0, 0, 0)


class Moves:
    def __init__(self, evidence: Evidence, allows: Callable[[Expr], bool]) -> None:
        self._evidence, self._allows = evidence, allows
        self._columns = dict(zip(evidence.variables, evidence.points.T, strict=True))
        factor_values = cache(self._values)
        terms = [
            f for f in library.products(evidence.variables, evidence.points) if allows(Mul(*f))
        ]
        self._terms = [Mul(*factors) for factors in terms]
        effects = [
            evidence.project(torch.stack([factor_values(x) for x in factors]).prod(0))
            for factors in terms
        ]
        self._term_effects = torch.stack(effects)
        self._term_sizes = torch.tensor(
            [sympy.count_ops(t) + len(t.atoms(Float)) for t in self._terms]
        ).float()

    def simpler(self, candidate: Candidate) -> Iterator[Expr]:
        term = candidate.term
        for place, node, holder in places(term):
            for new in self._simpler_parts(node, holder):
                yield swapped(term, place, new)
        if candidate.physics:
            yield sympy.S.Zero

    def extended(self, candidate: Candidate, price: float) -> list[Expr]:
        """With one more term of the library."""
        terms = self._best_terms(_Shortfall(self._evidence, candidate), price, _TERMS)
        return [candidate.term + term for term in terms]

    def changed(self, candidate: Candidate) -> Iterator[Expr]:
        """With one part shifted, scaled or bent."""
        term, shortfall = candidate.term, _Shortfall(self._evidence, candidate)
        if changes := list(self._changes(term)):
            effects = self._evidence.project(torch.stack([change.effect for change in changes]))
            gains, strengths = shortfall.promise(effects)
            for index in gains.topk(min(_CHANGES, len(changes))).indices.tolist():
                place, _, builders = changes[index]
                strength = _nonzero(float(strengths[index]))
                yield from (swapped(term, place, build(strength)) for build in builders)

    def exchanged(self, candidate: Candidate, price: float) -> Iterator[Expr]:
        """With library terms in place of a curved summand, or of all those in some variables."""
        summands = [part for part in Add.make_args(candidate.term) if part.free_symbols]
        curved = [part for part in summands if not part.as_coeff_Mul()[1].is_Symbol]
        groups = [(part,) for part in curved]
        groups += [
            tuple(other for other in summands if other.free_symbols <= part.free_symbols)
            for part in curved
        ]
        for group in dict.fromkeys(groups):
            rest = candidate.term - Add(*group)
            rest += 0 if candidate.physics else _nonzero(0)
            for count in (2, 1):
                shortfall = _Shortfall(self._evidence, candidate.with_term(rest))
                terms = self._best_terms(shortfall, price, count)
                yield from (rest + term for term in terms)
                rest += terms[0]

    def _best_terms(self, shortfall: _Shortfall, price: float, count: int) -> list[Expr]:
        gains, strengths = shortfall.promise(self._term_effects)
        # Promises are rough, so among like ones the smaller terms come first.
        left = max(shortfall.error - float(gains.max()), 0)
        worth = gains - self._term_sizes * max(price, 0.05 * min(left, float(gains.max())))
        best = worth.topk(count).indices.tolist()
        return [_nonzero(float(strengths[index])) * self._terms[index] for index in best]

    def _values(self, node: Expr) -> Tensor:
        return values_at(self._evidence.points, self._evidence.variables, *apart(node))

    def _simpler_parts(self, node: Expr, holder: Expr | None) -> Iterator[Expr]:
        if node.is_Add:
            yield from (node - part for part in node.args)
            return
        if isinstance(node, sympy.exp) and node.exp.is_Add:
            # A factor that looks exponential within the data may be a straight line.
            yield from (sympy.exp(node.exp - part) * (1 + part) for part in node.exp.args)
        stand_ins = [sympy.S.One] if holder is not None and not holder.is_Add else []
        if node.is_Pow and node.exp.is_Float:
            halves = Rational(round(2 * node.exp), 2)
            stand_ins += [node.base**halves] if abs(halves) <= 8 else []
            stand_ins += [node.base ** round(node.exp)] if abs(halves) <= 8 else []
        elif node.is_Function or node.is_Pow:
            stand_ins += [part for part in node.args if part.free_symbols]
        values = self._values(node).double() if stand_ins else torch.empty(0)
        for stand_in in stand_ins:
            # The scale that the part had goes to a number beside it.
            new = self._values(stand_in).double()
            if (scale := new @ values / (new @ new)).isfinite():
                yield _nonzero(float(scale)) * stand_in

    def _changes(self, term: Expr) -> Iterator[_Change]:
        evidence, probe = self._evidence, Symbol("probe")
        for place, node, holder in places(term):
            template, constants = apart(swapped(term, place, node + probe))
            constants[probe] = 0.0
            program = compiled(template, evidence.variables, tuple(constants))
            start = torch.tensor([*constants.values()])
            weight = value_and_slopes(evidence, program, start)[1][-1]
            for change, builders in self._changed_parts(node, self._values(node), holder):
                if allowed := [build for build in builders if self._allows(build(0.123))]:
                    yield _Change(place, weight * change, allowed)

    def _changed_parts(
        self, node: Expr, values: Tensor, holder: Expr | None
    ) -> Iterator[tuple[Tensor, list[Callable[[float], Expr]]]]:
        is_summand = holder is None or holder.is_Add
        if (
            holder is not None
            and not is_summand
            and (node.is_Add or node.is_Symbol or holder.is_Function)
        ):
            yield torch.ones_like(values), [lambda k: node + k]
            for x, column in self._columns.items():
                yield column, [partial(lambda x, k: node + k * x, x)]
                yield column**2, [partial(lambda x, k: node + k * x**2, x)]
        if is_summand:
            for x, column in self._columns.items():
                factors = (_linear, _inverse, _exponential)
                yield values * column, [partial(f, node, x) for f in factors]
                if x.name != "dv":
                    yield values * column.clamp(min=1e-3).log(), [partial(_power, node, x)]
        if (values >= 0).all() and not node.is_Mul:
            yield values * values.clamp(min=1e-6).log(), [lambda k: node ** (1 + k)]
        if node.is_Function:
            return
        scale = 2 * float(values.square().mean().sqrt()) + 1e-9
        low, high = values.quantile(torch.tensor([0.1, 0.9])).tolist()
        yield (
            scale * torch.tanh(values / scale) - values,
            [lambda _: scale * sympy.tanh(node / scale)],
        )
        yield values.relu() - values, [lambda _: Larger(0, node)]
        yield values.clamp(max=0) - values, [lambda _: Smaller(0, node)]
        yield values.clamp(min=low) - values, [lambda _: Larger(Float(low), node)]
        yield values.clamp(max=high) - values, [lambda _: Smaller(Float(high), node)]


def _nonzero(number: float) -> float:
    """SymPy would drop a term with a factor of zero."""
    return number if abs(number) > 1e-20 else 1e-20


def _linear(node: Expr, x: Symbol, k: float) -> Expr:
    return node * (1 + k * x)


def _inverse(node: Expr, x: Symbol, k: float) -> Expr:
    return node / (1 - k * x)


def _exponential(node: Expr, x: Symbol, k: float) -> Expr:
    return node * sympy.exp(k * x)


def _power(node: Expr, x: Symbol, k: float) -> Expr:
    return node * x ** Float(k)
