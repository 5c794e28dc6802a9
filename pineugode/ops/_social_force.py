"""The social force: its three terms, their sum, and a crowd that moves under it."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from pineugode.ops._checks import (
    Numbers,
    Sizes,
    checked_sizes,
    expect_alike,
    expect_dimensions,
    expect_positive,
    expect_shape,
    in_chunks,
    tensor_like,
)
from pineugode.ops._dispatch import runs_fused
from pineugode.ops._fallback.integrate import integrate, separate
from pineugode.ops._fallback.program import interpret
from pineugode.ops._fallback.social_force import crowd_force
from pineugode.ops._fused import FusedOp, Role
from pineugode.ops._program import Program
from pineugode.ops._solver import DEFAULT_SOLVER, Solver, Times
from pineugode.ops._tables import LARGE_SCENE
from pineugode.ops._walls import checked_walls, wall_begins, wall_obstacle, wall_spans

CUTOFF = 5.0

_Inputs = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]
ROLES = {
    "state": Role.DATA,
    "goal": Role.DATA,
    "parameters": Role.AGENT_ROW,
    "walls": Role.WALLS,
    "wall_begins": Role.CONSTANT,
}
_TERM = FusedOp(
    "social_force", ROLES, tile_agents=(256, 64), columns=lambda *_: (2,), is_crowd=True
)
_ROLLOUT = FusedOp("social_force_rollout", ROLES, tile_agents=(64, 64), is_crowd=True)


def goal_force(state: Tensor, goal: Tensor, parameters: Numbers) -> Tensor:
    """``(desired speed x direction of the goal - velocity) / relaxation time``, as [agents, 2].

    Within 0.5 m of the goal, the desired speed falls in proportion to the distance.

    Args:
        state: [agents, 4]: x, y (m), vx, vy (m/s).
        goal: [agents, 2], in m.
        parameters: (desired speed, relaxation time), as [2] or [agents, 2].
    """
    expect_dimensions("state", state, "agents", 4)
    parameters, chunks = _as_term(0, parameters, state), in_chunks(state.shape[0], LARGE_SCENE)
    inputs, sizes = checked_crowd(state, goal, parameters, chunks, None, None)
    return _evaluate(inputs, sizes, CUTOFF, with_goal=True, with_pairs=False)


def pair_force(
    position: Tensor, parameters: Numbers, *, sizes: Sizes | None = None, cutoff: float = CUTOFF
) -> Tensor:
    """The sum of ``strength x exp(-distance / range)`` away from each other agent: [agents, 2].

    Args:
        position: [agents, 2], in m.
        parameters: (strength in m/s², range in m) of the agent that is pushed, as [2] or
            [agents, 2].
        sizes: The number of agents in each scene; by default there is one scene.
        cutoff: The distance beyond which there is no force, in m; it may be ``math.inf``.
    """
    state = _at_rest(position)
    inputs, sizes = checked_crowd(
        state, position, _as_term(1, parameters, state), sizes, None, None
    )
    return _evaluate(inputs, sizes, cutoff, with_goal=False, with_pairs=True)


def wall_force(
    position: Tensor,
    walls: Tensor,
    parameters: Numbers,
    *,
    sizes: Sizes | None = None,
    wall_sizes: Sizes | None = None,
    cutoff: float = CUTOFF,
) -> Tensor:
    """The sum of ``strength x exp(-distance / range)`` away from each wall, as [agents, 2].

    `parameters` are (strength, range); `social_force` describes the other arguments.
    """
    state = _at_rest(position)
    parameters = _as_term(2, parameters, state)
    inputs, sizes = checked_crowd(state, position, parameters, sizes, walls, wall_sizes)
    return _evaluate(inputs, sizes, cutoff, with_goal=False, with_pairs=False)


def social_force(
    state: Tensor,
    goal: Tensor,
    parameters: Numbers,
    *,
    sizes: Sizes | None = None,
    walls: Tensor | None = None,
    wall_sizes: Sizes | None = None,
    cutoff: float = CUTOFF,
) -> Tensor:
    """The sum of `goal_force`, `pair_force` and `wall_force`: [agents, 2], in m/s².

    Args:
        state: [agents, 4]: x, y (m), vx, vy (m/s).
        goal: [agents, 2], in m.
        parameters: (desired speed, relaxation time, pair strength, pair range, wall strength,
            wall range), as [6] or [agents, 6].
        sizes: The number of agents in each scene; by default there is one scene.
        walls: [walls, 2, 2]: the two ends of each segment, in m.
        wall_sizes: The number of walls in each scene; by default all scenes share all walls.
        cutoff: The distance beyond which agents and walls exert no force, in m.
    """
    inputs, sizes = checked_crowd(state, goal, parameters, sizes, walls, wall_sizes)
    return _evaluate(inputs, sizes, cutoff, with_goal=True, with_pairs=True)


def social_force_rollout(
    state: Tensor,
    goal: Tensor,
    parameters: Numbers,
    times: Times,
    *,
    sizes: Sizes | None = None,
    walls: Tensor | None = None,
    wall_sizes: Sizes | None = None,
    cutoff: float = CUTOFF,
    solver: Solver = DEFAULT_SOLVER,
) -> Tensor:
    """Roll out crowds under `social_force`, giving [times, agents, 4] at the output `times` (s)."""
    inputs, sizes = checked_crowd(state, goal, parameters, sizes, walls, wall_sizes)
    expect_positive("cutoff", cutoff)
    if runs_fused(_ROLLOUT.name, inputs, solver.obstacle or wall_obstacle(inputs[3])):
        return _ROLLOUT.roll_out(inputs, [cutoff, 1.0, 1.0], sizes, times, solver)
    return roll_out_fallback(inputs, sizes, cutoff, times, solver)


def roll_out_fallback(
    inputs: Sequence[Tensor],
    sizes: Sizes,
    cutoff: float,
    times: Times,
    solver: Solver,
    program: Program | None = None,
) -> Tensor:
    """A `program` is the force between walkers, and its constants are the last input."""
    state, closed = inputs[0], separate(inputs[1:])
    goal, parameters, walls, begins = closed[:4]
    push = None if program is None else partial(interpret, program, constants=closed[4])
    scenes = checked_sizes(sizes, len(state))
    spans = wall_spans(begins, scenes, state.device)
    force = crowd_force(goal, parameters, walls, spans, scenes, cutoff, push=push)
    return integrate(lambda _, y: torch.cat([y[:, 2:], force(y)], 1), state, times, solver, closed)


def _evaluate(
    inputs: _Inputs, sizes: Sizes, cutoff: float, with_goal: bool, with_pairs: bool
) -> Tensor:
    expect_positive("cutoff", cutoff)
    if runs_fused(_TERM.name, inputs, wall_obstacle(inputs[3])):
        return _TERM.evaluate(inputs, [cutoff, float(with_goal), float(with_pairs)], sizes)
    scenes = checked_sizes(sizes, inputs[0].shape[0])
    spans = wall_spans(inputs[4], scenes, inputs[0].device)
    return crowd_force(*inputs[1:4], spans, scenes, cutoff, with_goal, with_pairs)(inputs[0])


def _at_rest(position: Tensor) -> Tensor:
    expect_dimensions("position", position, "agents", 2)
    return torch.nn.functional.pad(position, (0, 2))


def _as_term(term: int, parameters: Numbers, state: Tensor) -> Tensor:
    """Place one term's two parameters among all six; the rest are unused."""
    parameters = tensor_like(parameters, state)
    expect_shape("parameters", parameters, (2,), (state.shape[0], 2))
    return torch.nn.functional.pad(parameters, (2 * term, 4 - 2 * term), value=1.0)


def checked_crowd(
    state: Tensor,
    goal: Tensor,
    parameters: Numbers,
    sizes: Sizes | None,
    walls: Tensor | None,
    wall_sizes: Sizes | None,
) -> tuple[_Inputs, Sizes]:
    expect_dimensions("state", state, "agents", 4)
    agents = state.shape[0]
    sizes = [agents] if sizes is None else sizes
    parameters = tensor_like(parameters, state)
    expect_alike(state=state, goal=goal, parameters=parameters)
    expect_shape("goal", goal, (agents, 2))
    expect_shape("parameters", parameters, (6,), (agents, 6))
    walls = checked_walls(walls, state)
    if wall_sizes is not None and len(wall_sizes) != len(sizes):
        raise ValueError(f"wall_sizes has {len(wall_sizes)} scenes but sizes has {len(sizes)}")
    return (state, goal, parameters, walls, wall_begins(walls, wall_sizes)), sizes
