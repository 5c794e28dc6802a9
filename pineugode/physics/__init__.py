"""Physical laws as trainable forecasters, and their calibration."""

from pineugode.physics.constant_velocity import ConstantVelocity
from pineugode.physics.fitting import fit_to_forecasts
from pineugode.physics.formula_laws import CarLaw, PairLaw, law_of
from pineugode.physics.idm import IDM
from pineugode.physics.law import Law
from pineugode.physics.social_force import SocialForce

__all__ = [
    "IDM",
    "CarLaw",
    "ConstantVelocity",
    "Law",
    "PairLaw",
    "SocialForce",
    "fit_to_forecasts",
    "law_of",
]
