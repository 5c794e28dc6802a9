"""Paths that are coloured by speed, and time-space diagrams of them."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pineugode.data.tracks import Floats, Integers

SPEED_COLOURS = "viridis"
MOST_PIECES = 50_000  # More would not show in a picture.
_SHORTEST, _LONGEST = 0.5, 2.0  # s for a piece: over less a speed is noise, and more is a gap


def add_pieces(axes: Axes, pieces: Floats, speed: Floats, top: float) -> None:
    """[pieces, 2, 2], with a colour bar that reaches `top` m/s."""
    lines = LineCollection(list(pieces), array=speed, cmap=SPEED_COLOURS, capstyle="round")
    lines.set_clim(0, top or 1)
    axes.add_collection(lines)
    axes.autoscale_view()
    axes.figure.colorbar(lines, ax=axes, label="speed (m/s)", pad=0.01)


def add_by_speed(
    axes: Axes, agent: Integers, time: Floats, position: Floats, points: Floats
) -> None:
    """Join the `points` of rows that are sorted by agent and time."""
    is_new = (np.diff(agent, prepend=-1) != 0) | (np.diff(time, prepend=0) > _LONGEST)
    stretch = is_new.cumsum()
    moving = np.diff(time)[~is_new[1:]].sum()
    tick = np.floor(time / max(_SHORTEST, moving / MOST_PIECES))
    rows = np.flatnonzero(is_new | np.roll(is_new, -1) | (np.diff(tick, prepend=math.nan) != 0))
    start, end = (x[np.diff(stretch[rows]) == 0] for x in (rows[:-1], rows[1:]))
    speed = np.linalg.norm(position[end] - position[start], axis=1) / (time[end] - time[start])
    top = float(np.quantile(speed, 0.99)) if len(speed) else 0
    add_pieces(axes, np.stack([points[start], points[end]], 1), speed, top)


def time_space_figure(agent: Integers, time: Floats, position: Floats) -> Figure:
    """`position` is [rows, 1] along a road, or [rows, 2], of which the main axis is drawn."""
    along = position[:, 0]
    if position.shape[1] > 1:
        centred = position - position.mean(0)
        axis = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
        is_backwards = np.diff(centred @ axis)[np.diff(agent) == 0].sum() < 0
        along = centred @ (-axis if is_backwards else axis)
    time, label = time - time.min(), "position along the road (m)"
    first = np.flatnonzero(np.diff(agent, prepend=-1))
    last = np.roll(first, -1) - 1
    lasts = time[last] - time[first]
    # Cars that stay together throughout would merge into one diagonal.
    if np.median(lasts) > time.max() / 2:
        pace = (along[last] - along[first]).sum() / lasts.sum()
        along, label = along - pace * time, f"position (m), moving along at {pace:.1f} m/s"
    figure = Figure(figsize=(10, 5.5), dpi=130, layout="constrained")
    axes = figure.subplots()
    add_by_speed(axes, agent, time, position, np.c_[time, along - along.min()])
    axes.set(xlabel="time from the start (s)", ylabel=label)
    return figure
