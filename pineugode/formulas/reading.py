"""Text to expression. Python parses the text, and nothing evaluates it."""

import ast
import operator
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from typing import Any

import sympy
from sympy import Expr

from pineugode.formulas.expressions import Larger, Smaller, together

MAX_CHARACTERS = 4000
MAX_DEPTH = 100
# Exact powers of exact numbers grow without bound.
MAX_EXPONENT = 32
MAX_BITS = 512
LARGEST = 1e38  # that float32 holds

_OPERATORS: dict[type, Callable[..., Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_UNARY: dict[str, Callable[[Expr], Expr]] = {
    "sqrt": sympy.sqrt,
    "exp": sympy.exp,
    "log": sympy.log,
    "tanh": sympy.tanh,
    "abs": lambda x: Larger(x, -x),
}
_EXTREMES = {"max": Larger, "min": Smaller}
_NUMBERS = {"pi": sympy.pi, "E": sympy.E}
FUNCTIONS = (*_UNARY, *_EXTREMES)
_ALLOWED = f"numbers, names, + - * / ** and {', '.join(FUNCTIONS)}"


def names_in(text: str) -> set[str]:
    """Of variables and constants."""
    nodes = list(ast.walk(_parsed(text)))
    functions = {node.func for node in nodes if isinstance(node, ast.Call)}
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}


def read(text: str, names: Collection[str], decimal: Callable[[float], Expr] = sympy.Float) -> Expr:
    """The expression, with a symbol for each of `names` and `decimal(x)` for each decimal number.

    Integers are exact, and so are exponents such as 0.5 or 2.0.
    """

    def build(node: ast.expr, is_exponent: bool = False) -> Expr:
        match node:
            case ast.Constant(value=bool()):
                raise _refusal(node)
            case ast.Constant(value=int(number)):
                result = sympy.Integer(number)
            case ast.Constant(value=float(number)) if number < LARGEST:
                is_exact = is_exponent and (2 * number).is_integer()
                result = sympy.Rational(number) if is_exact else decimal(number)
            case ast.Name(id=name) if name in names:
                result = sympy.Symbol(name)
            case ast.Name(id=name) if name in _NUMBERS:
                result = _NUMBERS[name]
            case ast.Name(id=name):
                raise ValueError(
                    f"the formula has the unknown name {name!r}: use {', '.join(names)}, "
                    "or give it a value as a constant"
                )
            case ast.UnaryOp(op=sign, operand=inner) if type(sign) in _OPERATORS:
                result = _OPERATORS[type(sign)](build(inner, is_exponent))
            case ast.BinOp(op=ast.Pow(), left=left, right=right):
                result = build(left) ** _moderate(build(right, True), node)
            case ast.BinOp(op=sign, left=left, right=right) if type(sign) in _OPERATORS:
                result = _OPERATORS[type(sign)](build(left), build(right))
            case ast.Call(func=ast.Name(id=name), args=[inner], keywords=[]) if (
                name.lower() in _UNARY
            ):
                argument = build(inner)
                if name.lower() == "exp":
                    _expect_moderate_logarithms(argument, node)
                result = _UNARY[name.lower()](argument)
            case ast.Call(func=ast.Name(id=name), args=[_, _, *_] as parts, keywords=[]) if (
                name.lower() in _EXTREMES
            ):
                result = reduce(_EXTREMES[name.lower()], (build(part) for part in parts))
            case _:
                raise _refusal(node)
        return _checked(result, node)

    return build(_parsed(text))


def is_moderate(value: Any) -> bool:
    """Whether it is a number that float32 holds."""
    return hasattr(value, "__float__") and bool(abs(value) < LARGEST)


def expect_finite(template: Expr, values: Mapping[sympy.Symbol, float]) -> None:
    """Refuse the likes of sqrt(-1.0) and s/0.0, from the inside out, before they can grow."""
    for part in sympy.postorder_traversal(template):
        is_constant = part.args and part.free_symbols <= values.keys()
        if (is_constant or part is template) and not _is_finite(together(part, values)):
            raise ValueError(
                "with these constants, part of the formula is not a finite real number"
            )


def _parsed(text: str) -> ast.expr:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"a formula may have {MAX_CHARACTERS} characters, not {len(text)}")
    # Python would give ^ a lower precedence than +, and would skip all that follows a #.
    source = " ".join(text.replace("^", "**").replace("#", "?").split())
    try:
        root = ast.parse(source.encode(errors="replace").decode(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "it nests too deeply"
        raise ValueError(f"cannot read the formula {text[:80]!r}: {reason}") from None
    _expect_shallow(root, 0)
    return root


def _expect_shallow(node: ast.AST, depth: int) -> None:
    if depth > MAX_DEPTH and isinstance(node, ast.expr):
        raise ValueError(f"a formula may nest at most {MAX_DEPTH} operations deep")
    for part in ast.iter_child_nodes(node):
        _expect_shallow(part, depth + 1)


def _refusal(node: ast.expr) -> ValueError:
    place = f"at character {node.col_offset + 1}"
    return ValueError(f"the formula has something else {place} than {_ALLOWED}")


def _fault(node: ast.expr, what: str) -> ValueError:
    return ValueError(f"the part of the formula at character {node.col_offset + 1} {what}")


def _moderate(exponent: Expr, node: ast.expr) -> Expr:
    if exponent.is_Number and abs(exponent) > MAX_EXPONENT:
        raise _fault(node, f"has an exponent beyond {MAX_EXPONENT}")
    _expect_moderate_logarithms(exponent, node)
    return exponent


def _expect_moderate_logarithms(exponent: Expr, node: ast.expr) -> None:
    """SymPy turns exp(n log x) into x**n, and tries so in the exponent's parts as well."""
    for product in exponent.atoms(sympy.Mul):
        if product.has(sympy.log):
            _moderate(product.as_coeff_Mul(rational=True)[0], node)


def _checked(value: Expr, node: ast.expr) -> Expr:
    if not _is_finite(value):
        raise _fault(node, "is not a finite real number")
    for power in value.atoms(sympy.Pow):
        _moderate(power.exp, node)
    if any(max(abs(x.p), x.q).bit_length() > MAX_BITS for x in value.atoms(sympy.Rational)):
        raise _fault(node, "has too many digits")
    return value


def _is_finite(value: Expr) -> bool:
    if value.has(sympy.zoo, sympy.nan, sympy.oo, -sympy.oo, sympy.I):
        return False
    numbers = value.atoms(sympy.Number) if value.free_symbols else [value.evalf()]
    return all(number.is_Number and abs(number) < LARGEST for number in numbers)
