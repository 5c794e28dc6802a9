"""What a user may say about a source: its units, its frame rate and its columns."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

METRES_PER_FOOT = 0.3048
LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": METRES_PER_FOOT}
DURATIONS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0}
ROLES = ("id", "time", "frame", "x", "y", "scene", "ahead")
_SPELT_OUT = {
    **dict.fromkeys(("meter", "meters", "metre", "metres"), "m"),
    **dict.fromkeys(("foot", "feet"), "ft"),
    **dict.fromkeys(("sec", "second", "seconds"), "s"),
}

Columns = Mapping[str, str] | Sequence[str]


@dataclass(frozen=True)
class Reading:
    """The options of `read_tracks`."""

    units: str | float | None = None
    dt: float | None = None
    fps: float | None = None
    time_units: str | None = None
    columns: Columns | None = None

    def __post_init__(self) -> None:
        if self.dt is not None and self.fps is not None:
            raise ValueError("give dt or fps, not both")
        for name in ("dt", "fps"):
            if (value := getattr(self, name)) is not None and not _is_positive(value):
                raise ValueError(f"{name} must be a positive number, not {value!r}")
        if self.units is not None and not (
            _named(self.units) in LENGTHS or _is_positive(self.units)
        ):
            choices = f"{', '.join(LENGTHS)}, or the metres in one unit (such as 0.04 for a pixel)"
            raise ValueError(f"units must be {choices}, not {self.units!r}")
        if self.time_units is not None and _named(self.time_units) not in DURATIONS:
            raise ValueError(f"time_units must be one of {', '.join(DURATIONS)}")
        if isinstance(self.columns, str | os.PathLike):
            raise ValueError("columns must be a mapping such as {'id': 'Name'}, or a list of names")
        if isinstance(self.columns, Mapping) and (unknown := set(self.columns) - set(ROLES)):
            raise ValueError(
                f"columns has no key {min(map(str, unknown))!r}. Its keys are among "
                f"{', '.join(ROLES)}, and its values are your names for them"
            )

    @staticmethod
    def taken_from(options: dict[str, Any]) -> "Reading":
        """Removes its own keywords from `options`."""
        return Reading(
            **{x.name: options.pop(x.name) for x in fields(Reading) if x.name in options}
        )

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def unit(self) -> float | None:
        return None if self.units is None else LENGTHS.get(_named(self.units)) or float(self.units)

    @property
    def frame_tick(self) -> float | None:
        return 1 / float(self.fps) if self.fps else self.dt and float(self.dt)

    @property
    def time_tick(self) -> float | None:
        return DURATIONS.get(_named(self.time_units))


def unit_in(word: str, units: Mapping[str, float]) -> float | None:
    return units.get(_named(word))


def spellings_of(units: Mapping[str, float]) -> list[str]:
    return [*units, *(word for word, short in _SPELT_OUT.items() if short in units)]


def _named(word: object) -> str:
    text = str(word).strip().lower()
    return _SPELT_OUT.get(text, text)


def _is_positive(value: Any) -> bool:
    try:
        return 0 < float(value) < math.inf
    except (TypeError, ValueError):
        return False
