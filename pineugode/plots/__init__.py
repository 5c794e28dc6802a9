"""Matplotlib figures. None touches pyplot, so none needs a screen."""

from pineugode.plots.forecasts import crowd_figure, platoon_figure
from pineugode.plots.laws import law_figure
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
    "simulation_figure",
    "time_space_figure",
    "tracks_figure",
    "training_figure",
]
