"""What a formula must satisfy to count as a law."""

import sympy
import torch
from sympy import Expr, Symbol
from torch import Tensor

from pineugode.discovery.evidence import values_at
from pineugode.formulas.expressions import apart
from pineugode.formulas.reading import MAX_EXPONENT

_KNOTS = 13
_NEAREST = 0.01  # m
_HUGE = 1e20  # the kernels' exp saturates instead of overflowing


def uses_only(operators: str, term: Expr) -> bool:
    """The paper allows + - * / sqrt, and one power of 2, 3 or 4."""
    nodes = list(sympy.preorder_traversal(term))
    exponents = [abs(node.exp) for node in nodes if node.is_Pow]
    if not all(x.is_Number and x.is_finite and x <= MAX_EXPONENT for x in exponents):
        return False
    if operators == "wide":
        return True
    powers = [x for x in exponents if not (x.is_Rational and x < 2 and x.q <= 2)]
    is_plain = not any(node.is_Function for node in nodes)
    return is_plain and len(powers) <= 1 and all(x.is_Integer and x <= 4 for x in powers)


def wider_box(variables: tuple[Symbol, ...], visited: Tensor) -> Tensor:
    """A grid from contact and from rest to twice the largest value that was seen."""
    share, axes = torch.linspace(0, 1, _KNOTS), []
    for x, top in zip(variables, 2 * visited.abs().amax(0), strict=True):
        by_name = {"dv": top * (2 * share - 1), "v": top * share}
        axes.append(by_name.get(x.name, _NEAREST + top * share**2))
    return torch.cartesian_prod(*axes)


def is_finite_on(box: Tensor, variables: tuple[Symbol, ...], law: Expr) -> bool:
    """Also between the knots: a divisor that changes sign has a pole there."""
    if not (values_at(box, variables, *apart(law)).abs() < _HUGE).all():
        return False
    divisors = [power.base for power in law.atoms(sympy.Pow) if power.exp.is_negative]
    signs = (values_at(box, variables, *apart(divisor)).sign() for divisor in divisors)
    return all(sign.sum().abs() == len(box) for sign in signs)
