"""The peers. Each yields one or more ways to run a workload, and the fastest counts."""

import importlib.util
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from solvers.workloads import Array, Field, Library, State, Workload


@dataclass
class Runner:
    forward: Callable[[], Sequence[Array]]
    # The gradients of the state, the leader and the parameters, in that order.
    gradients: Callable[[], Sequence[Array]]
    tolerance: float = 1e-3


@dataclass
class Problem:
    """A workload's inputs and cotangent in the peers' layout."""

    state: State
    leader: Tensor | None
    parameters: Sequence[Tensor]
    cotangent: Sequence[Tensor]

    @property
    def inputs(self) -> list[Tensor]:
        return [*self.state, *([] if self.leader is None else [self.leader]), *self.parameters]


def _step_of(workload: Workload, field: Field, xp: Any) -> Field:
    h = workload.solver.step

    def moved(state: State, slope: State, by: float) -> State:
        return tuple(y + by * k for y, k in zip(state, slope, strict=True))

    def euler(state: State, head: Array, parameters: Sequence[Array]) -> State:
        position, speed = moved(state, field(state, head, parameters), h)
        return position, xp.clip(speed, 0, None)

    def rk4(state: State, head: Array, parameters: Sequence[Array]) -> State:
        k1 = field(state, head, parameters)
        k2 = field(moved(state, k1, h / 2), head, parameters)
        k3 = field(moved(state, k2, h / 2), head, parameters)
        k4 = field(moved(state, k3, h), head, parameters)
        slope = tuple(a + 2 * (b + c) + d for a, b, c, d in zip(k1, k2, k3, k4, strict=True))
        return moved(state, slope, h / 6)

    return euler if workload.solver.method == "euler" else rk4


def _torch_field(workload: Workload, device: torch.device) -> Field:
    def segment_sum(values: Tensor, index: Tensor, count: int) -> Tensor:
        return values.new_zeros(count, values.shape[1]).index_add(0, index, values)

    return workload.field_in(Library(torch, lambda x: torch.tensor(x, device=device), segment_sum))


def torch_runner(
    rollout: Callable[[], Sequence[Tensor]],
    inputs: Sequence[Tensor],
    cotangent: Sequence[Tensor],
    tolerance: float = Runner.tolerance,
) -> Runner:
    return Runner(
        torch.no_grad()(rollout),
        lambda: torch.autograd.grad(rollout(), inputs, cotangent),
        tolerance,
    )


def _torchdiffeq(workload: Workload, problem: Problem) -> Iterator[Runner]:
    from torchdiffeq import odeint

    device = problem.state[0].device
    field, h = _torch_field(workload, device), workload.solver.step
    every = workload.steps_per_output
    grid = h * torch.arange(len(workload.times) * every + 1, dtype=torch.float64, device=device)

    def rollout() -> Sequence[Tensor]:
        # Euler asks for each sample once and in order, which spares a look-up by time.
        heads = None if problem.leader is None else iter(problem.leader.unbind())

        def slope(_: Tensor, state: Tensor) -> Tensor:
            return torch.stack(field(state.unbind(), heads and next(heads), problem.parameters))

        path = odeint(slope, torch.stack(problem.state), grid, method=workload.solver.method)
        return path[every::every].unbind(1)

    # Its RK4 is the 3/8 rule: the same cost, and the same result up to truncation error.
    yield torch_runner(rollout, problem.inputs, problem.cotangent, tolerance=5e-2)


def _compile(workload: Workload, problem: Problem) -> Iterator[Runner]:
    step = _step_of(workload, _torch_field(workload, problem.state[0].device), torch)
    every = workload.steps_per_output
    # Ten Euler steps make one graph; one RK4 step is already that large.
    unrolled = every if workload.solver.method == "euler" else 1

    def advance(state: State, heads: Tensor | None, parameters: Sequence[Tensor]) -> State:
        for k in range(unrolled):
            state = step(state, None if heads is None else heads[k], parameters)
        return state

    torch.compiler.reset()
    compiled = torch.compile(advance, dynamic=False, fullgraph=True)
    calls = len(workload.times) * every // unrolled

    def rollout() -> Sequence[Tensor]:
        state, path = problem.state, []
        for heads in [None] * calls if problem.leader is None else problem.leader.split(unrolled):
            state = compiled(state, heads, problem.parameters)
            path.append(state)
        kept = path[every // unrolled - 1 :: every // unrolled]
        return [torch.stack(column) for column in zip(*kept, strict=True)]

    yield torch_runner(rollout, problem.inputs, problem.cotangent)


def _jax(workload: Workload, problem: Problem) -> Iterator[Runner]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_default_matmul_precision", "highest")
    device = jax.devices(problem.state[0].device.type)[0]

    def convert(x: Tensor) -> Array:
        return jax.device_put(np.asarray(x.detach().cpu()), device)

    def segment_sum(values: Array, index: Array, count: int) -> Array:
        return jax.ops.segment_sum(values, index, count, indices_are_sorted=True)

    field = workload.field_in(Library(jnp, jnp.asarray, segment_sum))
    inputs = jax.tree.map(
        convert, (tuple(problem.state), problem.leader, tuple(problem.parameters))
    )
    cotangent = tuple(convert(x) for x in problem.cotangent)
    outputs, every = len(workload.times), workload.steps_per_output

    def runner(step: Field) -> Runner:
        def rollout(state: State, leader: Array, parameters: Sequence[Array]) -> State:
            def to_next_output(state: State, heads: Array) -> tuple[State, State]:
                state, _ = jax.lax.scan(
                    lambda y, head: (step(y, head, parameters), None), state, heads, every
                )
                return state, state

            heads = None if leader is None else leader.reshape(outputs, every, *leader.shape[1:])
            return jax.lax.scan(to_next_output, state, heads, outputs)[1]

        forward = jax.jit(rollout)
        gradients = jax.jit(lambda g, *x: jax.tree.leaves(jax.vjp(rollout, *x)[1](g)))
        return Runner(
            lambda: jax.block_until_ready(forward(*inputs)),
            lambda: jax.block_until_ready(gradients(cotangent, *inputs)),
        )

    yield runner(_step_of(workload, field, jnp))
    yield runner(_step_of(workload, jax.checkpoint(field, prevent_cse=False), jnp))


PEERS = {"torchdiffeq": _torchdiffeq, "torch.compile": _compile, "jax": _jax}


def why_missing(peer: str, device: str) -> str | None:
    if peer == "torch.compile":
        return None if shutil.which(os.environ.get("CXX", "g++")) else "it needs a C++ compiler"
    if importlib.util.find_spec(peer) is None:
        return 'it is not installed; pip install ".[bench]"'
    if peer == "jax" and device == "cuda" and importlib.util.find_spec("jax_plugins") is None:
        return "this JAX has no CUDA support"
    return None
