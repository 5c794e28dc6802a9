"""Text to expression. Python parses the text, and nothing evaluates it."""

import ast
import math
import operator
from collections.abc import Callable, Collection
from functools import reduce

import sympy
from sympy import Expr

from pineugode.formulas.expressions import Larger, Smaller

MAX_CHARACTERS = 4000
MAX_DEPTH = 100
# Exact powers of exact numbers grow without bound.
MAX_EXPONENT = 32
MAX_BITS = 512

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
_ALLOWED = f"numbers, names, + - * / ** and {', '.join([*_UNARY, *_EXTREMES])}"


def names_in(text: str) -> set[str]:
    """Of variables and constants."""
    nodes = list(ast.walk(_parsed(text)))
    functions = {node.func for node in nodes if isinstance(node, ast.Call)}
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}


def read(text: str, names: Collection[str], decimal: Callable[[float], Expr] = sympy.Float) -> Expr:
    """The expression, with a symbol for each of `names` and `decimal(x)` for each decimal number.

    Integers are exact, and so are exponents such as 0.5 or 2.0.
    """

    def build(node: ast.expr, depth: int, is_exponent: bool = False) -> Expr:
        if depth > MAX_DEPTH:
            raise ValueError(f"a formula may nest at most {MAX_DEPTH} operations deep")
        deeper = depth + 1
        match node:
            case ast.Constant(value=bool()):
                raise _refusal(node)
            case ast.Constant(value=int(number)):
                result = sympy.Integer(number)
            case ast.Constant(value=float(number)) if math.isfinite(number):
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
                result = _OPERATORS[type(sign)](build(inner, deeper, is_exponent))
            case ast.BinOp(op=ast.Pow(), left=left, right=right):
                result = build(left, deeper) ** _checked(build(right, deeper, True), node, True)
            case ast.BinOp(op=sign, left=left, right=right) if type(sign) in _OPERATORS:
                result = _OPERATORS[type(sign)](build(left, deeper), build(right, deeper))
            case ast.Call(func=ast.Name(id=name), args=[inner], keywords=[]) if (
                name.lower() in _UNARY
            ):
                result = _UNARY[name.lower()](_moderate(build(inner, deeper), node, name))
            case ast.Call(func=ast.Name(id=name), args=[_, _, *_] as parts, keywords=[]) if (
                name.lower() in _EXTREMES
            ):
                result = reduce(_EXTREMES[name.lower()], (build(part, deeper) for part in parts))
            case _:
                raise _refusal(node)
        return _checked(result, node)

    return build(_parsed(text), 0)


def _parsed(text: str) -> ast.expr:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"a formula may have {MAX_CHARACTERS} characters, not {len(text)}")
    try:
        # Python would give ^ a lower precedence than +.
        return ast.parse(" ".join(text.replace("^", "**").split()), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "it nests too deeply"
        raise ValueError(f"cannot read the formula {text[:80]!r}: {reason}") from None


def _refusal(node: ast.expr) -> ValueError:
    place = f"at character {node.col_offset + 1}"
    return ValueError(f"the formula has something else {place} than {_ALLOWED}")


def _moderate(argument: Expr, node: ast.expr, function: str) -> Expr:
    """SymPy turns exp(n log x) into the power x**n."""
    if function.lower() == "exp":
        for term in sympy.Add.make_args(argument):
            if term.has(sympy.log):
                _checked(term.as_coeff_Mul()[0], node, is_exponent=True)
    return argument


def _checked(value: Expr, node: ast.expr, is_exponent: bool = False) -> Expr:
    place = f"the part of the formula at character {node.col_offset + 1}"
    exponents = [power.exp for power in value.atoms(sympy.Pow)] + [value] * is_exponent
    if any(x.is_Number and not abs(x) <= MAX_EXPONENT for x in exponents if x is not sympy.nan):
        raise ValueError(f"{place} has an exponent beyond {MAX_EXPONENT}")
    if any(max(abs(x.p), x.q).bit_length() > MAX_BITS for x in value.atoms(sympy.Rational)):
        raise ValueError(f"{place} has too many digits")
    if value.has(sympy.zoo, sympy.nan, sympy.oo, -sympy.oo, sympy.I):
        raise ValueError(f"{place} is not a finite real number")
    if not value.free_symbols:
        number = value.evalf()
        if not (number.is_Number and abs(number) < 1e38):
            raise ValueError(f"{place} is not a finite real number")
    return value
