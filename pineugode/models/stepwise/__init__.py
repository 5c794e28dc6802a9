"""What SocialMOIF and the baselines share: each forecasts a displacement for every step."""

from pineugode.models.stepwise.model import StepConfig, StepModel
from pineugode.models.stepwise.view import FEATURES, Truth, View

__all__ = ["FEATURES", "StepConfig", "StepModel", "Truth", "View"]
