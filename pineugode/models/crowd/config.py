"""The crowd model's sizes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CrowdConfig:
    """With `physics` off, only what the network has learnt keeps walkers apart."""

    scale: float = 1.0  # how many times as fast and far apart as walkers the agents are
    encoder_width: int = 192
    blocks: int = 2
    dropout: float = 0.2
    neighbours: int = 12  # that the encoder attends to
    pair_width: int = 64
    modes: int = 20
    knots: int = 6  # of an intended velocity, over the horizon
    width: int = 64  # of the ODE's field
    latent: int = 30
    radius: float = 3.0  # m
    physics: bool = True
    clearance: float = 0.3  # m, between two walkers
    wall_clearance: float = 0.15  # m
