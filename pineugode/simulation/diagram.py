"""The fundamental diagram: flow and speed over density, in uniform steady traffic."""

from typing import Any

import numpy as np

from pineugode.data.tracks import Floats
from pineugode.physics.traffic import NARROWEST_GAP, assess, steady_gaps, steady_speeds
from pineugode.simulation.drivers import Drivers

POINTS = 100


def judge(drivers: Drivers, car_length: float) -> dict[str, Any]:
    """The diagram, and the assessment over the speeds in it."""
    diagram = fundamental_diagram(drivers, car_length)
    fastest = max(diagram["curve"]["speed"], default=0) or drivers.top_speed
    gaps = (0.5, max(drivers.widest_gap, 1))
    assessment = assess(drivers.acceleration, top_speed=fastest, gaps=gaps)
    return {"fundamental_diagram": diagram, "assessment": assessment}


def fundamental_diagram(drivers: Drivers, car_length: float) -> dict[str, Any]:
    """Densities are in cars/km, flows in cars/h and speeds in m/s. What is missing is None."""
    law, widest = drivers.acceleration, drivers.widest_gap

    def states(gaps: Floats) -> Floats:
        """[4, states]: gap, density, speed and flow, by rising gap."""
        gaps = np.unique(gaps[~np.isnan(gaps)])
        speed, density = steady_speeds(law, gaps), 1000 / (gaps + car_length)
        table = np.stack([gaps, density, speed, 3.6 * density * speed])
        return table[:, speed <= drivers.top_speed + 1e-6]

    jam_gap, last_gap = steady_gaps(law, np.array([0, drivers.top_speed]), widest)
    first_gap = np.nan_to_num(jam_gap, nan=NARROWEST_GAP)
    curve = states(np.append(np.geomspace(first_gap, widest, POINTS), last_gap))
    diagram: dict[str, Any] = dict.fromkeys(
        ("capacity", "critical_density", "critical_speed", "jam_density", "congested_slope")
    )
    if curve.size and curve[3].max() > 0:
        # Finer around the peak, which is a corner in a triangular diagram.
        low, high = curve[0].take(curve[3].argmax() + np.array([-1, 1]), mode="clip")
        near = states(np.linspace(low, high, 1000))
        curve = states(np.append(curve[0], near[0, near[3].argmax()]))
        _, density, speed, flow = curve[:, curve[3].argmax()].tolist()
        if 0 < curve[3].argmax() < curve.shape[1] - 1:
            diagram.update(capacity=flow, critical_density=density, critical_speed=speed)
        if not np.isnan(jam_gap):
            diagram["jam_density"] = float(1000 / (jam_gap + car_length))
        if density < curve[1, 0]:
            diagram["congested_slope"] = float((flow - curve[3, 0]) / (density - curve[1, 0]) / 3.6)
    else:
        curve = curve[:, :0]
    names = ("gap", "density", "speed", "flow")
    return {**diagram, "curve": dict(zip(names, curve[:, ::-1].tolist(), strict=True))}
