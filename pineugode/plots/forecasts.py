"""A model's forecasts beside the truth and constant velocity."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from pineugode.data import CrowdWindows, PlatoonWindows, Windows
from pineugode.models import Forecaster
from pineugode.physics import ConstantVelocity

STYLES: dict[str, dict[str, Any]] = {
    "observed": {"color": "0.25", "linewidth": 1.2},
    "truth": {"color": "0.75", "linewidth": 4},
    "constant velocity": {"color": "tab:orange", "linewidth": 1.2, "linestyle": ":"},
    "model": {"color": "tab:blue", "linewidth": 1.5},
}
Paths = dict[str, NDArray[np.float32]]


def crowd_figure(model: Forecaster, windows: CrowdWindows, panels: int = 3) -> Figure:
    """Evenly spaced windows, seen from above."""
    figure = _figure_with_legend(model, panels, STYLES)
    for axes, _, paths in _panels(figure, model, windows):
        paths["observed"] = paths["observed"][:, -windows.timing.horizon :]
        for name, path in paths.items():
            axes.plot(path[..., 0].T, path[..., 1].T, **STYLES[name])
        axes.plot(*paths["observed"][:, -1].T, "o", color="0.25", markersize=4)
        axes.set(xlabel="x (m)", ylabel="y (m)")
        axes.set_aspect("equal", adjustable="datalim")
    return figure


def platoon_figure(model: Forecaster, windows: PlatoonWindows, panels: int = 3) -> Figure:
    """Time-space diagrams of evenly spaced windows, in a frame that moves at the mean speed."""
    styles = {**STYLES, "leader (given)": {"color": "tab:red", "linewidth": 1.5}}
    figure = _figure_with_legend(model, panels, styles)
    timing = windows.timing
    times = timing.dt * timing.offsets
    for axes, batch, paths in _panels(figure, model, windows):
        leader = torch.cat([batch.history[0, 0, :, 0], batch.leader[0]]).numpy()
        paths["leader (given)"] = leader[None, :, None]
        speed = (leader[-1] - leader[0]) / (times[-1] - times[0])
        for name, path in paths.items():
            own_times = times[: path.shape[1]] if name == "observed" else times[-path.shape[1] :]
            axes.plot(own_times, (path[..., 0] - speed * own_times).T, **styles[name])
        axes.set(xlabel="time (s)", ylabel=f"position (m), moving along at {speed:.1f} m/s")
    return figure


def _figure_with_legend(
    model: Forecaster, panels: int, styles: dict[str, dict[str, Any]]
) -> Figure:
    figure = Figure(figsize=(4.2 * panels, 4.4), dpi=130, layout="constrained")
    figure.subplots(1, panels)
    labels = {"model": model.KIND.partition("/")[0]}
    handles = [Line2D([], [], label=labels.get(name, name), **styles[name]) for name in styles]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), frameon=False)
    return figure


def _panels(
    figure: Figure, model: Forecaster, windows: Windows
) -> Iterator[tuple[Axes, Any, Paths]]:
    """Each panel with its batch and its paths. Futures begin at the last observed position."""
    for panel, axes in enumerate(figure.axes):
        window = (2 * panel + 1) * len(windows) // (2 * len(figure.axes))
        batch, truth = windows.batch(np.array([window]))
        with torch.no_grad():
            futures = {
                "truth": truth,
                "constant velocity": ConstantVelocity(windows.timing)(batch),
                "model": model(batch),
            }
        now = batch.targets[:, -1:]
        paths = {name: torch.cat([now, future], 1).numpy() for name, future in futures.items()}
        yield axes, batch, {"observed": batch.targets.numpy(), **paths}
