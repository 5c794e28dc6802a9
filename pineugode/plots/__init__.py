"""Matplotlib figures. None touches pyplot, so none needs a screen."""

from pineugode.extras import require

require("plot", "drawing")

# ruff: noqa: E402
from pineugode.plots.forecasts import crowd_figure, platoon_figure
from pineugode.plots.laws import law_figure
from pineugode.plots.runs import run_figures
from pineugode.plots.scenes import forecast_figure, forecast_gif, tracks_figure
from pineugode.plots.simulation import simulation_figure
from pineugode.plots.speeds import time_space_figure
from pineugode.plots.training import training_figure

__all__ = [
    "crowd_figure",
    "forecast_figure",
    "forecast_gif",
    "law_figure",
    "platoon_figure",
    "run_figures",
    "simulation_figure",
    "time_space_figure",
    "tracks_figure",
    "training_figure",
]
