"""Formulas that are data: as a term, a car-following law and a force between walkers."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pineugode.ops import _platoon, _social_force
from pineugode.ops._checks import (
    Numbers,
    Sizes,
    expect_alike,
    expect_dimensions,
    expect_positive,
    expect_shape,
    in_chunks,
    tensor_like,
)
from pineugode.ops._dispatch import runs_fused
from pineugode.ops._fallback.platoon import CONTACT_GAP, capped
from pineugode.ops._fallback.program import interpret
from pineugode.ops._fused import FusedOp, Role
from pineugode.ops._program import Program, expect_program
from pineugode.ops._solver import DEFAULT_SOLVER, Solver, Times
from pineugode.ops._walls import wall_obstacle

_FORMULA = {"constants": Role.AGENT_ROW, "code": Role.CONSTANT}
_TERM = FusedOp(
    "formula_value", {"variables": Role.DATA, **_FORMULA}, (128, 128), columns=lambda *_: ()
)
_PLATOON_ROLLOUT = FusedOp(
    "formula_platoon_rollout",
    {**_platoon.ROLES, **_FORMULA},
    tile_agents=(128, 32),
    check_times=_platoon.check_leader_lasts,
)
_CROWD_ROLLOUT = FusedOp(
    "formula_crowd_rollout", {**_social_force.ROLES, **_FORMULA}, (64, 64), is_crowd=True
)


def formula_value(variables: Tensor, program: Program, constants: Numbers) -> Tensor:
    """A program's value for each row.

    Args:
        variables: [rows, the program's variables].
        program: The formula.
        constants: [the program's constants], or one such row for each row of `variables`.
    """
    expect_dimensions("variables", variables, "rows", "variables")
    rows, constants = variables.shape[0], tensor_like(constants, variables)
    expect_program(program, variables.shape[1], constants, variables, rows)
    if not runs_fused(_TERM.name, (variables, constants)):
        return interpret(program, variables.unbind(1), constants)
    inputs = (variables, constants, program.code)
    return _TERM.evaluate(inputs, program.settings, in_chunks(rows, 512))


def formula_platoon_rollout(
    state: Tensor,
    leader: Tensor,
    program: Program,
    constants: Numbers,
    times: Times,
    *,
    leader_step: float,
    sizes: Sizes | None = None,
    length: Numbers = 0.0,
    solver: Solver = DEFAULT_SOLVER,
    max_braking: float = _platoon.MAX_BRAKING,
) -> Tensor:
    """Roll out platoons whose acceleration is a program of (gap, speed, closing speed).

    `constants` are one row for all cars, or a row for each. Braking is capped as IDM's is. The
    other arguments and the result are those of `idm_rollout`.
    """
    sizes, length = _platoon.checked_platoons(state, leader, leader_step, sizes, length)
    constants = tensor_like(constants, state)
    expect_alike(state=state, leader=leader, length=length)
    expect_program(program, 3, constants, state, state.shape[0])
    expect_positive("max_braking", max_braking)
    inputs = (state, leader, length, constants)
    if runs_fused(_PLATOON_ROLLOUT.name, inputs, solver.obstacle):
        settings = [leader_step, max_braking, *program.settings]
        return _PLATOON_ROLLOUT.roll_out((*inputs, program.code), settings, sizes, times, solver)

    def law(own: Sequence[Tensor], gap: Tensor, speed: Tensor, closing: Tensor) -> Tensor:
        free = interpret(program, (gap.clamp(min=CONTACT_GAP), speed, closing), own[0])
        return capped(free, gap, max_braking)

    return _platoon.roll_out_fallback(law, inputs, leader_step, sizes, times, solver)


def formula_crowd_rollout(
    state: Tensor,
    goal: Tensor,
    parameters: Numbers,
    program: Program,
    constants: Numbers,
    times: Times,
    *,
    sizes: Sizes | None = None,
    walls: Tensor | None = None,
    wall_sizes: Sizes | None = None,
    cutoff: float = _social_force.CUTOFF,
    solver: Solver = DEFAULT_SOLVER,
) -> Tensor:
    """Roll out crowds whose pair force is a program of (distance, closing speed).

    A positive value, in m/s², pushes the two apart. `constants` are one row for everyone.
    `parameters` are (desired speed, relaxation time, wall strength, wall range), as [4] or
    [agents, 4]. The other arguments and the result are those of `social_force_rollout`.
    """
    expect_dimensions("state", state, "agents", 4)
    parameters, constants = tensor_like(parameters, state), tensor_like(constants, state)
    expect_shape("parameters", parameters, (4,), (state.shape[0], 4))
    expect_program(program, 2, constants, state)
    expect_positive("cutoff", cutoff)
    unused = torch.ones_like(parameters[..., :2])
    parameters = torch.cat([parameters[..., :2], unused, parameters[..., 2:]], -1)
    inputs, sizes = _social_force.checked_crowd(state, goal, parameters, sizes, walls, wall_sizes)
    obstacle = solver.obstacle or wall_obstacle(inputs[3])
    if runs_fused(_CROWD_ROLLOUT.name, (*inputs, constants), obstacle):
        arrays = (*inputs, constants, program.code)
        settings = [cutoff, 1.0, 1.0, *program.settings]
        return _CROWD_ROLLOUT.roll_out(arrays, settings, sizes, times, solver)
    return _social_force.roll_out_fallback(
        (*inputs, constants), sizes, cutoff, times, solver, program
    )
