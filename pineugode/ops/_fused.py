"""Registers a kernel with torch, as a forward op and a backward op.

The registered ops trust the shapes that the public functions have checked. Whatever depends on the
values of `sizes` and `times` is checked in here, where torch.compile does not look.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any

import torch
from torch import Tensor

from pineugode.ops import _native, _tables
from pineugode.ops._checks import Sizes, expect_memory
from pineugode.ops._solver import STAGES, Solver, Times, expect_constant
from pineugode.ops._walls import wall_tree

_LIBRARY = torch.library.Library("pineugode", "DEF")


class Role(Enum):
    """How a kernel returns an input's gradient."""

    DATA = auto()  # in the input's own shape
    AGENT_NUMBER = auto()  # one per agent, though the input may be shared
    AGENT_ROW = auto()  # a row per agent, though the input may be shared
    WEIGHT = auto()  # in several transposed copies
    CONSTANT = auto()  # not at all; a small one may stay on the host
    WALLS = auto()  # not at all; the next input is their `wall_begins`


class FusedOp:
    """A kernel as a differentiable torch op. Its first input has one row per agent.

    Args:
        name: The kernel's name in the compiled module.
        inputs: Its tensors, in the kernel's order.
        tile_agents: How many agents one CPU thread, and one GPU block, should take at a time.
        is_crowd: Whether the kernel has a wide form, for large scenes.
        columns: For a single evaluation, the shape of an output row given the inputs.
            Without it the kernel is a rollout, which returns its first input at each time.
        check_times: Called with a rollout's inputs, settings and last time.
    """

    def __init__(
        self,
        name: str,
        inputs: dict[str, Role],
        tile_agents: tuple[int, int],
        columns: Callable[..., tuple[int, ...]] | None = None,
        check_times: Callable[[Sequence[Tensor], Sequence[float], float], None] | None = None,
        is_crowd: bool = False,
    ) -> None:
        self.name = name
        self._roles = tuple(inputs.values())
        self._count = len(inputs)
        self._tile_agents, self._columns, self._check_times = tile_agents, columns, check_times
        self._is_crowd = is_crowd
        self._weights = [k for k, role in enumerate(self._roles) if role is Role.WEIGHT]
        self._differentiable = [
            k for k, role in enumerate(self._roles) if role not in (Role.CONSTANT, Role.WALLS)
        ]

        arguments = "".join(f"Tensor {input}, " for input in inputs)
        arguments += "float[] settings, Tensor sizes"
        if columns is None:
            arguments += ", Tensor times, float step, int stages"
        grads = ", ".join("Tensor" for _ in self._differentiable)
        self.forward_op = _define(name, f"({arguments}) -> Tensor", self._forward, self._new_output)
        self.backward_op = _define(
            f"{name}_backward",
            f"(Tensor result_grad, Tensor result, {arguments}) -> ({grads})",
            self._backward,
            lambda _, __, *args: tuple(
                args[k].new_empty(args[k].shape) for k in self._differentiable
            ),
        )
        torch.library.register_autograd(
            self.forward_op, self._pull_back, setup_context=_save, lib=_LIBRARY
        )
        torch.library.register_autograd(self.backward_op, _refuse_second_derivative, lib=_LIBRARY)

    def evaluate(self, inputs: Sequence[Tensor], settings: list[float], sizes: Sizes) -> Tensor:
        return self.forward_op(*inputs, settings, _on_host(sizes))

    def roll_out(
        self,
        inputs: Sequence[Tensor],
        settings: list[float],
        sizes: Sizes,
        times: Times,
        solver: Solver,
    ) -> Tensor:
        expect_constant(times)
        schedule = (_on_host(times, torch.float64), solver.step, STAGES[solver.method])
        return self.forward_op(*inputs, settings, _on_host(sizes), *schedule)

    def _new_output(self, *args: Any) -> Tensor:
        first = args[0]
        if self._columns is None:
            return first.new_empty((args[self._count + 2].numel(), *first.shape))
        return first.new_empty((first.shape[0], *self._columns(*args[: self._count])))

    def _forward(self, *args: Any) -> Tensor:
        batch, schedule = self._tables_for(args)
        if schedule.outputs:
            expect_memory(schedule.outputs * args[0].nbytes, "the rollout", args[0])
        output = self._new_output(*args)
        self._launch(args, batch, schedule, output, None, [None] * self._count)
        return output

    def _backward(self, output_grad: Tensor, output: Tensor, *args: Any) -> tuple[Tensor, ...]:
        batch, schedule = self._tables_for(args)
        inputs = list(zip(self._roles, args, strict=False))
        grads = [_new_grad(role, tensor, args[0].shape[0]) for role, tensor in inputs]
        if self._weights:
            # One copy of all weights lies together, away from other threads' cache lines.
            lengths = [args[k].numel() for k in self._weights]
            expect_memory(4 * batch.copies * sum(lengths), "the weights' gradient", output)
            copies = output.new_zeros((batch.copies, sum(lengths)))
            for k, own in zip(self._weights, copies.split_with_sizes(lengths, 1), strict=True):
                grads[k] = own
        if not output_grad.is_contiguous():
            expect_memory(output.nbytes, "the output's gradient", output)
        self._launch(args, batch, schedule, output.contiguous(), output_grad.contiguous(), grads)
        if self._weights:
            for k, total in zip(self._weights, copies.sum(0).split(lengths), strict=True):
                grads[k] = _untransposed(total, args[k])
        return tuple(
            _summed(grad, tensor)
            for grad, tensor in zip(grads, args, strict=False)
            if grad is not None
        )

    def _tables_for(self, args: tuple[Any, ...]) -> tuple[_tables.Batch, _tables.Schedule]:
        first = args[0]
        settings, sizes, *timing = args[self._count :]
        if sizes.dim() != 1 or (sizes.is_floating_point() and sizes.numel()):
            raise TypeError("sizes must be a flat sequence of integers")
        agents, on_gpu = first.shape[0], first.is_cuda
        batch = _tables.batch_table(
            tuple(sizes.tolist()), agents, self._tile_agents[on_gpu], self._is_crowd, on_gpu
        )
        if batch.largest_tile * first.numel() > _tables.MAX_STATE * agents:
            raise ValueError(f"the state may hold at most {_tables.MAX_STATE:,} numbers")
        if not timing:
            return batch, _tables.NO_SCHEDULE
        if timing[0].dim() != 1:
            raise ValueError("times must be a flat sequence with at least one output time")
        times = tuple(timing[0].tolist())
        schedule = _tables.schedule_table(times, timing[1], timing[2])
        if self._check_times:
            self._check_times(args, settings, times[-1])
        return batch, schedule

    def _launch(
        self,
        args: tuple[Any, ...],
        batch: _tables.Batch,
        schedule: _tables.Schedule,
        output: Tensor,
        output_grad: Tensor | None,
        grads: Sequence[Tensor | None],
    ) -> None:
        if not output.numel():
            return
        arrays = []
        alive: list[Tensor | None] = []
        for k, (role, tensor, grad) in enumerate(zip(self._roles, args, grads, strict=False)):
            values, derived = tensor.contiguous(), None
            if role is Role.WEIGHT:
                derived = tensor.t().contiguous()
            elif role is Role.CONSTANT:
                values = _native.beside(output, values)
            elif role is Role.WALLS:
                values, derived = wall_tree(values, _native.beside(output, args[k + 1]))
            alive += values, derived
            address, stride = (0, 0) if grad is None else (grad.data_ptr(), grad.stride(0))
            derived_address = 0 if derived is None else derived.data_ptr()
            arrays.append((values.data_ptr(), derived_address, address, values.numel(), stride))
        _native.launch(self.name, arrays, args[self._count], batch, schedule, output, output_grad)

    def _pull_back(self, ctx: Any, output_grad: Tensor) -> tuple[Tensor | None, ...]:
        saved = iter(ctx.saved_tensors)
        output = next(saved)
        args = [next(saved) if arg is None else arg for arg in ctx.plain_args]
        grads = dict(
            zip(self._differentiable, self.backward_op(output_grad, output, *args), strict=True)
        )
        return tuple(grads.get(k) for k in range(len(args)))


