"""Stretches of a data set, and the fit of IDM or the social force to them."""

from collections.abc import Sequence

from sympy import Symbol

from pineugode.calibration.cars import CarStretches
from pineugode.calibration.crowds import CrowdStretches
from pineugode.calibration.stretches import Fit, Stretches
from pineugode.data import Dataset, Tracks
from pineugode.formulas.reading import read
from pineugode.physics import IDM, Law, SocialForce

_STRETCHES, _WORK = 6000, 3e5


def stretches_of(dataset: Dataset, recordings: Sequence[Tracks], effort: float = 1.0) -> Stretches:
    if dataset.kind == "crowd":
        return CrowdStretches(recordings, dataset.timing.dt, effort * _WORK)
    names = [dataset.car_names(recording) for recording in recordings]
    return CarStretches(recordings, dataset.timing.dt, names, round(max(effort, 0.1) * _STRETCHES))


def textbook_law(stretches: Stretches) -> type[Law]:
    return IDM if isinstance(stretches, CarStretches) else SocialForce


def bounds_of(law: type[Law]) -> dict[Symbol, tuple[float, float]]:
    return {Symbol(name): (c.low, c.high) for name, c in law.CONSTANTS.items()}


def textbook_fit(stretches: Stretches) -> Fit:
    law = textbook_law(stretches)
    # Only a forecast needs `memory`, to guess where a walker is going.
    start = {Symbol(name): c.initial for name, c in law.CONSTANTS.items() if name != "memory"}
    template = read(law.TEXT, [*map(str, stretches.VARIABLES), *law.CONSTANTS])
    return stretches.fit(template, start, bounds=bounds_of(law))
