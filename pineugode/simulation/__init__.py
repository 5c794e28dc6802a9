"""Laws and trained models, rolled out behind a leader, on a ring road or in a scene."""

from pineugode.simulation.result import Simulation
from pineugode.simulation.scenarios import simulate

__all__ = ["Simulation", "simulate"]