def _define(name: str, schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    # torch.compile must not capture them by itself: a replay would not see new sizes or times.
    _LIBRARY.define(name + schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe))
    for device in ("CPU", "CUDA"):
        _LIBRARY.impl(name, run, device)
    torch.library.register_fake(f"pineugode::{name}", fake, lib=_LIBRARY)
    return getattr(torch.ops.pineugode, name).default


def _on_host(values: Sizes | Times, dtype: torch.dtype | None = None) -> Tensor:
    if isinstance(values, Tensor):
        return values if values.is_cpu else values.cpu()
    return torch.tensor(values, dtype=dtype, device="cpu")


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(output, *(arg for arg in inputs if isinstance(arg, Tensor)))
    ctx.plain_args = [None if isinstance(arg, Tensor) else arg for arg in inputs]


def _refuse_second_derivative(*_: Any) -> None:
    raise NotImplementedError(
        "the fused kernels have first derivatives only; "
        "use float64, torch.func or PINEUGODE_BACKEND=torch for higher ones"
    )


def _new_grad(role: Role, tensor: Tensor, agents: int) -> Tensor | None:
    match role:
        case Role.DATA:
            return tensor.new_zeros(tensor.shape)
        case Role.AGENT_NUMBER:
            return tensor.new_zeros(agents)
        case Role.AGENT_ROW:
            return tensor.new_zeros((agents, tensor.shape[-1]))
    return None


def _untransposed(flat: Tensor, weight: Tensor) -> Tensor:
    strides = (1, weight.shape[0])[: weight.dim()]
    return flat.as_strided(weight.shape, strides).clone(memory_format=torch.contiguous_format)


def _summed(grad: Tensor, tensor: Tensor) -> Tensor:
    return grad.sum(0) if grad.dim() > tensor.dim() else grad
