"""From an engine's own expressions to a front of Python expressions in the caller's terms."""

import ast
from collections.abc import Iterable, Mapping

import numpy as np

FUNCTIONS = {"sqrt": np.sqrt, "exp": np.exp, "tanh": np.tanh, "log": np.log}
_POWERS = {"square": 2, "cube": 3, "quart": 4}


def rewrite(
    text: str, variables: Mapping[str, tuple[str, float]], scale: float, operators: str
) -> str | None:
    """`scale` times `text`, with each variable as name / scale. None if it breaks the rules."""
    tree = _Rewriter(variables).visit(ast.parse(text.replace("^", "**"), mode="eval").body)
    nodes = list(ast.walk(tree))
    functions = ["sqrt"] if operators == "paper" else FUNCTIONS
    known = {*functions, *(name for name, _ in variables.values())}
    # This also finds constants that were printed as inf or nan.
    if any(isinstance(node, ast.Name) and node.id not in known for node in nodes):
        return None
    if operators == "paper" and sum(_power(node) > 0 for node in nodes) > 1:
        return None
    return ast.unparse(_times(scale, tree))


def pareto_front(
    candidates: Iterable[tuple[int, str]], columns: Mapping[str, np.ndarray], target: np.ndarray
) -> list[str]:
    """Of (size, text), those that fit better than any smaller one, after the best constant."""
    front, best = {0: repr(float(target.mean()))}, target.var()
    for size, text in sorted(set(candidates)):
        try:
            with np.errstate(all="ignore"):
                error = np.mean((eval(text, {**FUNCTIONS, **columns}) - target) ** 2)
        except ArithmeticError:
            continue
        if error < best * (1 - 1e-9):  # by more than rounding
            front[size], best = text, error
    return list(front.values())


class _Rewriter(ast.NodeTransformer):
    def __init__(self, variables: Mapping[str, tuple[str, float]]) -> None:
        self.variables = variables

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self.variables:
            return node
        name, scale = self.variables[node.id]
        return _times(1 / scale, ast.Name(name))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        argument, function = self.visit(node.args[0]), ast.unparse(node.func)
        if function in _POWERS:
            return _raised(argument, _POWERS[function])
        return ast.Call(node.func, [argument], [])

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return _raised(node.left, power) if (power := _power(node)) else node


def _power(node: ast.AST) -> int:
    """The exponent, or 0 if `node` is no power."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
        return int(ast.literal_eval(node.right))
    return 0


def _raised(base: ast.expr, power: int) -> ast.expr:
    # The square of a square is Operon's only way to write a fourth power.
    if isinstance(base, ast.BinOp) and _power(base) == power == 2:
        base, power = base.left, 4
    return ast.BinOp(base, ast.Pow(), ast.Constant(power))


def _times(factor: float, node: ast.expr) -> ast.expr:
    return node if factor == 1 else ast.BinOp(ast.Constant(factor), ast.Mult(), node)
