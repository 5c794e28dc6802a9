"""A formula as the kernels take it: a list of instructions."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pineugode.ops._checks import expect_alike, expect_shape

# In the order of the enum in csrc/math/program.h.
OPERATIONS = (
    *("number", "add", "subtract", "multiply", "divide", "power", "max", "min"),
    *("sqrt", "exp", "log", "tanh"),
)
MAX_SLOTS = 256

Instruction = tuple[str, float, float]


class Program:
    """Straight-line arithmetic on variables and constants; `pineugode.Formula` writes these.

    Slots count the variables, then the constants, then the instructions' results. The last result
    is the program's value.

    Args:
        variables, constants: How many there are.
        instructions: Each is (operation, left slot, right slot), where an operation of one operand
            reads the left. ``("number", x, 0)`` is x. Leading instructions that read no variable
            run once per rollout.
    """

    def __init__(self, variables: int, constants: int, instructions: Sequence[Instruction]) -> None:
        first = variables + constants
        if variables < 1 or constants < 0 or not instructions:
            raise ValueError("a program needs a variable and an instruction")
        if first + len(instructions) > MAX_SLOTS:
            raise ValueError(
                f"a formula may have at most {MAX_SLOTS} variables, constants and operations, "
                f"not {first + len(instructions)}"
            )
        invariant = len(instructions) - 1
        for k, (operation, *operands) in enumerate(instructions):
            if operation not in OPERATIONS:
                raise ValueError(f"unknown operation {operation!r}; choose from {OPERATIONS}")
            if operation != "number":
                if not all(slot in range(first + k) for slot in operands):
                    raise ValueError(f"instruction {k} may read only the slots before {first + k}")
                if min(operands) < variables:
                    invariant = min(invariant, k)
        self.variables, self.constants = variables, constants
        self.instructions = tuple(instructions)
        self.settings = [float(variables), float(constants), float(invariant)]
        rows = [(OPERATIONS.index(name), left, right) for name, left, right in instructions]
        self.code = torch.tensor(rows, dtype=torch.float32, device="cpu")


def expect_program(
    program: Program, variables: int, constants: Tensor, like: Tensor, *rows: int
) -> None:
    """Require one shared row of constants, or `rows` of them."""
    if not isinstance(program, Program):
        raise TypeError(f"program must be a Program, not {type(program).__name__}")
    if program.variables != variables:
        raise ValueError(f"the program must have {variables} variables, not {program.variables}")
    expect_alike(state=like, constants=constants)
    shared = (program.constants,)
    expect_shape("constants", constants, shared, *([(*rows, *shared)] if rows else []))
