"""A simulation's picture."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pineugode.data.tracks import Floats, spread
from pineugode.plots.speeds import MOST_PIECES, SPEED_COLOURS, add_pieces
from pineugode.simulation import Simulation

# More than these would not show in a picture.
MOST_SAMPLES, MOST_CARS = 1200, 40


def simulation_figure(result: Simulation) -> Figure:
    """For cars, the time-space diagram and the fundamental diagram. For walkers, their paths."""
    report = result.report
    if report["scenario"] == "scene":
        figure = Figure(figsize=(9, 5), dpi=130, layout="constrained")
        _paths(figure.subplots(), result)
    else:
        figure = Figure(figsize=(12, 7), dpi=130, layout="constrained")
        axes = figure.subplot_mosaic([["road", "flow"], ["cars", "speed"]], width_ratios=[2, 1])
        (_ring if report["scenario"] == "ring" else _platoon)(axes["road"], result)
        _speeds(axes["cars"], result)
        _diagram(axes["flow"], axes["speed"], report)
    figure.suptitle(report["law"]["name"], parse_math=False)
    return figure


def _by_speed(axes: Axes, x: Floats, y: Floats, speed: Floats) -> None:
    """Lines of [samples, agents], coloured by speed."""
    points = np.stack([x, y], -1)
    pieces = np.stack([points[:-1], points[1:]], 2)
    is_drawn = ~np.isnan(pieces).any((2, 3))
    add_pieces(axes, pieces[is_drawn], speed[1:][is_drawn], float(np.nanmax(speed)))


def _platoon(axes: Axes, result: Simulation) -> None:
    samples, cars = result.columns["x"].shape
    rows = spread(samples, MOST_SAMPLES)
    shown = np.ix_(rows, spread(cars, MOST_CARS))
    position, speed = result.columns["x"][shown], result.columns["speed"][shown]
    _by_speed(axes, np.broadcast_to(result.time[rows, None], position.shape), position, speed)
    axes.set(xlabel="time (s)", ylabel="position (m)", xlim=(0, result.time[-1]))


def _ring(axes: Axes, result: Simulation) -> None:
    length, end = result.report["setup"]["ring_length"], result.time[-1]
    position, speed = result.columns["x"], result.columns["speed"]
    road = np.linspace(0, length, 500)
    rows = spread(len(position), MOST_SAMPLES)
    field = np.array([np.interp(road, position[k], speed[k], period=length) for k in rows])
    image = axes.imshow(
        field.T, SPEED_COLOURS, vmin=0, origin="lower", aspect="auto", extent=(0, end, 0, length)
    )
    axes.figure.colorbar(image, ax=axes, label="speed (m/s)", pad=0.01)
    waves = result.report["waves"]
    if waves["speed"] is not None:
        # Through the last sample's slowest car, so that the line lies along a jam.
        time = result.time[rows[3 * len(rows) // 4 :]]
        line = (position[-1, speed[-1].argmin()] + waves["speed"] * (time - end)) % length
        line[1:][abs(np.diff(line)) > length / 2] = np.nan
        axes.plot(time, line, "--", color="tab:red", label=f"waves: {waves['speed_kmh']:.1f} km/h")
        axes.legend(loc="upper left")
    axes.set(xlabel="time (s)", ylabel="position on the ring (m)")


def _speeds(axes: Axes, result: Simulation) -> None:
    speed, is_ring = result.columns["speed"], result.report["scenario"] == "ring"
    for car in spread(speed.shape[1], 1 if is_ring else 4):
        label = f"car {car}" if car or is_ring else "leader"
        axes.plot(result.time, speed[:, car], label=label, linewidth=1.2)
    axes.set(xlabel="time (s)", ylabel="speed (m/s)", xlim=(0, result.time[-1]))
    axes.legend(loc="lower left" if is_ring else "lower right")


def _diagram(flow: Axes, speed: Axes, report: dict[str, Any]) -> None:
    diagram = report["fundamental_diagram"]
    curve = {name: np.array(values) for name, values in diagram["curve"].items()}
    is_unstable = np.zeros(len(curve["speed"]), bool)
    for low, high in report["assessment"]["unstable_speeds"]:
        is_unstable |= (low <= curve["speed"]) & (curve["speed"] <= high + 0.01)
    for axes, name, unit in ((flow, "flow", "cars/h"), (speed, "speed", "m/s")):
        axes.plot(curve["density"], curve[name], color="0.25", label="steady traffic")
        if is_unstable.any():
            unstable = np.where(is_unstable, curve[name], np.nan)
            axes.plot(curve["density"], unstable, color="tab:orange", label="string-unstable")
        axes.set(xlabel="density (cars/km)", ylabel=f"{name} ({unit})")
    if diagram["capacity"]:
        flow.plot(diagram["critical_density"], diagram["capacity"], "k^", label="capacity")
    if report["scenario"] == "ring":
        flow.plot(
            report["setup"]["density"], report["flow"], "o", color="tab:red", label="the ring"
        )
    for axes in (flow, speed):
        axes.set(xlim=(0, None), ylim=(0, None))
    flow.legend(frameon=False)


def _paths(axes: Axes, result: Simulation) -> None:
    setup = result.report["setup"]
    rows = spread(len(result.time), max(2, MOST_PIECES // setup["walkers"]))
    x, y, vx, vy = (result.columns[name][rows] for name in ("x", "y", "vx", "vy"))
    axes.add_collection(LineCollection(setup["walls"], color="black", linewidth=2.5))
    _by_speed(axes, x, y, np.hypot(vx, vy))
    axes.plot(x[0], y[0], "o", color="0.25", markersize=4, label="start")
    axes.plot(*np.transpose(setup["goals"]), "x", color="tab:red", markersize=5, label="goal")
    axes.set(xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
