"""From whatever names a law to the drivers or walkers that follow it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pineugode.calibration.report import FORMAT
from pineugode.formulas import CAR_VARIABLES, PAIR_VARIABLES, Formula
from pineugode.formulas.reading import is_moderate, names_in
from pineugode.models import CrowdModel, Forecaster, PlatoonModel, load, storage
from pineugode.models.disk import expect_format, json_object, settle
from pineugode.models.stepwise import StepModel
from pineugode.names import LAW_FILE
from pineugode.physics import IDM, Law, SocialForce
from pineugode.physics.formula_laws import FormulaLaw, kind_of
from pineugode.simulation import limits, walkers
from pineugode.simulation.drivers import Drivers, formula_drivers, network_drivers
from pineugode.simulation.walkers import ForceWalkers, NetworkWalkers, Walkers

AnyLaw = str | Path | Formula | Law | Forecaster | Mapping[str, Any]

BUILT_IN = {
    "idm": {
        "name": IDM.NAME,
        "kind": "platoon",
        "formula": IDM.TEXT,
        "constants": {"v0": 30.0, "T": 1.0, "s0": 2.0, "a": 1.0, "b": 1.5},
    },
    "social-force": {
        "name": SocialForce.NAME,
        "kind": "crowd",
        "pair_force": SocialForce.TEXT,
        "constants": {"A": 40.0, "B": 0.2},
    },
}
_TEXT_KEYS = {"platoon": "formula", "crowd": "pair_force"}
_CHOICES = (
    f"{', '.join([*BUILT_IN, *storage.SHIPPED])}, a formula of s, v, dv or of d, dv, "
    "a run's folder or a law's file"
)


def agents_of(
    law: AnyLaw, changes: Mapping[str, float], use_law: bool, step: float | None, in_scene: bool
) -> Drivers | Walkers:
    """`in_scene` settles what a formula is that has none of s, v and d."""
    source: Any = _opened(law, changes, in_scene) if isinstance(law, str | Path) else law
    if isinstance(source, PlatoonModel) and not use_law:
        _changed({}, changes)
        return network_drivers(source, step)
    if isinstance(source, CrowdModel) and not use_law:
        speed = _changed({"desired_speed": walkers.CONSTANTS["desired_speed"]}, changes)
        return NetworkWalkers(source, speed["desired_speed"], step)
    if isinstance(source, StepModel) and not (use_law and source.has_law):
        remedy = "simulate its law" if source.has_law else "train it with physics to get a law"
        raise ValueError(f"{source.KIND} only forecasts, and cannot drive a simulation; {remedy}")
    if isinstance(source, Forecaster):
        source = source.law
    if isinstance(source, Formula | Law):
        source = _as_record(source)
    if not isinstance(source, Mapping):
        raise ValueError(f"a law is {_CHOICES}; or a Formula, a Law, a model or a dict")
    return _from_record(source, changes, step)


def _opened(law: str | Path, changes: Mapping[str, float], in_scene: bool) -> Any:
    if law in BUILT_IN:
        return BUILT_IN[str(law)]
    if law in storage.SHIPPED:
        return load(law)
    # Path.exists would raise for a formula that is too long to be a file's name.
    if law and os.path.exists(law):  # noqa: PTH110
        settle(path := Path(law))
        if path.is_dir() and not (path / LAW_FILE).is_file():
            if (path / storage.DESCRIPTION).is_file():
                return load(path)
            raise ValueError(f"{path} holds neither {storage.DESCRIPTION} nor {LAW_FILE}")
        path = path / LAW_FILE if path.is_dir() else path
        record = json_object(path)
        expect_format(record.get("format", FORMAT), FORMAT, path)
        return record
    unknown = f"there is no file or law {str(law)[:80]!r}; give {_CHOICES}"
    if isinstance(law, Path) or law.endswith(".json"):
        raise ValueError(unknown)
    try:
        names = names_in(law) - set(changes)
    except ValueError as error:
        raise ValueError(f"{error}, and there is no such file") from None
    if names and not names & {*CAR_VARIABLES, *PAIR_VARIABLES}:
        raise ValueError(unknown)
    kind = "crowd" if "d" in names or (in_scene and not names & {"s", "v"}) else "platoon"
    return {"kind": kind, _TEXT_KEYS[kind]: law, "constants": changes}


def _as_record(law: Formula | Law) -> dict[str, Any]:
    formula = law if isinstance(law, Formula) else law.as_formula()
    kind = kind_of(formula)
    if isinstance(law, Formula):
        return {"kind": kind, _TEXT_KEYS[kind]: str(law)}
    text = str(formula) if isinstance(law, FormulaLaw) else law.TEXT
    return {"name": law.NAME, "kind": kind, _TEXT_KEYS[kind]: text, "constants": law.constants()}


def _from_record(
    record: Mapping[str, Any], changes: Mapping[str, float], step: float | None
) -> Drivers | Walkers:
    kind, stored = record.get("kind"), record.get("constants") or {}
    if kind not in ("platoon", "crowd"):
        raise ValueError(f'a law\'s "kind" must be "platoon" or "crowd", not {kind!r}')
    key = _TEXT_KEYS[kind]
    if not (isinstance(text := record.get(key), str) and isinstance(stored, Mapping)):
        raise ValueError(f'a {kind} law needs "{key}" as text, and any "constants" by name')
    variables, defaults = (
        (CAR_VARIABLES, {}) if kind == "platoon" else (PAIR_VARIABLES, walkers.CONSTANTS)
    )
    used = names_in(text) - set(variables)
    known = {name: x for name, x in stored.items() if name in {*used, *defaults} and x is not None}
    constants = _changed({**defaults, **known}, changes, used)
    formula = Formula(text, {name: x for name, x in constants.items() if name in used}, variables)
    description = {"name": str(record.get("name", "formula")), key: text, "constants": constants}
    if kind == "platoon":
        return formula_drivers(formula, description, step)
    return ForceWalkers(formula, description, step)


def _changed(
    constants: Mapping[str, Any], changes: Mapping[str, Any], own: set[str] | None = None
) -> dict[str, float]:
    """`own` are the names in the law's text, whose values may be any number."""
    result, own = {**constants, **changes}, own or set()
    for name, value in result.items():
        if name not in {*constants, *own}:
            choices = ", ".join(constants) or "none"
            raise ValueError(f"this law has no constant {name!r}; it has {choices}")
        if name not in own:
            limits.checked(name, value)
        elif not is_moderate(value):
            raise ValueError(f"the constant {name} must be a finite number, not {value!r}")
    return {name: float(value) for name, value in result.items()}
