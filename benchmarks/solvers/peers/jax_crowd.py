"""What JAX's forms of the large crowd share: all but the search for neighbours."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import torch
from jax import lax
from torch import Tensor

from solvers.fields.problem import Array, Arrays, for_each_part
from solvers.fields.social_force import goal_force, repulsion
from solvers.fields.walls import PATCH, WallTable, wall_table
from solvers.peers.runner import Runner, Task
from solvers.peers.with_jax import Function, checkpoint, library, over_parts

LIBRARY = library()


def _from_walls(table: WallTable, position: Arrays, decay: Array, unroll: bool) -> Arrays:
    side, take = len(table.near), LIBRARY.take
    i, j = (jnp.clip(((x - table.corner) / PATCH).astype("int32"), 0, side - 1) for x in position)

    def one_wall(total: Arrays, walls: Array) -> tuple[Arrays, None]:
        wall = take(walls, i * side + j)
        x, y, along_x, along_y, inverse = (take(jnp.array(c), wall) for c in table.walls.T)
        dx, dy = position[0] - x, position[1] - y
        fraction = jnp.clip((dx * along_x + dy * along_y) * inverse, 0, 1)
        dx, dy = dx - fraction * along_x, dy - fraction * along_y
        push = repulsion(LIBRARY, dx, dy, decay)
        return (total[0] + push * dx, total[1] + push * dy), None

    zeros, near = tuple(map(jnp.zeros_like, position)), table.near.reshape(side * side, -1).T
    return lax.scan(checkpoint(one_wall), zeros, near, unroll=unroll)[0]


def euler_step(task: Task) -> Function:
    """The function from the state, goals, parameters and pair sums to the next state."""
    table, h = wall_table(task.workload.options["walls"].cpu().numpy()), task.workload.solver.step

    def step(state: Arrays, goal: Arrays, p: Array, by_agents: Arrays) -> Arrays:
        pull = goal_force(LIBRARY, state, goal, p)
        by_walls = _from_walls(table, state[:2], -1 / p[5], task.device.type == "cuda")
        force = [pull[k] + p[2] * by_agents[k] + p[4] * by_walls[k] for k in range(2)]
        return tuple(y + h * k for y, k in zip(state, (*state[2:], *force), strict=True))

    return step


def known_positions(task: Task) -> Tensor:
    """[times, agents, 2], from the start on."""
    return torch.cat([task.workload.inputs["state"].detach()[None], task.path])[..., :2]


def over_agents(task: Task, devices: list[Any], rollout: Function, indices: Arrays = ()) -> Runner:
    """Compile `rollout(state, goal, parameters, indices)`, with the agents dealt out."""
    state, goal, parameters = task.workload.tensors.values()
    agents, parts = len(state), len(devices)

    def columns(rows: Tensor) -> tuple[Tensor, ...]:
        """[..., agents, columns] as [parts, ..., agents of a part] for each column."""
        rows = torch.nn.functional.pad(rows, (0, 0, 0, -agents % parts))
        return rows.unflatten(-2, (parts, -1)).movedim(-3, 0).unbind(-1)

    def rows(columns: Sequence[Tensor]) -> Tensor:
        return torch.stack(list(columns), -1).movedim(0, -3).flatten(-3, -2)[..., :agents, :]

    def to_ours(found: Sequence[Tensor]) -> list[Tensor]:
        if task.cotangent is None:
            return [rows(found)]
        return [rows(found[:4]), rows(found[4:6]), found[6].sum(0)]

    inputs = columns(state), columns(goal), *for_each_part([parameters], parts)
    return over_parts(task, devices, rollout, (inputs, indices), columns, to_ours)
