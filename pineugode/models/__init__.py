"""The forecasting models, and their files."""

from pineugode.models.crowd import CrowdConfig, CrowdModel
from pineugode.models.forecast import Forecast, Region
from pineugode.models.forecaster import Forecaster
from pineugode.models.platoon import PlatoonConfig, PlatoonModel
from pineugode.models.storage import load, save

__all__ = [
    "CrowdConfig",
    "CrowdModel",
    "Forecast",
    "Forecaster",
    "PlatoonConfig",
    "PlatoonModel",
    "Region",
    "load",
    "save",
]
