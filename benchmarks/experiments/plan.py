"""Every training run that the papers' tables and figures need."""

from dataclasses import dataclass, field, replace
from typing import Any

from retrain import SCENES

from pineugode.models.registry import class_of
from pineugode.names import MODELS, WITH_PHYSICS

OURS, MOIF = "pi-neugode", "socialmoif"
FOLDS = tuple(f"eth-ucy/{scene}" for scene in SCENES)
PACED_FOLD = "eth-ucy/zara1"
NBA = ("nba/rebound", "nba/score")
OTHER_SETS = ("sdd", *NBA, "nuscenes")
PLATOON_SETS = ("idm", "idm/noisy", "ngsim-i80")
PLATOON_MODELS = ("social-gan", "social-lstm", OURS)
DIRECTED_MODELS = ("social-gan", "social-stgcnn", "agentformer")
SIZE_SETS, SIZE_MODELS, SHARES = PLATOON_SETS[1:], ("social-gan", OURS), (0.02, 0.1)

# In budgets.
LONG, TRIAL = 4.0, 0.25
CHOICES = {"learning_rate": (0.004, 0.01, 0.025), "direction": (0.03, 0.3, 1.0)}

PHYSICS_ABLATION: dict[str, dict[str, Any]] = {
    "without physics": {"physics": False, "searches": 0},
    "without symbolic regression": {"searches": 0},
}
# The paper's rows add one part each, in this order. The last rows are ours.
_PARTS: dict[str, dict[str, Any]] = {
    "+ velocities": {"velocities": False},
    "+ angle": {"angle": False},
    "+ closest approach": {"approach": False},
    "+ posterior": {"posterior": False},
    "+ KAN": {"optimizer": "none"},
    "+ direction term": {"direction": 0.0},
}
MOIF_ABLATION: dict[str, dict[str, Any]] = {
    **{
        row: {key: off for part in list(_PARTS.values())[count:] for key, off in part.items()}
        for count, row in enumerate(["positions and distance", *_PARTS])
    },
    "all but higher-order attention": {"higher_order": False},
    "an MLP for the KAN": {"optimizer": "mlp"},
}
ABLATION_SETS = {"sdd": "8+8", "nuscenes": None}


@dataclass(frozen=True)
class Job:
    """
    Attributes:
        options: Changes to the model's defaults. They take no steps from it, or add any.
        budgets: How long it trains.
        share: Of the training windows.
        tuned: The settings that trials choose.
        is_trial: Whether it is scored on validation data, and not on test data.
    """

    model: str
    dataset: str
    protocol: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    budgets: float = 1.0
    share: float = 1.0
    tuned: tuple[str, ...] = ("learning_rate",)
    is_trial: bool = False

    @property
    def name(self) -> str:
        parts = [
            "trial" if self.is_trial else None,
            self.dataset.replace("/", "-"),
            self.protocol,
            self.model,
            *(f"{key}={value}" for key, value in self.options.items()),
            "directed" if "direction" in self.tuned else None,
            f"share={self.share}" if self.share < 1 else None,
            "long" if self.budgets > 1 else None,
        ]
        return "_".join(filter(None, parts))

    @property
    def measure(self) -> str:
        """What its paper scores it by."""
        if self.dataset in PLATOON_SETS:
            return "mse"
        return "min_ade" if self.model == OURS or class_of(self.model).SELECTS_BY_BEST else "ade"

    def trials(self, setting: str) -> list["Job"]:
        """SDD stands in for the crowds: an ETH/UCY fold validates on the others' test scenes."""
        base = Job(WITH_PHYSICS.get(self.model, self.model), "sdd", None, {}, TRIAL, 1, (), True)
        if self.dataset in PLATOON_SETS:
            base = replace(base, dataset="ngsim-i80")
        if setting == "direction":
            base = replace(base, dataset=NBA[0], protocol="8+8", tuned=("learning_rate",))
        return [replace(base, options={setting: value}) for value in CHOICES[setting]]


def headline(model: str, dataset: str, protocol: str | None = None) -> Job:
    return Job(model, dataset, protocol, budgets=LONG)


def directed(model: str, dataset: str, is_on: bool) -> Job:
    return Job(model, dataset, "8+8", tuned=("learning_rate", "direction")[: 1 + is_on])


def moif_ablated(row: str, dataset: str) -> Job:
    # At the rate that SDD chooses, most of nuScenes' runs collapse to constant velocity.
    rate = {"learning_rate": CHOICES["learning_rate"][0]} if dataset == "nuscenes" else {}
    return Job(MOIF, dataset, ABLATION_SETS[dataset], {"pool": 0, **MOIF_ABLATION[row], **rate})


EXPERIMENTS: dict[str, list[Job]] = {
    "platoons": [Job(model, data) for data in PLATOON_SETS for model in PLATOON_MODELS],
    "training-size": [
        Job(model, data, share=share)
        for data in SIZE_SETS
        for model in SIZE_MODELS
        for share in (*SHARES, 1.0)
    ],
    "crowds": [Job(model, data) for model in MODELS for data in ("social-force", *FOLDS)],
    "physics-ablation": [
        *(Job(OURS, "social-force", options=x) for x in ({}, *PHYSICS_ABLATION.values())),
        Job("pi-lstm", "social-force"),
    ],
    "other-sets": [headline(model, data) for model in (OURS, MOIF) for data in OTHER_SETS],
    "short-horizon": [
        *(headline(MOIF, data, "8+8") for data in (*FOLDS, *OTHER_SETS[:3])),
        # With seed 0 this fold's latent collapsed. The table keeps that run.
        Job(MOIF, "eth-ucy/univ", "8+8", {"seed": 1}, LONG),
    ],
    "socialmoif-ablation": [
        moif_ablated(row, data) for data in ABLATION_SETS for row in MOIF_ABLATION
    ],
    "direction": [
        directed(model, data, is_on)
        for model in DIRECTED_MODELS
        for data in NBA
        for is_on in (False, True)
    ],
}
