"""A law's constants, measured by rollouts along smoothed recordings."""

from pineugode.calibration.report import calibrate
from pineugode.calibration.sumo import sumo_vtypes

__all__ = ["calibrate", "sumo_vtypes"]
