"""The graph ODE around a guiding velocity, whose agents keep clear of each other and of walls."""

import torch
from torch import Tensor

from pineugode.ops._avoidance import DEFAULT_AVOIDANCE, Avoidance
from pineugode.ops._checks import (
    Sizes,
    checked_sizes,
    expect_alike,
    expect_dimensions,
    expect_positive,
    expect_shape,
)
from pineugode.ops._dispatch import runs_fused
from pineugode.ops._fallback.graph import graph_field
from pineugode.ops._fallback.integrate import integrate, separate
from pineugode.ops._fallback.steered import steered_field, steering
from pineugode.ops._fused import FusedOp, Role
from pineugode.ops._graph import ROLES, GraphWeights, checked_graph, roll_out_padded
from pineugode.ops._solver import DEFAULT_SOLVER, STAGES, Solver, Times
from pineugode.ops._walls import checked_walls, wall_begins, wall_obstacle

_ROLLOUT = FusedOp(
    "steered_rollout",
    {
        **ROLES,
        "guide": Role.DATA,
        "free": Role.CONSTANT,
        "walls": Role.WALLS,
        "wall_begins": Role.CONSTANT,
    },
    tile_agents=(32, 32),
    is_crowd=True,
)


def steered_rollout(
    state: Tensor,
    heading: Tensor,
    weights: GraphWeights,
    guide: Tensor,
    times: Times,
    *,
    guide_step: float,
    radius: float,
    free: Tensor | None = None,
    walls: Tensor | None = None,
    avoidance: Avoidance = DEFAULT_AVOIDANCE,
    sizes: Sizes | None = None,
    solver: Solver = DEFAULT_SOLVER,
) -> Tensor:
    """Roll out the graph neural ODE around a guide, avoiding other agents and walls.

    An agent wants the velocity ``v = w + guide(t)``. `graph_rollout`'s field at (x, v, latent)
    gives the slopes of w and the latent vector. The position moves with v, corrected to dodge
    neighbours and to slide along walls. Under Euler's method no free agent crosses a wall.

    Args:
        state: [agents, 4 + latent] at time 0: x, y (m), w_x, w_y (m/s) and the latent vector.
        heading: [agents], in radians; it stays fixed.
        weights: With ``features = 2 + latent``.
        guide: [knots, agents, 2], in m/s: linear between knots, and held after the last.
        times: The output times, in s.
        guide_step: The time between knots, in s. The first is at time 0.
        radius: How far messages and dodging reach, in m.
        free: [agents], bool; by default all are. An agent that is not free keeps its w and moves
            with exactly v. It still sends and receives messages, and the others dodge it.
        walls: [walls, 2, 2]: the ends of segments, in m, shared by all scenes.
        avoidance: The distances to keep.
        sizes: The number of agents in each scene; by default there is one scene.
        solver: The method and its step.

    Returns:
        [times, agents, 4 + latent].
    """
    obstacle = checked_graph(state, heading, weights, radius) or solver.obstacle
    agents = state.shape[0]
    expect_alike(state=state, guide=guide)
    expect_dimensions("guide", guide, "knots", agents, 2)
    if guide.shape[0] == 0:
        raise ValueError("guide must have at least one knot")
    expect_positive("guide_step", guide_step)
    _check_free(free, state)
    walls = checked_walls(walls, state)
    keeping = _settings(avoidance, solver)
    sizes = [agents] if sizes is None else sizes
    inputs = (state, heading, *weights, guide, walls)
    if runs_fused(_ROLLOUT.name, inputs, obstacle or wall_obstacle(walls)):
        flags = state.new_ones(1) if free is None else free.to(state.dtype)
        rest, settings = (guide, flags, walls, wall_begins(walls)), [radius, guide_step, *keeping]
        return roll_out_padded(
            _ROLLOUT, state, heading, weights, rest, settings, sizes, times, solver
        )
    free = state.new_ones(agents, dtype=torch.bool) if free is None else free
    scenes, closed = checked_sizes(sizes, agents), separate(inputs[1:])
    graph = graph_field(closed[0], closed[1:-2], scenes, radius)
    steer = steering(free, closed[-1], scenes, radius, keeping)
    field = steered_field(graph, steer, closed[-2], guide_step, free)
    return integrate(field, state, times, solver, closed)


def _check_free(free: Tensor | None, state: Tensor) -> None:
    if free is None:
        return
    if not isinstance(free, Tensor) or free.dtype != torch.bool:
        raise TypeError("free must be a torch.Tensor of dtype bool")
    if free.device != state.device:
        raise ValueError(f"free is on {free.device} but state is on {state.device}")
    expect_shape("free", free, (state.shape[0],))


def _settings(avoidance: Avoidance, solver: Solver) -> list[float]:
    if not isinstance(avoidance, Avoidance):
        raise TypeError(f"avoidance must be an Avoidance, not {type(avoidance).__name__}")
    response = max(avoidance.response, solver.step if solver.method in STAGES else 0)
    return [avoidance.distance, avoidance.wall_distance, avoidance.look_ahead, response]
