"""Published tables without a header, which are known by their number of columns."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pineugode.data import archives, ngsim
from pineugode.data.formats.frames import AnyTable, Opener
from pineugode.data.formats.headed import from_ngsim
from pineugode.data.formats.rows import Rows
from pineugode.data.layouts import (
    ETH_UCY,
    ETH_UCY_FRAMES,
    NBA,
    NBA_TICK,
    NUSCENES,
    NUSCENES_TICK,
    SDD_FRAMES,
    WALKING_STEP,
)
from pineugode.data.reading import METRES_PER_FOOT
from pineugode.data.tables import frame_spacing

NAME_THEM = "Name them all in order with columns (--columns frame,id,x,y), or add a header"
_CORE = ["id", "frame", "x", "y"]

_OBSMAT = ("frame", "id", "x", "z", "y", "vx", "vz", "vy")
_JUELICH = ("id", "frame", "x", "y", "z")
_SDD = ("id", "xmin", "ymin", "xmax", "ymax", "frame", "lost", "occluded", "generated", "kind")


def _rows(
    name: str, read: pd.DataFrame, unit: float | None, tick: float | None, *notes: str
) -> Rows:
    return Rows(name, read.rename(columns={"frame": "time"}), unit, "frame", tick, notes=[*notes])


def _core(table: AnyTable) -> pd.DataFrame:
    return table.read(_CORE, optional=["x", "y"], text=["id"])


def _eth_ucy(table: AnyTable) -> Rows | None:
    read = _core(table)
    spacing = frame_spacing(read["frame"], read["id"])
    if spacing not in (*ETH_UCY_FRAMES, SDD_FRAMES):
        return None
    note = f"As in ETH/UCY, x and y are metres, and {spacing} frames are {WALKING_STEP} s."
    name = "obsmat" if "vx" in table.columns else "ETH/UCY"
    return _rows(name, read, 1.0, WALKING_STEP / spacing, note)


def _juelich(table: AnyTable) -> Rows | None:
    read = table.read(_CORE, optional=["x", "y"])

    def stride(track: str, along: str) -> float:
        moves = read.sort_values(along).groupby(track)[["x", "y"]].diff()
        return float(moves.abs().sum(axis=1, min_count=1).mean())

    # Other programs put the frame first. Their tracks would leap from person to person here.
    is_smooth = not stride("id", "frame") > stride("frame", "id") / 2
    return _rows("Jülich", read, None, None) if is_smooth else None


def _sdd(table: AnyTable) -> Rows:
    box = table.read(_SDD[:7], text=["id"])
    notes = []
    if lost := (box["lost"] != 0).sum():
        notes.append(f"{lost:,} rows are marked as lost from view, and were dropped.")
    box = box[box["lost"] == 0]
    centre = {axis: (box[f"{axis}min"] + box[f"{axis}max"]) / 2 for axis in "xy"}
    read = box[["id", "frame"]].assign(**centre)
    return _rows("SDD annotations", read, None, WALKING_STEP / SDD_FRAMES, *notes)


def _nba(read: pd.DataFrame) -> Rows:
    return _rows("NBA", read, METRES_PER_FOOT, NBA_TICK)


def _nuscenes(read: pd.DataFrame) -> Rows:
    return _rows("nuScenes", read, 1.0, NUSCENES_TICK)


# Each layout, what its `kind` column begins with, and its reader.
_FORMATS: list[tuple[tuple[str, ...], str, Callable[[AnyTable], Rows | None]]] = [
    (ETH_UCY, "", _eth_ucy),
    (_OBSMAT, "", _eth_ucy),
    (NBA, "ball|player", lambda table: _nba(_core(table))),
    (_JUELICH, "", _juelich),
    (_SDD, "[a-z]", _sdd),
    (NUSCENES, "[a-z]", lambda table: _nuscenes(_core(table))),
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
    return rows.read_from(table)


def read_archive(path: Path) -> Rows:
    """NBA's plays or nuScenes' scenes, each a member of a tar archive."""
    layout, finish = (NBA, _nba) if archives.width_in(path) == len(NBA) else (NUSCENES, _nuscenes)
    members = archives.tables_in(path, layout)
    read = pd.DataFrame({key: np.concatenate([x[key] for x in members.values()]) for key in _CORE})
    sizes = [len(member["id"]) for member in members.values()]
    read["scene"] = pd.Categorical(list(members)).repeat(sizes)
    return replace(finish(read), place="row")
