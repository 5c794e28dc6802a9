"""From any format's rows to recordings: units, ids, empty positions, repeats and scenes."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pineugode.data.cells import REMEDY
from pineugode.data.formats.frames import AnyTable
from pineugode.data.reading import Reading
from pineugode.data.recording import Clock, Recording, Task
from pineugode.data.tracks import Floats, Integers

# Unix seconds pass this in the year 5138, and Unix milliseconds did in 1973.
_LATEST = 1e11
_SOONEST = 1e-12  # s. Rows that are closer have one time.
_SUMMARIES = ("total", "totals", "sum", "average", "mean")


@dataclass
class Rows:
    """A source in its own units.

    Attributes:
        table: `id`, `time`, `x` and `y`; perhaps `scene`, `ahead`, `to_front` and `length`.
        unit, tick: What the source says of its metres and seconds, if anything.
        place: What the table's index counts.
        decimal: The mark in ids that were written as 7.0.
    """

    format: str
    table: pd.DataFrame
    unit: float | None
    clock: Any  # a `Clock.kind`
    tick: float | None = 1.0
    place: str = "line"
    decimal: str = "."
    walls: Floats | None = None
    tasks: tuple[Task, ...] = ()
    notes: list[str] = field(default_factory=list)

    def read_from(self, table: AnyTable) -> "Rows":
        return replace(self, place=table.place, decimal=table.decimal)


def recordings_of(label: str, rows: Rows, reading: Reading) -> list[Recording]:
    """`label` names the source in messages. Adds to the rows' notes."""
    unit, clock, table = _unit(label, rows, reading), _clock(label, rows, reading), rows.table
    if len(table) > 1 and str(table["id"].iloc[-1]).strip().lower() in _SUMMARIES:
        rows.notes.append(f"The last {rows.place} is a summary of the others, and was dropped.")
        table = table.iloc[:-1]
    if unseen := (is_unseen := table["x"].isna() | table["y"].isna()).sum():
        first = f"{rows.place} {is_unseen.idxmax()}"
        rows.notes.append(f"{unseen:,} rows have no position and count as unseen, from {first} on.")
        table = table[~is_unseen]
    if not len(table):
        raise ValueError(f"{label} has no row with a position")
    agent, ids = _numbered(label, rows, table["id"])
    scene, scenes = np.zeros_like(agent), np.array([""])
    if "scene" in table:
        scene, scenes = _numbered(label, rows, table["scene"])
    time, position = clock.tick * table["time"].to_numpy(float), table[["x", "y"]].to_numpy(float)
    if len(too_late := table.index[abs(time) > _LATEST]):
        raise ValueError(
            f"{label}, {rows.place} {too_late[0]}: the time is over 10^11 s. "
            "If it is not in seconds, give time_units (--time-units): ms, us or ns"
        )
    track = scene * len(ids) + agent
    order = np.argsort(time)
    order = order[np.argsort(track[order], kind="stable")]  # Quicker than np.lexsort.
    order = _once_each(label, rows, table, order, track, time, position)

    cars = {key: unit * table[key].to_numpy() for key in ("to_front", "length") if key in table}
    ahead = _places(table["ahead"], ids, rows.decimal) if "ahead" in table else None
    walls = None if rows.walls is None else unit * rows.walls
    recordings = []
    for begin, end in pairwise([0, *np.flatnonzero(np.diff(scene[order])) + 1, len(order)]):
        own = order[begin:end]
        is_first = np.diff(agent[own], prepend=-1) > 0
        present = agent[own][is_first]
        recording = Recording(
            str(scenes[scene[own[0]]]),
            ids[present],
            is_first.cumsum() - 1,
            time[own],
            unit * position[own],
            clock,
            unit,
            None if ahead is None else pd.Index(present).get_indexer(pd.Index(ahead[own])),
            **{key: values[own] for key, values in cars.items()},
            walls=walls,
            tasks=rows.tasks,
        )
        recordings.append(recording)
    return recordings


