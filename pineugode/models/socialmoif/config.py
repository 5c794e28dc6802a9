"""SocialMOIF's sizes, the switches of its ablation, and its supplement's settings."""

from dataclasses import dataclass
from typing import Any, Literal

from pineugode.models.stepwise import StepConfig

# For each data set: Adam's learning rate, the radius in m, and the width of the decoder's state.
_PRESETS = {
    "eth-ucy/eth": (1e-4, 2.0, 256),
    "eth-ucy/hotel": (7e-4, 2.0, 256),
    "eth-ucy/univ": (1e-3, 2.0, 256),
    "eth-ucy/zara1": (3e-4, 2.0, 256),
    "eth-ucy/zara2": (5e-4, 2.0, 256),
    "sdd": (7e-4, 5.0, 512),
    "nba/rebound": (1e-4, 100.0, 512),
    "nba/score": (1e-4, 100.0, 512),
    "nuscenes": (1e-4, 100.0, 256),
}


@dataclass(frozen=True)
class SocialMoifConfig(StepConfig):
    """
    Attributes:
        width, heads: Of the intention tokens, and of the higher-order attention.
        state, latent: The widths of the decoder's GRU and of each step's latent.
        first_order, higher_order: Attend by the pairs with the target, and by those of neighbours.
        velocities, angle, approach: Read the velocities, the angle between two, and the distance
            at the closest approach.
        approach_steps: How far ahead that may lie. With 0, up to the last observed step.
        sides: Also read each neighbour's offset and relative velocity, which the paper does not.
        approximator: Draw a latent at each step. Without, there is one deterministic path.
        posterior: Train on latents that saw the future. Without, on the prior's.
        divergence: The weight of the KL term.
        optimizer: What refines the whole path: "kan", an "mlp" in its place, or "none".
        skip: Add the refinement to the path. Without, it replaces the path, as in the paper.
        pool: Fewer samples than this are the k-means centres of so many. With 0, all are draws.
    """

    neighbours: int = 5
    width: int = 24
    heads: int = 6
    state: int = 64
    latent: int = 8
    first_order: bool = True
    higher_order: bool = True
    velocities: bool = True
    angle: bool = True
    approach: bool = True
    approach_steps: int = 0
    sides: bool = False
    approximator: bool = True
    posterior: bool = True
    divergence: float = 0.05
    optimizer: Literal["kan", "mlp", "none"] = "kan"
    skip: bool = True
    pool: int = 400


def preset(dataset: str) -> dict[str, Any]:
    if dataset not in _PRESETS:
        raise ValueError(f"SocialMOIF's paper has settings only for {', '.join(_PRESETS)}")
    rate, radius, state = _PRESETS[dataset]
    sizes = {"neighbours": 16, "radius": radius, "width": 96, "state": state, "latent": 32}
    return {**sizes, "pool": 0, "learning_rate": rate, "direction": 1.0}
