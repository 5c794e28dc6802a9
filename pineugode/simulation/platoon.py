"""A platoon behind a leader."""

from typing import Any

import numpy as np

from pineugode.data.tracks import Floats
from pineugode.physics.traffic import steady_gaps
from pineugode.simulation import lane
from pineugode.simulation.clock import Clock
from pineugode.simulation.drivers import Drivers
from pineugode.simulation.leaders import Recording, braking_leader, recorded_leader
from pineugode.simulation.result import Simulation

DURATION = 120.0  # s


def behind_leader(
    drivers: Drivers,
    judged: dict[str, Any],
    *,
    car_length: float,
    cars: int = 10,
    leader: Recording | None = None,
    speed: float | None = None,
    gap: float | None = None,
    duration: float | None = None,
    every: float = 0.1,
) -> Simulation:
    """The followers start at the leader's speed, and by default at the steady gap for it."""
    if leader is None:
        fastest = judged["assessment"]["fastest_steady_speed"] or drivers.top_speed
        head = braking_leader(round(min(20, 2 / 3 * fastest), 1) if speed is None else speed)
        duration = duration or DURATION
    else:
        if speed is not None:
            raise ValueError("speed is that of the built-in leader; leave it out with a recording")
        head = recorded_leader(leader)
        duration = duration or head.duration
        if duration > head.duration + 1e-6:
            raise ValueError(f"the leader's recording lasts only {head.duration:g} s")
    clock, notes = Clock.of(drivers.solver, duration, every, cars + 1), []
    speed = float(head.speed(0))
    gap = gap or float(steady_gaps(drivers.acceleration, np.array([speed]), drivers.widest_gap)[0])
    if np.isnan(gap):
        gap = 2 + 1.5 * speed
        notes.append(
            f"The law has no steady gap at {speed:.3g} m/s, so cars start {gap:.3g} m apart."
        )

    def advance(first: int, count: int, gaps: Floats, states: Floats) -> tuple[Floats, Floats]:
        ahead = head.at(clock.step * (first + np.arange(2 * count + 1) / 2))
        ahead[:, 0] -= ahead[0, 0]
        return ahead[2::2, 0], lane.follow(drivers, gaps, states, ahead)

    gaps = np.full(cars, gap)
    states = drivers.settled(gaps, np.full(cars, speed))
    followers, measures = lane.drive(advance, clock, gaps, states, car_length, first_id=1)
    time = clock.times()
    own = [*head.at(time).T, np.full(len(time), np.nan)]
    columns = {
        name: np.column_stack([x, followers[name]]) for name, x in zip(followers, own, strict=True)
    }
    setup = {"cars": cars, "car_length": car_length, "speed": speed, "gap": gap}
    swings = np.ptp(columns["speed"], axis=0)
    report = {
        "setup": {**setup, **clock.summary()},
        **measures,
        "speed_swing": {"leader": float(swings[0]), "last_car": float(swings[-1])},
        "notes": notes,
    }
    return Simulation(report, time, columns)