def _unit(label: str, rows: Rows, reading: Reading) -> float:
    if (unit := reading.unit or rows.unit) is None:
        raise ValueError(
            f"{label} does not say what x and y are measured in. Give units (--units): m, cm, mm, "
            "ft, or the metres in one unit, such as 0.04 for a pixel"
        )
    if rows.unit not in (None, unit):
        rows.notes.append(f"A unit is taken as {unit:g} m, as asked, and not as {rows.unit:g} m.")
    return unit


def _clock(label: str, rows: Rows, reading: Reading) -> Clock:
    asked = {"frame": reading.frame_tick, "number": reading.time_tick}.get(rows.clock)
    if (tick := asked or rows.tick) is None:
        raise ValueError(
            f"{label} counts frames, and does not say how fast. Give fps (--fps), or dt (--dt): "
            "the seconds from one frame number to the next"
        )
    if not _SOONEST <= tick < _LATEST:
        raise ValueError(f"{label} would have frames {tick:g} s apart; give its true fps (--fps)")
    if rows.tick and rows.clock == "frame" and not np.isclose(tick, rows.tick):
        rows.notes.append(f"A frame is taken as {tick:g} s, as asked, and not as {rows.tick:g} s.")
    if reading.frame_tick and rows.clock != "frame":
        rows.notes.append("The rows have times of their own, so the frame rate was not used.")
    return Clock(rows.clock, tick)


def _numbered(label: str, rows: Rows, column: pd.Series) -> tuple[Integers, NDArray[Any]]:
    """Each row's place among the column's sorted values, and those."""
    codes, values = pd.factorize(column)
    labels = _labels(values, rows.decimal)
    # What is not UTF-8 has all become one character, which could merge two agents.
    for is_wrong, problem in (
        (np.append(labels == "", True), f"has no value; {REMEDY}"),
        (np.array([*("\ufffd" in str(x) for x in labels), False]), "is garbled; save as UTF-8"),
    ):
        if (wrong := is_wrong[codes]).any():
            line = column.index[wrong][0]
            raise ValueError(f"{label}, {rows.place} {line}: the {column.name} {problem}")
    distinct, place = np.unique(labels, return_inverse=True)
    return place[codes], distinct


def _labels(values: pd.Index, decimal: str) -> NDArray[Any]:
    """Whole numbers if all are, however they are written. Otherwise text, as 007 is."""
    if values.dtype.kind in "iu":
        return values.to_numpy()
    texts = [str(value).strip() for value in values.tolist()]
    numbers = [_whole(text, decimal) for text in texts]
    return np.array(texts, object) if None in numbers else np.array(numbers, np.int64)


def _whole(text: str, decimal: str) -> int | None:
    if match := re.fullmatch(rf"(0|-?[1-9]\d{{0,17}})([{decimal}]0*)?", text):
        return int(match[1])
    if re.fullmatch(rf"-?\d[{decimal}]\d+[eE]\+0?\d", text):
        number = float(text.replace(decimal, "."))
        return int(number) if number.is_integer() else None
    return None


def _places(column: pd.Series, ids: NDArray[Any], decimal: str) -> Integers:
    codes, values = pd.factorize(column)
    place = {name: k for k, name in enumerate(ids.tolist())}
    texts = [str(value).strip() for value in values.tolist()]
    found = [place.get(text, place.get(_whole(text, decimal), -1)) for text in texts]
    return np.array([*found, -1])[codes]


def _once_each(
    label: str,
    rows: Rows,
    table: pd.DataFrame,
    order: Integers,
    track: Integers,
    time: Floats,
    position: Floats,
) -> Integers:
    """`order` without the rows that repeat another."""
    again = np.flatnonzero((np.diff(track[order]) == 0) & (np.diff(time[order]) < _SOONEST)) + 1
    first, second = order[again - 1], order[again]
    if (differs := (position[first] != position[second]).any(1)).any():
        lines = sorted(table.index[[first[differs][0], second[differs][0]]])
        raise ValueError(
            f"{label}, {rows.place}s {lines[0]} and {lines[1]}: id "
            f"{table['id'].iloc[first[differs][0]]} is in two places at one time. Keep one row, "
            "write times with more digits, or tell separate recordings apart in a scene column"
        )
    if len(again):
        rows.notes.append(f"{len(again):,} repeated rows were dropped.")
    return np.delete(order, again)
