"""What model.json says of a model, and the checks on it before anything is built."""

import hashlib
import json
import math
import reprlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Literal, get_args, get_origin, get_type_hints

import torch

from pineugode.data import Timing
from pineugode.models.registry import Model, class_of
from pineugode.physics.formula_laws import FormulaLaw, law_of

FORMAT = 3
SEAL = "description_sha256"

# The least and the most of a setting: by its name, or else by its type.
_RANGES: dict[Any, tuple[float, float]] = {
    int: (0, 10_000),
    float: (0, 1e6),
    **dict.fromkeys(("blocks", "layers"), (0, 100)),
    **dict.fromkeys(("observed", "horizon", "knots", "modes", "neighbours"), (1, 1000)),
    **dict.fromkeys(("radius", "reach"), (1e-6, math.inf)),
    **dict.fromkeys(("dt", "scale"), (1e-4, 1e4)),
}


def described(model: Model) -> dict[str, Any]:
    """Raises a ValueError for a model that `built` would refuse."""
    law = model.law
    return {
        "format": FORMAT,
        "kind": model.KIND,
        "timing": _checked(Timing, asdict(model.timing)),
        "config": _checked(type(model.config), asdict(model.config)),
        "formula": law.formula.source() if isinstance(law, FormulaLaw) else None,
    }


def seal_of(description: Mapping[str, Any]) -> str:
    """Of the values, so that indentation and line endings may change."""
    rest = {key: value for key, value in description.items() if key != SEAL}
    return hashlib.sha256(json.dumps(rest).encode()).hexdigest()


def built(description: Mapping[str, Any]) -> Model:
    """The model without memory for its weights, whose sizes are not to be trusted yet."""
    kind: Any = class_of(description["kind"])
    timing = Timing(**_checked(Timing, description["timing"]))
    config = kind.CONFIG(**_checked(kind.CONFIG, description["config"]))
    with torch.device("meta"):
        model: Model = kind(timing, config)
    if (formula := description.get("formula")) is not None:
        from pineugode.formulas import Formula  # Here, as only a formula needs SymPy.

        law = law_of(Formula(**formula), timing)
        if not isinstance(law, type(model.law)):
            raise ValueError(f"its formula cannot take the place of the {model.law.NAME}")
        model.law = law
    return model


def _checked(kind: type, settings: dict[str, Any]) -> dict[str, Any]:
    """By the annotations of the dataclass `kind`."""
    hints = get_type_hints(kind)
    for name, value in settings.items():
        if name not in hints:
            raise ValueError(f"{kind.__name__} has no {reprlib.repr(name)}")
        hint = hints[name]
        if hint is bool or get_origin(hint) is Literal:
            choices = get_args(hint) or (True, False)
            fits, wanted = value in choices, " or ".join(map(repr, choices))
        else:
            low, high = _RANGES.get(name) or _RANGES[hint]
            is_whole = type(value) is int and value.bit_length() < 63
            fits = (
                is_whole or (hint is float and isinstance(value, float))
            ) and low <= value <= high
            wanted = f"a {'whole ' * (hint is int)}number from {low:g} to {high:,.0f}"
        if not fits:
            raise ValueError(f"a stored model's {name} must be {wanted}, not {reprlib.repr(value)}")
    return settings
