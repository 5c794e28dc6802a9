"""Cars on a ring road."""

from typing import Any

import numpy as np

from pineugode.data.tracks import Floats
from pineugode.ops._solver import STAGES
from pineugode.physics.traffic import steady_gaps, steady_speeds
from pineugode.simulation import lane
from pineugode.simulation.clock import Clock
from pineugode.simulation.drivers import Drivers
from pineugode.simulation.result import Simulation
from pineugode.simulation.waves import waves_of

USUAL_GAP = 15.0  # m, for a law that has no steady one


def on_ring(
    drivers: Drivers,
    judged: dict[str, Any],
    *,
    car_length: float,
    cars: int = 50,
    ring_length: float | None = None,
    speed: float | None = None,
    disturbance: float = 1.0,
    duration: float = 1800.0,
    every: float = 0.5,
) -> Simulation:
    """Cars start evenly spaced, by default at their steady speed, and the first a little slower."""
    clock, notes = Clock.of(drivers.solver, duration, every, cars), []
    ring_length = ring_length or float(np.ceil(cars * (_telling_gap(drivers, judged) + car_length)))
    gap = ring_length / cars - car_length
    if gap <= 0:
        raise ValueError(f"{cars:,} cars of {car_length:g} m do not fit on {ring_length:g} m")
    if speed is None:
        speed = float(steady_speeds(drivers.acceleration, np.array([gap]))[0])
    if np.isnan(speed):
        speed = 0.0
        notes.append(f"The law has no steady speed at a gap of {gap:.3g} m, so cars start at rest.")
    start = np.full(cars, speed)
    start[0] = max(0, speed - disturbance)

    def advance(_: int, count: int, gaps: Floats, states: Floats) -> tuple[Floats, Floats]:
        # Each stage of a step passes influence back by one car. So behind this many copies of the
        # cars ahead, it makes no difference what leads the copies.
        order = np.arange(-STAGES[clock.solver.method] * count - 1, cars) % cars
        path = lane.follow(drivers, gaps[order], states[order], np.zeros((2 * count + 1, 2)))
        return path[:, -1, 0], path[:, -cars:]

    gaps = np.full(cars, gap)
    states = drivers.settled(gaps, start)
    columns, measures = lane.drive(advance, clock, gaps, states, car_length, first_id=0)
    columns["x"] += ring_length
    time = clock.times()
    waves = waves_of(time, columns["x"], columns["speed"], ring_length)
    if measures["collisions"] and waves["speed"] is not None:
        notes.append("Cars overlap in these waves, so real traffic could not form them.")
    setup = {
        "cars": cars,
        "car_length": car_length,
        "ring_length": ring_length,
        "density": 1000 * cars / ring_length,
        "speed": speed,
        "gap": gap,
        "disturbance": float(speed - start[0]),
    }
    report = {
        "setup": {**setup, **clock.summary()},
        **measures,
        "flow": float(3600 * cars / ring_length * columns["speed"][3 * len(time) // 4 :].mean()),
        "waves": waves,
        "notes": notes,
    }
    return Simulation(report, time, columns)


def _telling_gap(drivers: Drivers, judged: dict[str, Any]) -> float:
    """In the middle of the widest range of unstable speeds, where waves form if they can."""
    assessment = judged["assessment"]
    ranges = assessment["unstable_speeds"] or [[0, assessment["fastest_steady_speed"] or 0]]
    middle = np.mean(max(ranges, key=np.ptp), keepdims=True)
    gap = steady_gaps(drivers.acceleration, middle, drivers.widest_gap)[0]
    return float(np.nan_to_num(gap, nan=USUAL_GAP))
