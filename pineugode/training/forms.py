"""Which network a run trains, and with what: from a model's name and the user's changes."""

import copy
import math
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pineugode.data import Dataset
from pineugode.discovery import SearchOptions
from pineugode.models import CrowdModel, PlatoonModel
from pineugode.models.registry import Model, class_of
from pineugode.models.stepwise import StepModel
from pineugode.names import MODELS, PRESETS, WITH_PHYSICS
from pineugode.training.settings import Settings, compared_settings, default_settings, paper_budget

# Enough for a simulation, and for showing the search a law.
SMALL_CROWD = {
    "encoder_width": 64,
    "blocks": 1,
    "dropout": 0.0,
    "neighbours": 4,
    "pair_width": 32,
    "radius": 1.5,
}
_RECORDED_CROWDS: dict[str, dict[str, Any]] = {
    "walkers": {},
    "campus": {},
    # Players touch, and one of them holds the ball.
    "players": {"dropout": 0.0, "neighbours": 10, "clearance": 0.0},
    "vehicles": {
        "scale": 3.0,
        "neighbours": 3,
        "encoder_width": 96,
        "pair_width": 32,
        "dropout": 0.1,
    },
}
_TUNING: dict[str, Any] = {"steps": 400, "learning_rate": 1e-3, "weight_decay": 0.01, "searches": 0}
_MAY_BE_ZERO = ("dropout", "blocks", "pool", "approach_steps", "divergence", "adversarial")
_TYPES: dict[Any, tuple[type, str]] = {
    bool: (bool, "true or false"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
}


class Form(NamedTuple):
    name: str
    kind: type[Model]
    config: Any
    settings: Settings
    search: SearchOptions
    start: Model | None = None
    lineage: Sequence[dict[str, Any]] = ()  # of `start`

    def new_model(self, source: Dataset) -> Model:
        if self.start is None:
            return self.kind(source.timing, self.config)
        return copy.deepcopy(self.start)


def form_of(
    source: Dataset, model: str = MODELS[0], preset: str = PRESETS[0], **changes: Any
) -> Form:
    """`changes` are fields of the model's config, of `Settings` or of `SearchOptions`."""
    for what, name, names in (("model", model, MODELS), ("preset", preset, PRESETS)):
        if name not in names:
            raise ValueError(f"unknown {what} {name!r}; choose from {', '.join(names)}")
    kind, settings, chosen = _defaults(source, model, preset == "paper")
    chosen |= changes
    config, training, search = (_taken(chosen, x) for x in (kind.CONFIG, Settings, SearchOptions))
    if chosen:
        own = ", ".join(field.name for field in fields(kind.CONFIG))
        raise ValueError(
            f"{model} on {source.kind}s has no option {', '.join(chosen)}. Beside the settings of "
            f"training and of the search, it has: {own}"
        )
    for name, value in config.items():
        _check_range(name, value)
    if training.get("direction") and source.kind == "platoon":
        raise ValueError("the direction term is for crowds: cars in a lane all head one way")
    if issubclass(kind, StepModel):
        config["on_road"] = source.kind == "platoon"
        # It is the physics loss that makes a baseline's law.
        physics = config.get("physics", False)
        search = search if physics else search | {"searches": 0}
        named = {base: name for name, base in WITH_PHYSICS.items()}
        model = named.get(kind.KIND, f"pi-{kind.KIND}") if physics else kind.KIND
    settings = Settings(**vars(settings) | training)
    return Form(model, kind, kind.CONFIG(**config), settings, SearchOptions(**search))


def tuning_form(source: Dataset, start: Model, **changes: Any) -> Form:
    """For going on from a trained model, with a short, gentle run that keeps its law's form."""
    name, own = start.KIND.partition("/")[0], asdict(start.config)
    theirs = replace(source.timing, speed_steps=start.timing.speed_steps)
    if start.on_road != (source.kind == "platoon") or theirs != start.timing:
        raise ValueError(
            f"the model is for {'platoons' if start.on_road else 'crowds'} with {start.timing}, "
            f"but {source.name} has {source.kind}s with {source.timing}"
        )
    if fixed := [key for key in own if changes.get(key, own[key]) != own[key]]:
        raise ValueError(f"{fixed[0]} belongs to the model to start from, and cannot be changed")
    return form_of(source, name, **_TUNING | own | changes)._replace(start=start)


def _defaults(
    source: Dataset, model: str, as_paper: bool
) -> tuple[type[Model], Settings, dict[str, Any]]:
    budget = paper_budget(source) if as_paper else {}
    if model == MODELS[0]:
        if source.kind == "platoon":
            return PlatoonModel, default_settings(source), budget
        options = _RECORDED_CROWDS[source.movers.name] if source.is_recorded else SMALL_CROWD
        return CrowdModel, default_settings(source), options | budget
    kind = class_of(WITH_PHYSICS.get(model, model))
    assert issubclass(kind, StepModel)
    options = kind.TRAINING | {"physics": model in WITH_PHYSICS}
    if as_paper:
        options |= budget | {"muon": False, "weight_decay": 0.0} | kind.paper(source.name)
    return kind, compared_settings(source), options


def _taken(chosen: dict[str, Any], owner: Any) -> dict[str, Any]:
    """Remove the fields of a dataclass from `chosen`, and check that each has its type."""
    types: dict[str, Any] = {x.name: x.type for x in fields(owner) if x.name in chosen}
    for name, kind in types.items():
        if get_origin(kind) is Literal and chosen[name] not in get_args(kind):
            choices = ", ".join(get_args(kind))
            raise ValueError(f"{name} must be one of {choices}, not {chosen[name]!r}")
        if kind in _TYPES and not isinstance(chosen[name], _TYPES[kind][0]):
            raise ValueError(f"{name} must be {_TYPES[kind][1]}, not {chosen[name]!r}")
    return {
        name: kind(chosen.pop(name)) if kind in _TYPES else chosen.pop(name)
        for name, kind in types.items()
    }


def _check_range(name: str, value: Any) -> None:
    if type(value) in (int, float):
        may_be_zero = name in _MAY_BE_ZERO or name.endswith("clearance")
        most = 1 if name == "dropout" else math.inf
        if not (0 <= value < most and (may_be_zero or value > 0)):
            least = "0 or more" if may_be_zero else "above 0"
            raise ValueError(f"{name} must be {least} and under {most}, not {value}")
