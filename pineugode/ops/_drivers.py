"""The platoon model's field: drivers who remember, and a guard that keeps them apart."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from torch import Tensor

from pineugode.ops._checks import Numbers, Sizes, expect_alike, expect_positive
from pineugode.ops._dispatch import runs_fused, width_obstacle
from pineugode.ops._fallback.drivers import driver_slopes
from pineugode.ops._fallback.platoon import Slopes
from pineugode.ops._fused import FusedOp
from pineugode.ops._platoon import (
    NETWORK_ROLES,
    DriverWeights,
    check_leader_lasts,
    checked_platoons,
    checked_width,
    roll_out_slopes,
)
from pineugode.ops._solver import DEFAULT_SOLVER, Solver, Times

MEMORIES = 6
FADING = (0.7, 3.0)  # s


class Guard(NamedTuple):
    """Two limits on a car, with ``room = max(0, gap - margin)`` and b for `braking`.

    It slows, at up to 1.5 b, towards the speed from which it could stop behind a car that brakes as
    hard as itself::

        safe = sqrt((2 b reaction)^2 + v_ahead^2 + 2 b room) - 2 b reaction
        dv/dt <= max(-1.5 b, (safe - v) / reaction)

    Where no brakes would do, ``dx/dt <= room / reaction`` holds it back. So with Euler steps of at
    most `reaction`, behind a leader who never moves backwards, no gap shrinks below `margin`.
    """

    reaction: float = 0.1  # s
    braking: float = 6.0  # m/s²
    margin: float = 0.1  # m


DEFAULT_GUARD = Guard()
_ROLLOUT = FusedOp(
    "driver_rollout", NETWORK_ROLES, tile_agents=(32, 32), check_times=check_leader_lasts
)


def driver_rollout(
    state: Tensor,
    leader: Tensor,
    network: DriverWeights,
    times: Times,
    *,
    leader_step: float,
    sizes: Sizes | None = None,
    length: Numbers = 0.0,
    solver: Solver = DEFAULT_SOLVER,
    fading: Sequence[float] = FADING,
    guard: Guard | None = DEFAULT_GUARD,
) -> Tensor:
    """Roll out platoons whose drivers respond to their situation, and to how it has changed.

    A driver feels ``f = (log(gap + 3), log(speed + 3), closing speed)``, and has two memories of
    it, with ``dm/dt = (f - m) / fading``. The network's nine inputs are f and both ``f - m``.

    Args:
        state: [cars, 8]: position, speed, and both memories.
        network: Its `input` is [width, 9].
        fading: Each memory's time constant, in s.
        guard: Limits what the network asks for; None for no limit.

    The other arguments are those of `idm_rollout`, and the result is [times, cars, 8].
    """
    sizes, length = checked_platoons(state, leader, leader_step, sizes, length, 2 + MEMORIES)
    expect_alike(state=state, leader=leader, length=length)
    obstacle = width_obstacle(checked_width(network, state, 3 + MEMORIES)) or solver.obstacle
    if len(fading) != 2:
        raise ValueError(f"fading must be two times, not {fading}")
    for time in fading:
        expect_positive("fading", time)
    for name, value in zip(Guard._fields, guard or (), strict=False):
        expect_positive(f"the guard's {name}", value)
    inputs = (state, leader, length, *network)
    if runs_fused(_ROLLOUT.name, inputs, obstacle):
        settings = [leader_step, *fading, *(guard or (0.0, 0.0, 0.0))]
        return _ROLLOUT.roll_out(inputs, settings, sizes, times, solver)

    def slopes_of(weights: Sequence[Tensor]) -> Slopes:
        return partial(driver_slopes, weights, fading, guard)

    return roll_out_slopes(slopes_of, inputs, leader_step, sizes, times, solver)
