"""The models' classes, by the names in `pineugode.names`."""

import pkgutil

from pineugode.models.crowd import CrowdModel
from pineugode.models.platoon import PlatoonModel
from pineugode.models.stepwise import StepModel
from pineugode.names import COMPARED

Model = CrowdModel | PlatoonModel | StepModel


def class_of(kind: str) -> type[Model]:
    """By its `KIND`. Only the names listed are ever imported, whatever a stored model says."""
    if kind in COMPARED:
        return pkgutil.resolve_name(f"pineugode.models.{COMPARED[kind]}")
    classes: dict[str, type[Model]] = {own.KIND: own for own in (CrowdModel, PlatoonModel)}
    if kind not in classes:
        raise ValueError(f"the kind {kind!r} is unknown here; a newer pineugode may know it")
    return classes[kind]
