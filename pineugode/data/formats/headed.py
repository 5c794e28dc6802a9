"""Published tables that are known by their header, and whose units come with their format."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pineugode.data import ngsim
from pineugode.data.formats.frames import AnyTable, Opener
from pineugode.data.formats.rows import Rows
from pineugode.data.reading import METRES_PER_FOOT
from pineugode.data.tables import NoTableError, without_copies

_DRONE_TICK = 1 / 25  # of highD, inD, rounD and exiD
_OPENACC_CARS = range(100)


def _taken(table: AnyTable, **roles: str) -> pd.DataFrame:
    """Those of the columns that the table has, under their roles' names."""
    named = {role: name for role, name in roles.items() if name in table.columns}
    words = [named[role] for role in ("id", "scene", "ahead") if role in named]
    read = table.read(list(named.values()), optional=[named["x"], named["y"]], text=words)
    return read.set_axis(list(named), axis=1)


def _interaction(table: AnyTable) -> Rows:
    read = _taken(table, id="track_id", time="timestamp_ms", x="x", y="y", scene="case_id")
    return Rows("INTERACTION or SinD", read, 1.0, "number", 1e-3)


def _high_d(table: AnyTable) -> Rows:
    roles = {"length": "width", "across": "height", "ahead": "precedingId"}
    read = _taken(table, id="id", time="frame", x="x", y="y", **roles)
    # Its x and y are a corner of the car's box.
    read["to_front"] = read["length"] / 2
    read["x"] += read["to_front"]
    read["y"] += read.pop("across") / 2
    return Rows("highD", read, 1.0, "frame", _DRONE_TICK)


def _in_d(table: AnyTable) -> Rows:
    read = _taken(table, id="trackId", time="frame", x="xCenter", y="yCenter", scene="recordingId")
    return Rows("inD, rounD or exiD", read, 1.0, "frame", _DRONE_TICK)


def _openacc(table: AnyTable) -> Rows:
    cars = [k for k in _OPENACC_CARS if {f"E{k}", f"N{k}"} <= set(table.columns)]
    places = [f"{axis}{car}" for car in cars for axis in "EN"]
    wide = table.read(["Time", *places], optional=places)
    columns = [
        {"id": k, "time": wide["Time"], "x": wide[f"E{k}"], "y": wide[f"N{k}"], "ahead": k - 1}
        for k in cars
    ]
    return Rows("OpenACC", pd.concat(map(pd.DataFrame, columns)), 1.0, "number")


def from_ngsim(table: AnyTable) -> Rows:
    whole = ["Vehicle_ID", "Frame_ID", "Preceding"]
    wanted = (*whole, "Global_Time", "Local_X", "Local_Y", "v_Length", "Location")
    names, notes = [name for name in wanted if name in table.columns], list[str]()
    if not {"Frame_ID", "Global_Time"} & set(names):
        raise ValueError(f"{table.label} lacks the time of an NGSIM file: Frame_ID or Global_Time")
    optional = ["Local_X", "Local_Y", "Preceding", "v_Length"]
    read = table.read(names, whole=whole, optional=optional, text=["Location"])
    if "Location" in read:
        read["Location"] = read["Location"].str.strip().str.lower().astype("category")
    read = ngsim.with_clock(table.label, without_copies(read, notes), notes)
    if "Local_X" not in read:
        notes.append("The file has no Local_X, so x is 0.")
    frames = "Frame_ID" in read
    columns = {
        "id": read["Vehicle_ID"],
        "time": read["Frame_ID" if frames else "Global_Time"],
        "x": read.get("Local_X", 0.0),
        "y": read["Local_Y"],
    }
    if read["period"].any():
        columns["scene"] = read["period"] + 1
    if "Preceding" in read:
        columns["ahead"] = read["Preceding"]
    if "v_Length" in read:
        columns |= {"length": read["v_Length"].replace(0, np.nan), "to_front": 0.0}
    clock = ("frame", ngsim.TIMING.dt) if frames else ("number", 1e-3)
    return Rows("NGSIM", pd.DataFrame(columns), METRES_PER_FOOT, *clock, notes=notes)


# The columns that mark each format, and any others that it reads.
_FORMATS: list[tuple[Callable[[AnyTable], Rows], list[str], list[str]]] = [
    (_interaction, ["track_id", "frame_id", "timestamp_ms", "agent_type", "x", "y"], ["case_id"]),
    (_high_d, ["id", "frame", "x", "y", "width", "height", "xVelocity"], ["precedingId"]),
    (_in_d, ["recordingId", "trackId", "frame", "xCenter", "yCenter"], []),
    (_openacc, ["Time", "E2", "N2"], [f"{axis}{car}" for car in _OPENACC_CARS for axis in "EN"]),
    (from_ngsim, ["Vehicle_ID", "Local_Y"], list(ngsim.PORTAL)),
]


def read(opener: Opener) -> Rows | None:
    for reader, marks, others in _FORMATS:
        try:
            table = opener([*marks, *others], aliases=ngsim.ALIASES)
        except NoTableError:  # Its rows may be mostly text, under another format's header.
            continue
        if set(marks) <= set(table.columns):
            return reader(table).read_from(table)
    return None
