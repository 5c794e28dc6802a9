"""A user's tracks from above, and forecasts among them."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from pineugode.data import Recording
from pineugode.data.tracks import Floats
from pineugode.plots.speeds import add_by_speed
from pineugode.plots.words import shown
from pineugode.prediction.result import Moment

_STYLES: dict[str, dict[str, Any]] = {
    "walls": {"color": "black", "linewidth": 2.5},
    "what followed": {"color": "tab:orange", "linewidth": 2, "zorder": 3, "linestyle": (0, (2, 1))},
    "forecast": {"color": "tab:blue", "linewidth": 1.3},
    "past": {"color": "0.3", "linewidth": 1.3, "zorder": 4},
}
_LABEL: dict[str, Any] = {
    "textcoords": "offset points",
    "zorder": 6,
    "size": 7,
    "parse_math": False,
}
# More would only hide each other.
_MOST_NAMES, _MOST_PATHS = 40, 20_000


def tracks_figure(recording: Recording, walls: Floats | None = None) -> Figure:
    """Every path, coloured by speed."""
    figure, axes = _ground(recording.position)
    add_by_speed(axes, recording.agent, recording.time, recording.position, recording.position)
    if walls is not None:
        _lines(axes, walls, "walls")
    return figure


def forecast_figure(moment: Moment, bounds: Floats | None = None) -> Figure:
    """The past, the fan of samples, and what followed if the tracks go on. `bounds` are points."""
    recording, forecasts, truth, walls, _ = moment
    history, samples = forecasts.history, forecasts.positions
    figure, axes = _ground(_points([moment]) if bounds is None else bounds)
    last_seen = history.shape[1] - 1 - np.isfinite(history[:, ::-1, 0]).argmax(1)
    now = history[np.arange(len(history)), last_seen][:, None]
    samples = samples[: max(1, _MOST_PATHS // max(1, len(now)))]
    fans = np.concatenate([np.broadcast_to(now, (len(samples), *now.shape)), samples], 2)
    drawn = {"past": history, "forecast": fans.reshape(-1, *fans.shape[2:])}
    if np.isfinite(truth).any():
        drawn["what followed"] = np.concatenate([now, truth], 1)
    if walls is not None:
        drawn["walls"] = walls
    for name, paths in drawn.items():
        alpha = max(0.15, len(samples) ** -0.45) if name == "forecast" else 1
        _lines(axes, paths, name, alpha=alpha)
    axes.plot(*now[:, 0].T, "o", color="0.3", markersize=4, zorder=5)
    if len(now) <= _MOST_NAMES:
        for label, (point,) in zip(forecasts.ids, now, strict=True):
            axes.annotate(shown(label)[:20], point, (4, 4), **_LABEL)
    when = recording.clock.written(np.array([forecasts.time]))[0]
    title = f"{recording.name}   {'frame' if recording.clock.kind == 'frame' else 'time'} {when}"
    axes.set_title(shown(title).strip(), fontsize=9, parse_math=False)
    names = [name for name in reversed(_STYLES) if name != "walls" or walls is not None]
    handles = [Line2D([], [], label=name, **_STYLES[name]) for name in names]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
    return figure


def forecast_gif(moments: Sequence[Moment], seconds: float) -> bytes:
    """A picture for each moment, shown for so long."""
    bounds, frames, file = _points(moments), [], io.BytesIO()
    for moment in moments:
        figure = forecast_figure(moment, bounds)
        figure.set_dpi(80)
        (canvas := FigureCanvasAgg(figure)).draw()
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    frames[0].save(file, "GIF", append_images=frames[1:], duration=1000 * seconds, loop=0)
    return file.getvalue()


def _points(moments: Sequence[Moment]) -> Floats:
    paths = (x for m in moments for x in (m.forecasts.history, m.forecasts.positions, m.truth))
    return np.concatenate([x.reshape(-1, 2) for x in paths])


def _ground(points: Floats) -> tuple[Figure, Axes]:
    """Axes of equal scales around the points, in a figure of about their shape."""
    low, high = np.nanmin(points, 0), np.nanmax(points, 0)
    margin = max(0.5, 0.04 * (high - low).max())
    width, height = high - low + 2 * margin
    figure = Figure((9, np.clip(1.2 + 8 * height / width, 3.5, 8)), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.update_datalim([low - margin, high + margin])
    axes.set(xlabel="x (m)", ylabel="y (m)", xmargin=0, ymargin=0)
    axes.set_aspect("equal", adjustable="datalim")
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params("x", nbins=7)
    axes.autoscale_view()
    return figure, axes


def _lines(axes: Axes, paths: Floats, style: str, alpha: float = 1) -> None:
    axes.add_collection(LineCollection(list(paths), **_STYLES[style], alpha=alpha), autolim=False)
