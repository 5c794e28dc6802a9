"""Which network a run trains, and with what: from a model's name and the user's changes."""

import math
from dataclasses import fields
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
        "dropout": 0.0,
    },
}
_MAY_BE_ZERO = ("dropout", "blocks", "pool", "approach_steps", "divergence", "adversarial")


class Form(NamedTuple):
    name: str
    kind: type[Model]
    config: Any
    settings: Settings
    search: SearchOptions

    def new_model(self, source: Dataset) -> Model:
        return self.kind(source.timing, self.config)


def form_of(
    source: Dataset, model: str = MODELS[0], preset: str = PRESETS[0], **changes: Any
) -> Form:
    """`changes` are fields of the model's config, of `Settings` or of `SearchOptions`."""
    for what, name, names in (("model", model, MODELS), ("preset", preset, PRESETS)):
        if name not in names:
            raise ValueError(f"unknown {what} {name!r}; choose from {', '.join(names)}")
    kind, settings, chosen = _defaults(source, model, preset == "paper")
    chosen |= changes
    config, training, search = (
        {field.name: chosen.pop(field.name) for field in fields(owner) if field.name in chosen}
        for owner in (kind.CONFIG, Settings, SearchOptions)
    )
    if chosen:
        own = ", ".join(field.name for field in fields(kind.CONFIG))
        raise ValueError(
            f"{model} on {source.kind}s has no option {', '.join(chosen)}. Beside the settings of "
            f"training and of the search, it has: {own}"
        )
    for field in fields(kind.CONFIG):
        if field.name in config:
            _check(field.name, config[field.name], field.type)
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


def _check(name: str, value: Any, kind: Any) -> None:
    if get_origin(kind) is Literal:
        is_valid, wanted = value in get_args(kind), f"one of {', '.join(get_args(kind))}"
    elif kind is bool:
        is_valid, wanted = isinstance(value, bool), "true or false"
    else:
        may_be_zero = name in _MAY_BE_ZERO or name.endswith("clearance")
        is_number = isinstance(value, int | kind) and not isinstance(value, bool)
        most = 1 if name == "dropout" else math.inf
        is_valid = is_number and 0 <= value < most and (may_be_zero or value > 0)
        wanted = f"a {'whole ' * (kind is int)}number, {'0 or more' if may_be_zero else 'above 0'}"
        wanted += " and under 1" * (most == 1)
    if not is_valid:
        raise ValueError(f"{name} must be {wanted}, not {value!r}")
