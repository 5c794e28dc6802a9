"""A table of id, time or frame, x and y, under any of their usual names."""

import re
from collections.abc import Mapping

from pineugode.data.formats import stamps
from pineugode.data.formats.frames import AnyTable, Opener
from pineugode.data.formats.rows import Rows
from pineugode.data.reading import DURATIONS, LENGTHS, Columns, spellings_of, unit_in

_MOVERS = ("track", "agent", "object", "obj", "person", "ped", "pedestrian", "vehicle", "particle")


def _along(axis: str) -> list[str]:
    places = ("pos", "position", "center", "centre", "world", "coord", "utm")
    return [axis, *(f"{word}_{axis}" for word in places), *(f"{axis}_{word}" for word in places)]


_SPELLINGS = {
    "id": ["id", *_MOVERS, *(f"{word}_id" for word in (*_MOVERS, "tracker", "player", "pers"))],
    "time": ["time", "t", "timestamp", "datetime", "stamp", "unix_time", "seconds"],
    "frame": ["frame", "frame_id", "frame_number", "frame_no", "frame_index", "frame_idx", "fr"],
    "x": [*_along("x"), "easting"],
    "y": [*_along("y"), "northing"],
    "scene": ["scene", "scene_id", "case_id", "recording", "recording_id", "episode", "sequence"],
    "ahead": ["ahead", "preceding", "preceding_id", "leader", "leader_id"],
}
_UNITS = {"time": DURATIONS, "x": LENGTHS, "y": LENGTHS}
_NAMES = {
    role: [*names, *(f"{x}_{unit}" for x in names for unit in spellings_of(_UNITS.get(role, {})))]
    for role, names in _SPELLINGS.items()
}


def open_table(opener: Opener, columns: Columns | None = None) -> AnyTable:
    usual = [name for names in _NAMES.values() for name in names]
    if isinstance(columns, Mapping):
        return opener([*usual, *map(str, columns.values())])
    return opener(usual, [list(columns)] if columns else [])


def has_positions(table: AnyTable) -> bool:
    return all(set(_NAMES[axis]) & set(table.columns) for axis in "xy")


def read(table: AnyTable, columns: Columns | None) -> Rows:
    if columns and not isinstance(columns, Mapping):
        if table.has_header:
            raise ValueError(f"{table.label} has a header; give columns as id=NAME, x=NAME, ...")
        if not table.columns:
            raise ValueError(f"{table.label} does not have {len(columns)} columns; name them all")
    named = _chosen(table, columns if isinstance(columns, Mapping) else {})
    clock = named.get("time") or named["frame"]
    words = [named[role] for role in ("id", "scene", "ahead") if role in named]
    is_stamped = "time" in named and stamps.is_stamp(table.first_cell(clock))
    read = table.read(
        list(named.values()),
        optional=[named["x"], named["y"]],
        text=words + [clock] * is_stamped,
        unbounded=[clock],
    )
    read.columns = ["time" if name == clock else role for role, name in named.items()]
    titles = "\n".join(" ".join(row) for row in table.titles)
    rows = Rows("table", read, _unit(table, named, titles), "number").read_from(table)
    if is_stamped:
        read["time"], rows.clock = stamps.in_seconds(table.label, table.place, read["time"])
    elif "time" in named:
        rows.tick = _suffix(clock, DURATIONS) or 1.0
    else:
        rows.clock, rows.tick = "frame", _frame_tick(titles)
        rows.format = "Jülich" if rows.tick else rows.format
    return rows


def _chosen(table: AnyTable, given: Mapping[str, str]) -> dict[str, str]:
    """The column for each role. Times count for more than frames, unless those are asked for."""
    header = (
        f"Its columns are {', '.join(table.header[:40])}" if table.header else "It has no header"
    )
    named = {role: str(name) for role, name in given.items()}
    if absent := [name for name in named.values() if name not in table.columns]:
        raise ValueError(f"{table.label} has no column {absent[0]!r}. {header}")
    for role, names in _NAMES.items():
        if role in named or (role in ("time", "frame") and {"time", "frame"} & set(named)):
            continue
        found = [name for name in names if name in table.columns and name not in named.values()]
        if len(found) > 1:
            first, second = (table.header[table.columns[name]] for name in found[:2])
            raise ValueError(
                f"{table.label}: both {first} and {second} could be the {role}; "
                f"choose with columns (--columns {role}={first})"
            )
        named |= {role: found[0]} if found else {}
    if "time" in named:
        named.pop("frame", None)
    needed = ("id", "frame" if "frame" in named else "time", "x", "y")
    if missing := [role for role in needed if role not in named]:
        example = ",".join(f"{role}=NAME" for role in missing)
        degrees = "; degrees must first be projected, as to UTM" * bool({"x", "y"} & set(missing))
        raise ValueError(
            f"{table.label} has no column for {', '.join(missing)}. {header}. "
            f"Say which with columns (--columns {example}){degrees}"
        )
    if len(set(named.values())) < len(named):
        raise ValueError("columns gives one column two roles")
    return named


def _suffix(name: str, units: Mapping[str, float]) -> float | None:
    match = re.search(r"[\s_(\[/]([a-z]+)[)\]]?$", name.strip(), re.IGNORECASE)
    return unit_in(match[1], units) if match else None


def _unit(table: AnyTable, named: Mapping[str, str], titles: str) -> float | None:
    x, y = (_suffix(named[axis], LENGTHS) for axis in "xy")
    if x != y:
        raise ValueError(f"{table.label}: {named['x']} and {named['y']} must have the same unit")
    stated = re.search(r"^#.*coordinates.*\bin (\w+)", titles, re.IGNORECASE | re.MULTILINE)
    return x or (unit_in(stated[1], LENGTHS) if stated else None)


def _frame_tick(titles: str) -> float | None:
    stated = re.search(r"^#?\s*framerate:?\s*(\d+(?:\.\d+)?)\s*(?:fps)?\s*$", titles, re.I | re.M)
    return 1 / float(stated[1]) if stated and float(stated[1]) else None
