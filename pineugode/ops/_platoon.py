"""Car following: the IDM term, and platoons behind a recorded leader."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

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
from pineugode.ops._dispatch import runs_fused, width_obstacle
from pineugode.ops._fallback import platoon as fallback
from pineugode.ops._fallback.integrate import integrate, separate
from pineugode.ops._fused import FusedOp, Role
from pineugode.ops._solver import DEFAULT_SOLVER, TIME_TOLERANCE, Solver, Times, checked_times

MAX_BRAKING = 9.0


class DriverWeights(NamedTuple):
    """A 3-width-width-1 tanh network from (gap, speed, closing speed) to acceleration.

    Matrices are [out, in], as in ``nn.Linear``. An `input_bias` per car gives each driver a
    character of their own.
    """

    input: Tensor  # [width, 3], or [width, 9] for `driver_rollout`
    input_bias: Tensor  # [width] or [cars, width]
    hidden: Tensor  # [width, width]
    hidden_bias: Tensor  # [width]
    output: Tensor  # [1, width]
    output_bias: Tensor  # [1] or [cars, 1]


def check_leader_lasts(inputs: Sequence[Tensor], settings: Sequence[float], end: float) -> None:
    samples, leader_step = inputs[1].shape[0], settings[0]
    if end / leader_step > samples - 1 + TIME_TOLERANCE:
        raise ValueError(
            f"leader has {samples} samples {leader_step} s apart, from time 0, "
            f"so it ends before the last output time, {end} s"
        )


ROLES = {"state": Role.DATA, "leader": Role.DATA, "length": Role.AGENT_NUMBER}
_IDM_TERM = FusedOp(
    "idm_acceleration",
    {"gap": Role.DATA, "speed": Role.DATA, "closing": Role.DATA, "parameters": Role.AGENT_ROW},
    tile_agents=(512, 512),
    columns=lambda *_: (),
)
_IDM_ROLLOUT = FusedOp(
    "idm_rollout",
    {**ROLES, "parameters": Role.AGENT_ROW},
    tile_agents=(128, 32),
    check_times=check_leader_lasts,
)
NETWORK_ROLES = {
    **ROLES,
    **dict.fromkeys(DriverWeights._fields, Role.WEIGHT),
    **dict.fromkeys(("input_bias", "output_bias"), Role.AGENT_ROW),
}
_NEURAL_ROLLOUT = FusedOp(
    "neural_platoon_rollout", NETWORK_ROLES, tile_agents=(32, 32), check_times=check_leader_lasts
)


def idm_acceleration(
    gap: Tensor,
    speed: Tensor,
    closing: Tensor,
    parameters: Numbers,
    *,
    max_braking: float = MAX_BRAKING,
) -> Tensor:
    """The Intelligent Driver Model's acceleration, in m/s², element by element.

    ``a (1 - (v / v0)^4 - (s* / s)^2)`` with ``s* = s0 + max(0, v T + v dv / (2 sqrt(a b)))``.

    Args:
        gap: s, bumper to bumper, in m; any shape.
        speed: v, in m/s; the same shape.
        closing: dv, own speed minus that of the car ahead, in m/s; the same shape.
        parameters: (v0, T, s0, a, b), as [5] or with one row per element.
        max_braking: The hardest braking, in m/s². It also applies at gaps of 1 mm or less.
    """
    expect_alike(gap=gap, speed=speed, closing=closing)
    parameters = tensor_like(parameters, gap)
    expect_alike(gap=gap, parameters=parameters)
    expect_shape("speed", speed, gap.shape)
    expect_shape("closing", closing, gap.shape)
    expect_shape("parameters", parameters, (5,), (*gap.shape, 5))
    expect_positive("max_braking", max_braking)
    if not runs_fused(_IDM_TERM.name, (gap, speed, closing, parameters)):
        return fallback.idm(gap, speed, closing, parameters, max_braking)
    rows = parameters if parameters.dim() == 1 else parameters.reshape(-1, 5)
    chunks = in_chunks(gap.numel(), 512)
    inputs = (gap.reshape(-1), speed.reshape(-1), closing.reshape(-1), rows)
    return _IDM_TERM.evaluate(inputs, [max_braking], chunks).view(gap.shape)


def idm_rollout(
    state: Tensor,
    leader: Tensor,
    parameters: Numbers,
    times: Times,
    *,
    leader_step: float,
    sizes: Sizes | None = None,
    length: Numbers = 0.0,
    solver: Solver = DEFAULT_SOLVER,
    max_braking: float = MAX_BRAKING,
) -> Tensor:
    """Roll out platoons of IDM drivers behind recorded leaders. Speeds are floored at zero.

    Args:
        state: [cars, 2]: the followers' position (m) and speed (m/s) at time 0, front to back.
        leader: [samples, platoons, 2]: each leader's position and speed from time 0 on,
            interpolated linearly in between.
        parameters: (v0, T, s0, a, b), as [5] or [cars, 5]; see `idm_acceleration`.
        times: The output times, in s.
        leader_step: The time between the leader's samples, in s.
        sizes: The number of followers in each platoon; by default there is one platoon.
        length: The length of the car ahead, in m: a number or [cars].
        solver: The method and its step.
        max_braking: The hardest braking, in m/s².

    Returns:
        [times, cars, 2]: position and speed.
    """
    sizes, length = checked_platoons(state, leader, leader_step, sizes, length)
    parameters = tensor_like(parameters, state)
    expect_alike(state=state, leader=leader, length=length, parameters=parameters)
    expect_shape("parameters", parameters, (5,), (state.shape[0], 5))
    expect_positive("max_braking", max_braking)
    inputs = (state, leader, length, parameters)
    if runs_fused(_IDM_ROLLOUT.name, inputs, solver.obstacle):
        return _IDM_ROLLOUT.roll_out(inputs, [leader_step, max_braking], sizes, times, solver)

    def law(own: Sequence[Tensor], gap: Tensor, speed: Tensor, closing: Tensor) -> Tensor:
        return fallback.idm(gap, speed, closing, own[0], max_braking)

    return roll_out_fallback(law, inputs, leader_step, sizes, times, solver)


def neural_platoon_rollout(
    state: Tensor,
    leader: Tensor,
    network: DriverWeights | nn.Module,
    times: Times,
    *,
    leader_step: float,
    sizes: Sizes | None = None,
    length: Numbers = 0.0,
    solver: Solver = DEFAULT_SOLVER,
) -> Tensor:
    """Roll out platoons whose acceleration is a network of (gap, speed, closing speed).

    `network` is a `DriverWeights`, which runs fused, or any module from [cars, 3] to [cars, 1].
    The other arguments and the result are those of `idm_rollout`.
    """
    sizes, length = checked_platoons(state, leader, leader_step, sizes, length)
    expect_alike(state=state, leader=leader, length=length)
    if isinstance(network, nn.Module):
        weights: tuple[Tensor, ...] = tuple(network.parameters())
        obstacle: str | None = "the network is a module, not DriverWeights"
    else:
        weights = tuple(network)
        obstacle = width_obstacle(checked_width(network, state, 3)) or solver.obstacle
    inputs = (state, leader, length, *weights)
    if runs_fused(_NEURAL_ROLLOUT.name, inputs, obstacle):
        return _NEURAL_ROLLOUT.roll_out(inputs, [leader_step], sizes, times, solver)

    def law(own: Sequence[Tensor], gap: Tensor, speed: Tensor, closing: Tensor) -> Tensor:
        seen = torch.stack([gap, speed, closing], 1)
        if not isinstance(network, nn.Module):
            return fallback.driver_network(seen, own)[:, 0]
        if solver.adjoint:
            aliases = dict(zip(dict(network.named_parameters()), own, strict=True))
            acceleration = torch.func.functional_call(network, aliases, seen)
        else:
            acceleration = network(seen)
        expect_shape("the network's output", acceleration, (len(seen), 1))
        return acceleration[:, 0]

    return roll_out_fallback(law, inputs, leader_step, sizes, times, solver)


def checked_platoons(
    state: Tensor,
    leader: Tensor,
    leader_step: float,
    sizes: Sizes | None,
    length: Numbers,
    components: int = 2,
) -> tuple[Sizes, Tensor]:
    expect_dimensions("state", state, "cars", components)
    sizes = [state.shape[0]] if sizes is None else sizes
    expect_dimensions("leader", leader, "samples", len(sizes), 2)
    if leader.shape[0] < 2:
        raise ValueError("leader needs at least two samples")
    expect_positive("leader_step", leader_step)
    length = tensor_like(length, state)
    expect_shape("length", length, (), (state.shape[0],))
    return sizes, length


def checked_width(weights: DriverWeights, state: Tensor, inputs: int) -> int:
    if not isinstance(weights, DriverWeights):
        raise TypeError("network must be DriverWeights or an nn.Module")
    expect_alike(state=state, **dict(zip(DriverWeights._fields, weights, strict=True)))
    expect_dimensions("input", weights.input, "width", inputs)
    cars, width = state.shape[0], weights.input.shape[0]
    expect_shape("input_bias", weights.input_bias, (width,), (cars, width))
    expect_shape("hidden", weights.hidden, (width, width))
    expect_shape("hidden_bias", weights.hidden_bias, (width,))
    expect_shape("output", weights.output, (1, width))
    expect_shape("output_bias", weights.output_bias, (1,), (cars, 1))
    return width


def roll_out_fallback(
    law: Callable[[Sequence[Tensor], Tensor, Tensor, Tensor], Tensor],
    inputs: Sequence[Tensor],
    leader_step: float,
    sizes: Sizes,
    times: Times,
    solver: Solver,
) -> Tensor:
    """For a law that gives the acceleration alone."""

    def slopes_of(own: Sequence[Tensor]) -> fallback.Slopes:
        return lambda _, gap, speed, closing: (speed, law(own, gap, speed, closing))

    return roll_out_slopes(slopes_of, inputs, leader_step, sizes, times, solver)


def roll_out_slopes(
    slopes_of: Callable[[Sequence[Tensor]], fallback.Slopes],
    inputs: Sequence[Tensor],
    leader_step: float,
    sizes: Sizes,
    times: Times,
    solver: Solver,
) -> Tensor:
    state = inputs[0]
    leader, length, *weights = closed = separate(inputs[1:])
    check_leader_lasts(inputs, [leader_step], checked_times(times)[-1])
    field = fallback.platoon_field(
        slopes_of(weights),
        leader,
        leader_step,
        length,
        checked_sizes(sizes, state.shape[0]),
        floored_by_solver=solver.obstacle is None,
    )
    return integrate(field, state, times, solver, closed, fallback.without_reversing)
