"""JAX: the whole rollout, and its gradient, as one `jit` of `scan`."""

import os
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from jax import lax
from jax.sharding import NamedSharding, PartitionSpec
from torch import Tensor

from solvers.fields.problem import Array, Arrays, Library, step_of
from solvers.peers.jax_shifts import around_the_ring
from solvers.peers.runner import Runner, Task, converted, problem_of

Function = Callable[..., Any]
# These spare the checks on indices that are known to be valid.
IN_BOUNDS = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
FROM_ZERO = {"allow_negative_indices": False}


def devices_for(device: torch.device, flags: str) -> list[Any]:
    """On a CPU, one JAX device for each of torch's threads. XLA reads its flags once a process."""
    os.environ["XLA_FLAGS"] = f"{flags} {os.environ.get('XLA_FLAGS', '')}"
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.95")
    jax.config.update("jax_default_matmul_precision", "highest")  # No TF32.
    if device.type == "cuda":
        return jax.devices("cuda")[:1]
    if jax.config.jax_num_cpu_devices < 1:
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_num_cpu_devices", torch.get_num_threads())
    return jax.devices("cpu")


def checkpoint(function: Function) -> Function:
    return jax.checkpoint(function, prevent_cse=False)


def library(remat: Collection[str] = (), on_gpu: bool = False) -> Library:
    def nonzero_at_once(mask: Array, size: int) -> Array:
        slot = jnp.where(mask, jnp.cumsum(mask, dtype=jnp.int32) - 1, size)
        return jnp.full(size, len(mask) - 1).at[slot].set(jnp.arange(len(mask)), mode="drop")

    def nonzero_in_turn(mask: Array, size: int) -> Array:
        def keep(carry: Arrays, entry: Arrays) -> tuple[Arrays, None]:
            (kept, count), (is_set, index) = carry, entry
            kept = lax.dynamic_update_index_in_dim(kept, index, count, 0, **FROM_ZERO)
            return (kept, count + is_set), None

        start = jnp.zeros(size + 1, jnp.int32), jnp.int32(0)
        kept, count = lax.scan(keep, start, (mask, jnp.arange(len(mask))))[0]
        return jnp.where(jnp.arange(size) < count, kept[:size], len(mask) - 1)

    def repeat(function: Function, value: Array, times: int) -> Array:
        function = checkpoint(function) if "round" in remat else function
        return lax.scan(lambda x, _: (function(x), None), value, length=times, unroll=on_gpu)[0]

    return Library(
        jnp,
        lax.rsqrt,
        jax.nn.relu,
        lax.stop_gradient,
        take=lambda values, index: values.at[index].get(**IN_BOUNDS),
        add_at=lambda total, index, values: total.at[index].add(values, **IN_BOUNDS),
        nonzero=nonzero_at_once if on_gpu else nonzero_in_turn,
        repeat=repeat,
        rematerialised=checkpoint if "field" in remat else lambda function: function,
    )


def over_parts(
    task: Task,
    devices: list[Any],
    rollout: Function,
    arguments: tuple[Any, Any],
    cotangent_of: Callable[[Tensor], Sequence[Tensor]],
    to_ours: Callable[[Sequence[Tensor]], Sequence[Tensor]],
) -> Runner:
    """Compile `rollout(*inputs, indices)`, or its gradient, for the arguments (inputs, indices).

    All have a first axis of parts. The devices share those, and each takes its own in turn.
    """

    def one_part(part: Arrays) -> Sequence[Array]:
        inputs, indices, cotangent = part
        if cotangent is None:
            return rollout(*inputs, indices)
        return jax.tree.leaves(jax.vjp(lambda *x: rollout(*x, indices), *inputs)[1](cotangent))

    def own_parts(*parts: Arrays) -> Sequence[Array]:
        if len(jax.tree.leaves(parts)[0]) > 1:
            return lax.map(one_part, parts)
        return [x[None] for x in one_part(jax.tree.map(lambda x: x[0], parts))]

    mesh, spec = jax.sharding.Mesh(np.array(devices), "parts"), PartitionSpec("parts")
    function = jax.shard_map(own_parts, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)

    def put(tensors: Any) -> Any:
        where = NamedSharding(mesh, spec)
        return jax.tree.map(lambda x: jax.device_put(x.detach().cpu().numpy(), where), tensors)

    def set_cotangent(ours: Tensor | None) -> None:
        nonlocal cotangent
        cotangent = None if ours is None else put(tuple(cotangent_of(ours)))

    (inputs, indices), cotangent = put(arguments), None
    set_cotangent(task.cotangent)
    compiled = jax.jit(function).lower(inputs, indices, cotangent).compile()

    def memory() -> int:
        plan = compiled.memory_analysis()
        return plan.temp_size_in_bytes + plan.output_size_in_bytes

    return Runner(
        lambda: jax.block_until_ready(compiled(inputs, indices, cotangent)),
        lambda result: to_ours([torch.tensor(np.asarray(x), device=task.device) for x in result]),
        memory if task.device.type == "cuda" else None,
        set_cotangent,
    )


def runner(
    task: Task,
    *,
    flags: str = "",
    shard: bool = True,
    block: int | None = None,
    remat: Collection[str] = (),
    unroll: int = 1,
    ring: bool = False,
    **layout: Any,
) -> Runner:
    """Any workload of many scenes.

    Args:
        flags: For XLA.
        shard: Deal the scenes to one device per core.
        block: Finish this many scenes at a time, so that their values stay in the cache.
        remat: What the backward pass computes again: a dodge's "round", the "field", a "step".
        unroll: The steps in one turn of the loop.
        ring: Sum the social force with `around_the_ring`.
    """
    workload, devices = task.workload, devices_for(task.device, flags)
    scenes, outputs, every = len(workload.sizes), workload.outputs, workload.steps_per_output
    devices = devices[: scenes if shard else 1]
    blocks = -(-scenes // (block * len(devices))) if block else 1
    layout |= {"pushes": around_the_ring} if ring else {}
    problem = problem_of(task, len(devices) * blocks, **layout)
    own = library(remat, task.device.type == "cuda")
    step = step_of(problem.field_in(own), workload.solver, own)
    step = checkpoint(step) if "step" in remat else step

    def rollout(state: Arrays, drive: Array, parameters: Arrays, indices: Arrays) -> Arrays:
        def one_step(state: Arrays, drive: Array) -> tuple[Arrays, None]:
            return step(state, drive, parameters, indices), None

        def to_next_output(state: Arrays, drives: Array) -> tuple[Arrays, Arrays]:
            state, _ = lax.scan(one_step, state, drives, every, unroll=unroll)
            return state, state

        drives = None if drive is None else drive.reshape(outputs, every, *drive.shape[1:])
        return lax.scan(to_next_output, state, drives, outputs)[1]

    arguments = (problem.state, problem.drive, problem.parameters), problem.indices
    to_ours = partial(converted, task, problem)
    return over_parts(task, devices, rollout, arguments, problem.cotangent, to_ours)
