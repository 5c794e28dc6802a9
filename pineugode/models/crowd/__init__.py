"""PI-NeuGODE for crowds: an encoder, each walker's intents, and a graph ODE in which they meet."""

from pineugode.models.crowd.config import CrowdConfig
from pineugode.models.crowd.model import CrowdModel

__all__ = ["CrowdConfig", "CrowdModel"]
