"""What a training run can be told, and the defaults that validation data chose."""

import math
from dataclasses import dataclass, replace
from typing import Any

from pineugode.data import Dataset


@dataclass(frozen=True)
class Settings:
    """The loss is ``alpha x observation loss + beta x physics loss``.

    Attributes:
        steps: Optimiser steps.
        batch: Labelled windows in a step.
        collocation: Unlabelled windows in a step, on which network and law are compared.
        learning_rate: The network's, at its peak.
        alpha, beta: The losses' weights. With a beta of 0, the law is still read off the network.
        gamma: The weight of the law's own error on the labelled windows. With 0, its constants
            only follow the network.
        direction: The weight of SocialMOIF's direction term in a crowd's observation loss.
        physics_every: Take the physics loss only once in so many steps, and that much heavier.
        muon: Train the hidden layers with Muon, and only the rest with AdamW.
        weight_decay: Of the matrices, per unit of the learning rate.
        augment: Rescale and blur the labelled windows, mirror a crowd's and speed a platoon's up.
        validations: How often the network is scored, to keep its best state.
        validation_windows: On at most so many windows, evenly spaced.
        seed: Of the initial weights and of every draw.
        device: Where to train, such as "cpu" or "cuda".
    """

    steps: int
    batch: int
    collocation: int
    learning_rate: float
    alpha: float = 1.0
    beta: float = 0.03
    gamma: float = 0.0
    direction: float = 0.0
    weight_decay: float = 0.01
    physics_every: int = 1
    muon: bool = False
    augment: bool = False
    validations: int = 20
    validation_windows: int = 2000
    seed: int = 0
    device: str = "cpu"

    def __post_init__(self) -> None:
        counts = "steps", "batch", "collocation", "physics_every", "validations"
        for name in (*counts, "validation_windows", "learning_rate", "alpha"):
            if not 0 < getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be positive, not {getattr(self, name)}")
        for name in ("beta", "gamma", "direction", "weight_decay", "seed"):
            if not 0 <= getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be zero or more, not {getattr(self, name)}")


# These sets are large enough to need less restraint, and a street has few vehicles.
_BY_MOVERS: dict[str, dict[str, Any]] = {
    "players": {"weight_decay": 0.05},
    "vehicles": {"weight_decay": 0.2, "batch": 128, "learning_rate": 0.01},
}


def default_settings(dataset: Dataset, **changes: Any) -> Settings:
    is_recorded = dataset.is_recorded
    if dataset.kind == "platoon":
        # I-80's few drivers are soon learnt by heart, and follow IDM only roughly.
        settings = Settings(1500, 64, 16, learning_rate=1e-2, beta=0.01, augment=True)
        if not is_recorded:
            # Clean histories give the acceleration away, so the network alone shows a skewed law.
            settings = Settings(3000, 64, 16, learning_rate=5e-3, beta=0.3, gamma=10.0)
    else:
        settings = Settings(1200, 16, 8, learning_rate=8e-3, physics_every=4, muon=True)
        if is_recorded:
            # A recording's camera and people differ from the next one's; a simulation's do not.
            settings = replace(settings, steps=4000, batch=30, weight_decay=0.3, augment=True)
            settings = replace(settings, **_BY_MOVERS.get(dataset.movers.name, {}))
    return replace(settings, **changes)


def compared_settings(dataset: Dataset) -> Settings:
    """For SocialMOIF and the baselines, which get the same data and physics as PI-NeuGODE."""
    batch = 16 if dataset.kind == "platoon" else 8
    shared = {"steps": 3000, "batch": batch, "collocation": batch // 2, "physics_every": 4}
    checks = {"validations": 5, "validation_windows": 200}
    return default_settings(
        dataset, learning_rate=1e-2, weight_decay=0.05, muon=True, **shared, **checks
    )


def paper_budget(dataset: Dataset) -> dict[str, Any]:
    """SocialMOIF's, with epochs of 100 batches. PI-NeuGODE's paper states none."""
    epochs = {"players": 2000, "vehicles": 3000}.get(dataset.movers.name, 1000)
    return {"steps": 100 * epochs, "batch": 32, "validations": 100}
