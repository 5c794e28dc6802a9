"""Integration of any field, by fixed steps or through torchdiffeq."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pineugode.extras import require
from pineugode.ops._checks import expect_memory
from pineugode.ops._solver import (
    MAX_ADAPTIVE_STEPS,
    STAGES,
    Solver,
    Times,
    checked_times,
    steps_before,
)

Field = Callable[[float | Tensor, Tensor], Tensor]


def separate(tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """Aliases for a field to close over, none of which is made from another.

    The continuous adjoint differentiates by each in turn, and would count a shared path twice.
    """
    return tuple(tensor.view_as(tensor) for tensor in tensors)


def integrate(
    field: Field,
    state: Tensor,
    times: Times,
    solver: Solver,
    inputs: Sequence[Tensor],
    constrain: Callable[[Tensor], Tensor] = lambda state: state,
) -> Tensor:
    """The state at each time. `inputs` are the `separate` tensors that the field closes over."""
    ends = checked_times(times)
    counts = steps_before(ends, solver.step) if solver.method in STAGES else [1] * len(ends)
    # The outputs and their stack, and at least a state for each step that autograd records.
    is_recorded = torch.is_grad_enabled() and any(x.requires_grad for x in (state, *inputs))
    states = 2 * len(ends) + (sum(counts) if is_recorded and not solver.adjoint else 0)
    expect_memory(states * state.numel() * state.element_size(), "the rollout", state)
    if solver.obstacle:
        return constrain(_by_torchdiffeq(field, state, ends, solver, inputs))
    outputs = []
    starts = [0.0, *ends[:-1]]
    for start, end, steps in zip(starts, ends, counts, strict=True):
        for step in range(steps):
            length = (end - start) / steps
            state = constrain(_advance(field, state, start + step * length, length, solver.method))
        outputs.append(state)
    return torch.stack(outputs)


def _advance(field: Field, state: Tensor, time: float, h: float, method: str) -> Tensor:
    k1 = field(time, state)
    if method == "euler":
        return state + h * k1
    k2 = field(time + h / 2, state + h / 2 * k1)
    k3 = field(time + h / 2, state + h / 2 * k2)
    k4 = field(time + h, state + h * k3)
    return state + h / 6 * (k1 + 2 * (k2 + k3) + k4)


def _by_torchdiffeq(
    field: Field, state: Tensor, ends: list[float], solver: Solver, inputs: Sequence[Tensor]
) -> Tensor:
    require("ode", "this solver")
    import torchdiffeq  # Here, because it brings SciPy and most calls never need it.

    grid = torch.tensor([0.0, *ends] if ends[0] else ends, dtype=torch.float64, device=state.device)
    is_fixed = solver.method in STAGES
    options = {"step_size": solver.step} if is_fixed else {"max_num_steps": MAX_ADAPTIVE_STEPS}
    settings = {"method": solver.method, "rtol": solver.rtol, "atol": solver.atol}
    try:
        if solver.adjoint:
            path = torchdiffeq.odeint_adjoint(
                field, state, grid, options=options, adjoint_params=inputs, **settings
            )
        else:
            path = torchdiffeq.odeint(field, state, grid, options=options, **settings)
    except AssertionError as error:  # which is how torchdiffeq gives up
        raise ValueError(
            f"{solver.method} gave up ({str(error)[:80]}): the state is not finite or the field is "
            "too stiff; check the inputs, loosen rtol and atol, or take fixed steps"
        ) from error
    return path[-len(ends) :]
