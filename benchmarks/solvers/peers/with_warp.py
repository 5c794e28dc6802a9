"""Warp: the large crowd on a hash grid, with gradients from its tape."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
import warp as wp
from torch import Tensor

from solvers.fields.social_force import ARRIVAL, CONTACT
from solvers.fields.walls import PATCH, wall_table
from solvers.peers.runner import Runner, Task
from solvers.workloads import CUTOFF

wp.config.log_level = wp.LOG_WARNING


@wp.func
def _repulsion(offset: wp.vec2, decay: float) -> wp.vec2:
    distance = wp.sqrt(wp.max(wp.length_sq(offset), CONTACT * CONTACT))
    return offset * (wp.exp(distance * decay) / distance)


@wp.func
def _flat(point: wp.vec3) -> wp.vec2:
    return wp.vec2(point[0], point[1])


# Warp's adjoint does not replay a dynamic loop, so what a loop sums may only be used linearly in
# the same kernel. Hence the sums are stored, and `_advance` multiplies them by the strengths.
@wp.kernel
def _pushes(
    grid: wp.uint64,
    position: wp.array[wp.vec3],
    parameters: wp.array2d[float],
    corner: float,
    near: wp.array3d[int],
    walls: wp.array2d[float],
    pushes: wp.array[wp.vec4],
) -> None:
    i = wp.hash_grid_point_id(grid, wp.tid())  # Neighbouring threads read neighbouring cells.
    point = position[i]
    own = _flat(point)
    row = i % parameters.shape[0]
    decay, wall_decay = -1.0 / parameters[row, 3], -1.0 / parameters[row, 5]

    by_agents = wp.vec2()
    for j in wp.hash_grid_query(grid, point, CUTOFF):
        offset = own - _flat(position[j])
        if wp.length_sq(offset) <= CUTOFF * CUTOFF and j != i:
            by_agents += _repulsion(offset, decay)

    by_walls = wp.vec2()
    x = wp.clamp(int((own[0] - corner) / PATCH), 0, near.shape[0] - 1)
    y = wp.clamp(int((own[1] - corner) / PATCH), 0, near.shape[1] - 1)
    for slot in range(near.shape[2]):
        k = near[x, y, slot]
        start, along = own - wp.vec2(walls[k, 0], walls[k, 1]), wp.vec2(walls[k, 2], walls[k, 3])
        away = start - wp.clamp(wp.dot(start, along) * walls[k, 4], 0.0, 1.0) * along
        if wp.length_sq(away) <= CUTOFF * CUTOFF:
            by_walls += _repulsion(away, wall_decay)
    pushes[i] = wp.vec4(by_agents[0], by_agents[1], by_walls[0], by_walls[1])


@wp.kernel
def _advance(
    position: wp.array[wp.vec3],
    velocity: wp.array[wp.vec2],
    goal: wp.array[wp.vec2],
    parameters: wp.array2d[float],
    pushes: wp.array[wp.vec4],
    h: float,
    next_position: wp.array[wp.vec3],
    next_velocity: wp.array[wp.vec2],
) -> None:
    i = wp.tid()
    row = i % parameters.shape[0]
    x, v, push = position[i], velocity[i], pushes[i]
    way = goal[i] - _flat(x)
    wanted = way * (parameters[row, 0] / wp.sqrt(wp.max(wp.length_sq(way), ARRIVAL * ARRIVAL)))
    force = (wanted - v) / parameters[row, 1] + parameters[row, 2] * wp.vec2(push[0], push[1])
    next_position[i] = x + h * wp.vec3(v[0], v[1], 0.0)
    next_velocity[i] = v + h * (force + parameters[row, 4] * wp.vec2(push[2], push[3]))


def runner(task: Task, *, cell: float = CUTOFF) -> Runner:
    """`cell` is the width of the grid's cells, in m."""
    wp.init()
    workload, is_taped = task.workload, task.cotangent is not None
    device, every = wp.device_from_torch(task.device), workload.steps_per_output
    state, goal, constants = (x.detach().cpu().numpy() for x in workload.tensors.values())
    agents, held = len(state), []

    def array(values: np.ndarray, dtype: type, requires_grad: bool = is_taped) -> wp.array:
        held.append(wp.array(values, dtype=dtype, device=device, requires_grad=requires_grad))
        return held[-1]

    def arrays(columns: int, dtype: type, slots: Sequence[int]) -> list[wp.array]:
        made = {k: array(np.zeros((agents, columns), np.float32), dtype) for k in set(slots)}
        return [made[k] for k in slots]

    # The tape needs every step's arrays. Without it, only the outputs need their own.
    steps = range(workload.steps)
    slots = [k if is_taped or (k + 1) % every == 0 else -1 - k % 2 for k in steps]
    scratch = [k if is_taped else 0 for k in steps]
    position = [array(np.pad(state[:, :2], ((0, 0), (0, 1))), wp.vec3), *arrays(3, wp.vec3, slots)]
    velocity = [array(state[:, 2:], wp.vec2), *arrays(2, wp.vec2, slots)]
    pushes, goals = arrays(4, wp.vec4, scratch), array(goal, wp.vec2)
    # Many copies, so that the adjoint's sums neither contend for one address nor lose digits.
    parameters = array(np.tile(constants, (min(agents, 4096), 1)), float)
    table = wall_table(workload.options["walls"].cpu().numpy())
    walls = [table.corner, array(table.near, int, False), array(table.walls, float, False)]

    # One layer of cells, which the grid visits once although it searches in three dimensions.
    side = math.ceil((np.ptp(state[:, :2]) + 4 * CUTOFF) / cell)
    grid = wp.HashGrid(side, side, 1, device)

    def forward(tape: wp.Tape | None = None) -> None:
        for k in steps:
            grid.build(position[k], cell)
            seen = [grid.id, position[k], parameters, *walls]
            wp.launch(_pushes, agents, seen, [pushes[k]], device=device)
            if tape is not None:
                # A grid for each step would fail in a CUDA graph, where all share one descriptor.
                tape.record_func(partial(grid.build, position[k], cell), [])
            now = [position[k], velocity[k], goals, parameters, pushes[k]]
            after = [position[k + 1], velocity[k + 1]]
            wp.launch(_advance, agents, [*now, workload.solver.step], after, device=device)

    outputs = list(zip(position[every::every], velocity[every::every], strict=True))
    seeds = {}
    if is_taped:
        for (x, v), rows in zip(outputs, task.cotangent.cpu().numpy(), strict=True):
            seeds[x] = array(np.pad(rows[:, :2], ((0, 0), (0, 1))), wp.vec3, False)
            seeds[v] = array(rows[:, 2:], wp.vec2, False)

    def forward_and_backward() -> None:
        for x in (position[0], velocity[0], goals, parameters):
            x.grad.zero_()  # The adjoint kernels clear the other gradients as they use them.
        with wp.Tape() as tape:
            forward(tape)
        tape.backward(grads=seeds)

    def rows(x: wp.array, v: wp.array) -> Tensor:
        return torch.tensor(np.hstack([x.numpy()[:, :2], v.numpy()]))

    def to_ours(_: None) -> list[Tensor]:
        if not is_taped:
            return [torch.stack([rows(x, v) for x, v in outputs])]
        by_goal, by_copy = (torch.tensor(x.grad.numpy()) for x in (goals, parameters))
        return [rows(position[0].grad, velocity[0].grad), by_goal, by_copy.sum(0)]

    # A grid holds two buffers of ids and two of cells, with half to spare, and two bounds a cell.
    memory = 24 * agents + 8 * side**2
    memory += sum(x.capacity * (2 if x.requires_grad else 1) for x in held)
    call = forward_and_backward if is_taped else forward
    return Runner(_captured(call, device) if device.is_cuda else call, to_ours, lambda: memory)


def _captured(call: Callable[[], None], device: wp.Device) -> Callable[[], None]:
    call()  # Compiles, and lets the grids' sort make its scratch space.
    with wp.ScopedCapture(device) as capture:
        call()

    def replay(_owner_of_the_arrays: object = call) -> None:
        wp.capture_launch(capture.graph)
        wp.synchronize_device(device)

    return replay
