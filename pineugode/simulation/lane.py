"""Cars in one lane, rolled out in chunks of time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from pineugode.data.tracks import Floats
from pineugode.simulation.clock import Clock
from pineugode.simulation.drivers import Drivers

CHUNK = 16  # steps

# From the chunk's first step, its length, and the cars' gaps and states, to how far the car ahead
# of the first has come at each step, and what `follow` gives. A state is speed and memories.
Advance = Callable[[int, int, Floats, Floats], tuple[Floats, Floats]]


def follow(drivers: Drivers, gap: Floats, states: Floats, leader: Floats) -> Floats:
    """[steps, cars, :]: the way come, then the state. `leader` has way and speed each half step.

    Every car starts at zero, behind one whose length is minus the gap. So float32 holds only the
    few metres of one chunk, however long the road is.
    """
    step = drivers.solver.step
    state, ahead, length = (
        torch.tensor(x, dtype=torch.float32)
        for x in (np.column_stack([np.zeros_like(gap), states]), leader[:, None], -gap)
    )
    path = drivers.roll_out(
        state,
        ahead,
        times=[step * k for k in range(1, len(leader) // 2 + 1)],
        leader_step=step / 2,
        length=length,
        solver=drivers.solver,
    )
    return path.double().numpy()


def drive(
    advance: Advance, clock: Clock, gap: Floats, states: Floats, car_length: float, first_id: int
) -> tuple[dict[str, Floats], dict[str, Any]]:
    """The kept samples, with x = 0 where the car ahead of the first starts; and measures.

    Those are taken at every step.
    """
    speed = states[:, 0]
    now = np.stack([-(gap + car_length).cumsum(), speed, gap])
    samples = np.empty((3, clock.samples, len(gap)))
    samples[:, 0] = now
    narrowest, first_collision = gap.copy(), None
    slowest, fastest, hardest = speed.copy(), speed.copy(), 0.0
    for first in range(0, clock.steps, CHUNK):
        count = min(CHUNK, clock.steps - first)
        position, speed, gap = now
        ahead, path = advance(first, count, gap, states)
        clock.expect_finite(first + 1, path[..., 1:2])
        way, speeds, states = np.column_stack([ahead, path[..., 0]]), path[..., 1], path[-1, :, 1:]
        chunk = np.stack([position + way[:, 1:], speeds, gap - np.diff(way)])
        if first_collision is None and (chunk[2] <= 0).any():
            row, car = np.argwhere(chunk[2] <= 0)[0]
            first_collision = {
                "time": clock.seconds(first + 1 + int(row)),
                "id": first_id + int(car),
            }
        narrowest = np.minimum(narrowest, chunk[2].min(0))
        slowest, fastest = np.minimum(slowest, speeds.min(0)), np.maximum(fastest, speeds.max(0))
        hardest = max(hardest, -np.diff(speeds, axis=0, prepend=speed[None]).min() / clock.step)
        rows, kept = clock.kept(first + 1, count)
        samples[:, kept], now = chunk[:, rows], chunk[:, -1]
    measures = {
        "collisions": int((narrowest <= 0).sum()),
        "first_collision": first_collision,
        "smallest_gap": float(narrowest.min()),
        "lowest_speed": float(slowest.min()),
        "highest_speed": float(fastest.max()),
        "hardest_braking": float(hardest),
    }
    return dict(zip(("x", "speed", "gap"), samples, strict=True)), measures
