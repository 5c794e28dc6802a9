"""A formula as a trainable module."""

import itertools
import keyword
from collections import Counter
from collections.abc import Mapping, Sequence

import sympy
import torch
from sympy import Expr, Symbol
from torch import Tensor, nn

from pineugode import ops
from pineugode.formulas import expressions, reading
from pineugode.formulas.compiling import compiled
from pineugode.formulas.effort import limited_effort

CAR_VARIABLES = ("s", "v", "dv")
PAIR_VARIABLES = ("d", "dv")


class Formula(nn.Module):
    """A formula in SI units, whose constants train. Reading it never executes code.

    Args:
        text: Such as ``"0.4*(s - 2.0 - T*v) - 0.6*dv"``. Named constants and decimal numbers
            train. Integers are fixed, and so are exponents such as 0.5 or 2.0.
        constants: The starting value of each named constant.
        variables: The arguments, in order. By default these are a car's gap, speed and closing
            speed (s, v, dv); or, if the text has d, two walkers' distance and closing speed
            (d, dv).
    """

    @limited_effort()
    def __init__(
        self,
        text: str,
        constants: Mapping[str, float] | None = None,
        variables: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        used, named = reading.names_in(text), dict(constants or {})
        is_pair = "d" in used and "d" not in named
        self.variables = tuple(variables or (PAIR_VARIABLES if is_pair else CAR_VARIABLES))
        _check_names(self.variables, named, used)
        spare = (f"c{k}" for k in itertools.count() if f"c{k}" not in {*used, *self.variables})
        values = dict(named)

        def decimal(value: float) -> Symbol:
            values[name := next(spare)] = value
            return Symbol(name)

        self._template = reading.read(text, [*self.variables, *named], decimal)
        self._symbols = tuple(map(Symbol, values))
        self._source = {"text": text, "constants": named, "variables": self.variables}
        self._initial = values
        self.program = compiled(self._template, tuple(map(Symbol, self.variables)), self._symbols)
        reading.expect_finite(self._template, {Symbol(name): x for name, x in values.items()})
        # In shares of each starting value, so that one learning rate suits 30 and 0.000002.
        self.change = nn.Parameter(torch.zeros(len(values)))

    def values(self) -> Tensor:
        """The constants as `program` takes them, with gradients."""
        initial = self.change.new_tensor(list(self._initial.values()))
        return initial + torch.where(initial == 0, 1, initial) * self.change

    def constants(self) -> dict[str, float]:
        """Decimal numbers are called c0, c1 and so on, from left to right."""
        changes = zip(self._initial.items(), self.change.tolist(), strict=True)
        return {name: start + (start or 1) * change for (name, start), change in changes}

    def forward(self, *variables: Tensor | float) -> Tensor:
        """The value, element by element. The arguments broadcast."""
        if len(variables) != len(self.variables):
            raise ValueError(f"the formula takes {self.variables}, but got {len(variables)} values")
        given = (torch.as_tensor(x, device=self.change.device) for x in variables)
        points = torch.stack(torch.broadcast_tensors(*given), -1)
        points = points.to(torch.promote_types(points.dtype, self.change.dtype))
        rows = points.reshape(-1, len(variables))
        return ops.formula_value(rows, self.program, self.values().to(rows)).view(points.shape[:-1])

    def expression(self) -> Expr:
        """With the current values, in the form that the rest of the library works on."""
        values = dict(zip(self._symbols, self.constants().values(), strict=True))
        return expressions.together(self._template, values)

    def rounded(self, digits: int = 6) -> "Formula":
        """A new formula, with this many significant digits in each number."""
        short = expressions.rounded(self.expression(), digits)
        return Formula(expressions.as_text(short), variables=self.variables)

    def to_sympy(self) -> Expr:
        return expressions.in_plain_sympy(self.expression())

    def to_latex(self, digits: int = 4) -> str:
        short = expressions.in_plain_sympy(expressions.rounded(self.expression(), digits))
        return sympy.latex(short, symbol_names={Symbol("dv"): r"\Delta v"})

    def to_python(self) -> str:
        """The source of a function `law` of plain numbers, which needs only `math`."""
        body = sympy.pycode(self.to_sympy())
        return f"import math\n\n\ndef law({', '.join(self.variables)}):\n    return {body}\n"

    @property
    def size(self) -> int:
        """SymPy's `count_ops` of the text."""
        return expressions.size_of(self.expression())

    def source(self) -> dict[str, object]:
        """The arguments that build this formula again, as it was before training."""
        return dict(self._source)

    def __str__(self) -> str:
        """Text that both `Formula` and SymPy read."""
        return expressions.as_text(self.expression())

    def extra_repr(self) -> str:
        return str(self)


def _check_names(variables: Sequence[str], constants: Mapping[str, float], used: set[str]) -> None:
    for name, count in Counter([*variables, *constants]).items():
        if not name.isidentifier() or keyword.iskeyword(name) or count > 1:
            raise ValueError(f"{name!r} must be a name, and of only one variable or constant")
    # In the exports, these would stand for something else.
    if taken := {*variables} & {"math", "pi", "E", *reading.FUNCTIONS}:
        raise ValueError(f"a variable cannot be called {min(taken)}; choose another name")
    for name, value in constants.items():
        if name not in used:
            raise ValueError(f"the formula has no constant {name!r}")
        if not reading.is_moderate(value):
            raise ValueError(f"the constant {name} must be a finite number, not {value!r}")
