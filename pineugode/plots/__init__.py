"""Matplotlib figures. None touches pyplot, so none needs a screen."""

from pineugode.plots.forecasts import crowd_figure, platoon_figure
from pineugode.plots.laws import law_figure
from pineugode.plots.simulation import simulation_figure
from pineugode.plots.training import training_figure

__all__ = ["crowd_figure", "law_figure", "platoon_figure", "simulation_figure", "training_figure"]
