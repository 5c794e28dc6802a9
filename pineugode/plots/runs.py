"""The figures of a training run."""

from typing import Any

from matplotlib.figure import Figure

from pineugode.data import CrowdWindows, Windows
from pineugode.models import Forecaster
from pineugode.plots.forecasts import crowd_figure, platoon_figure
from pineugode.plots.laws import law_figure
from pineugode.plots.training import training_figure


def run_figures(model: Forecaster, windows: Windows, record: dict[str, Any]) -> dict[str, Figure]:
    """Its "forecasts" in some of the windows, its "training", and any "law" that it found."""
    figures = {
        "forecasts": crowd_figure(model, windows)
        if isinstance(windows, CrowdWindows)
        else platoon_figure(model, windows),
        "training": training_figure(record),
    }
    if record["found_law"]:
        figures["law"] = law_figure(record["found_law"])
    return figures
