"""The forecasting models, and their files."""

from pineugode.models.crowd import CrowdConfig, CrowdModel
from pineugode.models.forecaster import Forecast, Forecaster
from pineugode.models.platoon import PlatoonConfig, PlatoonModel
from pineugode.models.storage import load, save

__all__ = [
    "CrowdConfig",
    "CrowdModel",
    "Forecast",
    "Forecaster",
    "PlatoonConfig",
    "PlatoonModel",
    "load",
    "save",
]
