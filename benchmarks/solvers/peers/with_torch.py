"""torchdiffeq and torch.compile."""

from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from solvers.fields.problem import Array, Arrays, Library, Problem, stage_drives, step_of
from solvers.peers.runner import Runner, Task, converted, problem_of, waiting

# (state, drive, parameters, indices) -> each state array's path
Rollout = Callable[[Arrays, Array, Arrays, Arrays], Sequence[Tensor]]
Results = list[Sequence[Tensor]]  # for each part


def _repeat(function: Callable[[Array], Array], value: Array, times: int) -> Array:
    for _ in range(times):
        value = function(value)
    return value


LIBRARY = Library(
    torch,
    torch.rsqrt,
    torch.relu,
    torch.Tensor.detach,
    take=lambda values, index: values.index_select(0, index),
    add_at=lambda total, index, values: total.index_add(0, index, values),
    nonzero=lambda mask, size: mask.nonzero_static(size=size, fill_value=len(mask) - 1)[:, 0],
    repeat=_repeat,
    rematerialised=lambda function: function,  # torch.compile decides that for itself.
)


def _problem(task: Task, block: int | None, **layout: Any) -> Problem:
    """`block` scenes are finished at a time, so that their values stay in the cache."""
    return problem_of(task, -(-len(task.workload.sizes) // block) if block else 1, **layout)


def torchdiffeq(task: Task, *, block: int | None = None, **layout: Any) -> Runner:
    from torchdiffeq import odeint
    from torchdiffeq._impl import fixed_grid, rk_common

    workload, problem = task.workload, _problem(task, block, **layout)
    field, solver, every = problem.field_in(LIBRARY), workload.solver, workload.steps_per_output
    grid = solver.step * torch.arange(workload.steps + 1, dtype=torch.float64, device=task.device)
    is_uniform = len({x.shape for x in problem.state}) == 1

    def stages(drive: Tensor) -> list[Tensor]:
        if solver.method == "euler":
            return [drive]
        start, middle, end = stage_drives(drive)
        return [start, middle, middle, end]

    def rollout(state: Arrays, drive: Array, *rest: Arrays) -> Sequence[Tensor]:
        # A fixed grid asks for each stage once and in order, which spares a look-up by time.
        drives = iter([] if drive is None else [x for step in drive for x in stages(step)])

        def slope(_: Tensor, y: Arrays) -> Arrays:
            if is_uniform:
                return torch.stack(field(y.unbind(), next(drives, None), *rest))
            return field(y, next(drives, None), *rest)

        # Its "rk4" is the 3/8 rule. Its classical rule costs the same, and can be checked closely.
        with mock.patch.object(fixed_grid, "rk4_alt_step_func", rk_common.rk4_step_func):
            start = torch.stack(state) if is_uniform else state
            path = odeint(slope, start, grid, method=solver.method)
        return path[every::every].unbind(1) if is_uniform else [x[every::every] for x in path]

    return _runner(task, problem, rollout, captured=False)


def compiled(
    task: Task,
    *,
    steps: int = 1,
    block: int | None = None,
    options: dict[str, Any] | None = None,
    **layout: Any,
) -> Runner:
    """`steps` are compiled as one graph; 0 compiles the field alone. `options` are Inductor's.

    On a GPU, the whole rollout and its backward pass are then captured as one CUDA graph.
    """
    workload, problem = task.workload, _problem(task, block, **layout)
    compile_it = torch.compile(dynamic=False, fullgraph=steps > 0, options=options)

    # One round of the dodge compiles in a third of the time of six, and runs about as fast.
    @torch.compiler.disable
    def repeat(function: Callable[[Array], Array], value: Array, times: int) -> Array:
        return _repeat(compile_it(function), value, times)

    field, span = problem.field_in(LIBRARY._replace(repeat=repeat)), max(1, steps)
    step = step_of(field if steps else compile_it(field), workload.solver, LIBRARY)

    def advance(state: Arrays, drives: Array, *rest: Arrays) -> Arrays:
        for k in range(span):
            state = step(state, None if drives is None else drives[k], *rest)
        return state

    advance = compile_it(advance) if steps else advance
    every = workload.steps_per_output // span

    def rollout(state: Arrays, drive: Array, *rest: Arrays) -> Sequence[Tensor]:
        path = []
        for drives in [None] * (workload.steps // span) if drive is None else drive.split(span):
            state = advance(state, drives, *rest)
            path.append(state)
        return [torch.stack(column) for column in zip(*path[every - 1 :: every], strict=True)]

    return _runner(task, problem, rollout, captured=task.device.type == "cuda")


def _runner(task: Task, problem: Problem, rollout: Rollout, captured: bool) -> Runner:
    with_gradients = task.cotangent is not None
    cotangents = problem.cotangent(task.cotangent) if with_gradients else []

    def call_for(part: int) -> Callable[[], Sequence[Tensor]]:
        def leaf(x: Tensor) -> Tensor:
            x = x[part].detach().clone(memory_format=torch.contiguous_format)
            return x.requires_grad_(with_gradients)

        state, parameters = tuple(map(leaf, problem.state)), tuple(map(leaf, problem.parameters))
        drive = None if problem.drive is None else leaf(problem.drive)
        indices = tuple(x[part].contiguous() for x in problem.indices)
        leaves = [*state, *([] if drive is None else [drive]), *parameters]
        arguments, cotangent = (state, drive, parameters, indices), [x[part] for x in cotangents]
        if with_gradients:
            return lambda: torch.autograd.grad(rollout(*arguments), leaves, cotangent)
        return torch.no_grad()(lambda: rollout(*arguments))

    def call() -> Results:
        return [own() for own in calls]

    def set_cotangent(ours: Tensor) -> None:
        for old, new in zip(cotangents, problem.cotangent(ours), strict=True):
            old.copy_(new)

    def to_ours(results: Results) -> Sequence[Tensor]:
        return converted(task, problem, [torch.stack(x) for x in zip(*results, strict=True)])

    calls = [call_for(part) for part in range(len(problem.state[0]))]
    if not captured:
        return Runner(waiting(call, task.device), to_ours, None, set_cotangent)
    replay, peak = _captured(call)
    return Runner(waiting(replay, task.device), to_ours, lambda: peak, set_cotangent)


def _captured(call: Callable[[], Results]) -> tuple[Callable[[], Results], int]:
    """A replay of the call, and the bytes that its graph holds."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):  # Compilation and autotuning cannot be captured.
        call()
        call()
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    with torch.cuda.graph(graph, stream=stream):
        results = call()

    def replay() -> Results:
        graph.replay()
        return results

    return replay, torch.cuda.max_memory_allocated() - before
