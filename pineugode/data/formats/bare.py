"""Published tables without a header, which are known by their number of columns."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from pineugode.data import archives, ngsim
from pineugode.data.formats.frames import AnyTable, Opener
from pineugode.data.formats.headed import from_ngsim
from pineugode.data.formats.rows import Rows
from pineugode.data.tables import frame_spacing

NAME_THEM = "Name them all in order with columns (--columns frame,id,x,y), or add a header"
# Rows are 0.4 s apart in ETH/UCY (6 or 10 frames) and in TrajNet's form of SDD (12).
_STEP, _FRAMES_PER_STEP = 0.4, (6, 10, 12)
_NBA_TICK, _NUSCENES_TICK, _SDD_TICK = 0.01, 0.5, 1 / 30
_CORE = ["id", "time", "x", "y"]

_ETH = ("time", "id", "x", "y")
_OBSMAT = ("time", "id", "x", "z", "y", "vx", "vz", "vy")
_NBA = (*_ETH, "kind")
_JUELICH = ("id", "time", "x", "y", "z")
_SDD = ("id", "xmin", "ymin", "xmax", "ymax", "time", "lost", "occluded", "generated", "kind")
_NUSCENES = ("time", "id", "kind", *"abcdefghij", "x", "z", "y", "heading", "target")


def _core(table: AnyTable) -> pd.DataFrame:
    return table.read(_CORE, optional=["x", "y"], text=["id"])


def _eth_ucy(table: AnyTable) -> Rows | None:
    read = _core(table)
    spacing = frame_spacing(read["time"], read["id"])
    if spacing not in _FRAMES_PER_STEP:
        return None
    note = f"As in ETH/UCY, x and y are metres, and {spacing} frames are {_STEP} s."
    name = "obsmat" if "vx" in table.columns else "ETH/UCY"
    return Rows(name, read, 1.0, "frame", _STEP / spacing, notes=[note])


def _juelich(table: AnyTable) -> Rows | None:
    read = table.read(_CORE, optional=["x", "y"])

    def stride(track: str, along: str) -> float:
        moves = read.sort_values(along).groupby(track)[["x", "y"]].diff()
        return float(moves.abs().sum(axis=1, min_count=1).mean())

    # Other programs put the frame first. Their tracks would leap from person to person here.
    is_smooth = not stride("id", "time") > stride("time", "id") / 2
    return Rows("Jülich", read, None, "frame", None) if is_smooth else None


def _sdd(table: AnyTable) -> Rows:
    box = table.read(_SDD[:7], text=["id"])
    notes = []
    if lost := (box["lost"] != 0).sum():
        notes.append(f"{lost:,} rows are marked as lost from view, and were dropped.")
    box = box[box["lost"] == 0]
    centre = {axis: (box[f"{axis}min"] + box[f"{axis}max"]) / 2 for axis in "xy"}
    read = box[["id", "time"]].assign(**centre)
    return Rows("SDD annotations", read, None, "frame", _SDD_TICK, notes=notes)


def _nba(read: pd.DataFrame) -> Rows:
    return Rows("NBA", read, ngsim.METRES_PER_FOOT, "frame", _NBA_TICK)


def _nuscenes(read: pd.DataFrame) -> Rows:
    return Rows("nuScenes", read, 1.0, "frame", _NUSCENES_TICK)


# Each layout, what its `kind` column begins with, and its reader.
_FORMATS: list[tuple[tuple[str, ...], str, Callable[[AnyTable], Rows | None]]] = [
    (_ETH, "", _eth_ucy),
    (_OBSMAT, "", _eth_ucy),
    (_NBA, "ball|player", lambda table: _nba(_core(table))),
    (_JUELICH, "", _juelich),
    (_SDD, "[a-z]", _sdd),
    (_NUSCENES, "[a-z]", lambda table: _nuscenes(_core(table))),
]


def _fitting(opener: Opener) -> tuple[AnyTable, Callable[[AnyTable], Rows | None]] | None:
    for layout, kind, reader in _FORMATS:
        table = opener(layout, [layout])
        if table.columns and (not kind or re.match(kind, table.first_cell("kind").lower())):
            return table, reader
    return None


def is_crowd(opener: Opener) -> bool:
    return _fitting(opener) is not None


def read(opener: Opener) -> Rows:
    table, reader = _fitting(opener) or (opener(ngsim.PORTAL, ngsim.LAYOUTS), from_ngsim)
    if not table.columns or (rows := reader(table)) is None:
        raise ValueError(
            f"{table.label} has no known header, and its columns fit no known format. {NAME_THEM}"
        )
    rows.place, rows.decimal = table.place, table.decimal
    return rows


def read_archive(path: Path) -> Rows:
    """NBA's plays or nuScenes' scenes, each a member of a tar archive."""
    layout, finish = (
        (_NBA, _nba) if archives.width_in(path) == len(_NBA) else (_NUSCENES, _nuscenes)
    )
    members = archives.tables_in(path, {name: layout.index(name) for name in _CORE})
    read = pd.DataFrame({key: np.concatenate([x[key] for x in members.values()]) for key in _CORE})
    sizes = [len(member["id"]) for member in members.values()]
    read["scene"] = pd.Categorical(list(members)).repeat(sizes)
    rows = finish(read)
    rows.place = "row"
    return rows
