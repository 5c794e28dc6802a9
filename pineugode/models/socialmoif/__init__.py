"""SocialMOIF (Chen et al., 2025): multi-order intention fusion, a latent a step, and a KAN."""

from pineugode.models.socialmoif.config import SocialMoifConfig
from pineugode.models.socialmoif.model import SocialMoif

__all__ = ["SocialMoif", "SocialMoifConfig"]
