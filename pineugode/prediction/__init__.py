"""Forecasts by the user's own ids: from recorded tracks, or from a live tracker."""

from typing import TYPE_CHECKING

from pineugode import lazy

if TYPE_CHECKING:
    from pineugode.prediction.forecasts import Forecasts
    from pineugode.prediction.recorded import predict
    from pineugode.prediction.result import Prediction
    from pineugode.prediction.stream import Stream

__all__ = ["Forecasts", "Prediction", "Stream", "predict"]

__getattr__ = lazy.exports(
    __name__,
    {
        "forecasts": ["Forecasts"],
        "recorded": ["predict"],
        "result": ["Prediction"],
        "stream": ["Stream"],
    },
)
