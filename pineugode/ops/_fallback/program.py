"""A formula's instructions: the twin of csrc/math/program.h."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pineugode.ops._program import Program


def _power(base: Tensor, exponent: Tensor) -> Tensor:
    power = (exponent * torch.where(base == 0, 1e-30, base).log()).exp()
    return torch.where((base == 0) & (exponent > 0), 0, power)


_OPERATIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "divide": torch.div,
    "power": _power,
    "max": lambda a, b: torch.where((b > a) | b.isnan(), b, a),
    "min": lambda a, b: torch.where((b < a) | b.isnan(), b, a),
    "sqrt": lambda a, _: torch.where(a == 0, 0, torch.where(a == 0, 1, a).sqrt()),
    "exp": lambda a, _: a.exp(),
    "log": lambda a, _: a.log(),
    "tanh": lambda a, _: a.tanh(),
}


def interpret(program: Program, variables: Sequence[Tensor], constants: Tensor) -> Tensor:
    slots = [*variables, *constants.unbind(-1)]
    for operation, left, right in program.instructions:
        if operation == "number":
            slots.append(variables[0].new_full((), left))
        else:
            slots.append(_OPERATIONS[operation](slots[int(left)], slots[int(right)]))
    # Every input is in the graph, so that an unused one has a gradient of zero, as in the kernels.
    inputs = sum(variables, constants.sum(-1))
    return torch.where(torch.ones_like(inputs, dtype=torch.bool), slots[-1], inputs)
