"""SUMO's floating car data and JuPedSim's database. Both are in metres."""

import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from pineugode.data.formats import stamps
from pineugode.data.formats.frames import FrameTable
from pineugode.data.formats.rows import Rows
from pineugode.data.tables import bytes_of
from pineugode.data.walls import walls_of_wkt

_MOVERS = ("vehicle", "person", "container")
_DAMAGE = (
    sqlite3.Error,
    pd.errors.DatabaseError,
    KeyError,
    TypeError,
    ValueError,
    ZeroDivisionError,
)


def read_sumo(path: Path) -> Rows:
    """SUMO lets a person and a vehicle share an id, so one that clashes gets its kind."""
    rows, is_geographic = [], False
    try:
        with bytes_of(path) as file:
            for event, element in ElementTree.iterparse(file, ("comment", "end")):
                if event == "comment":
                    is_geographic |= '<fcd-output.geo value="true"' in (element.text or "")
                elif element.tag == "timestep":
                    rows += [
                        (own.tag, element.get("time"), *map(own.get, ("id", "x", "y", "leaderID")))
                        for own in element
                        if own.tag in _MOVERS
                    ]
                    element.clear()
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"{path} is not whole XML: {error}") from error
    if not rows:
        raise ValueError(f"{path} has no vehicles or persons; it must be SUMO's --fcd-output")
    if is_geographic:
        raise ValueError(f"{path} is in degrees; run SUMO without --fcd-output.geo")
    names = ["kind", "time", "id", "x", "y", "ahead"]
    words = ["kind", "id", "ahead", *["time"] * stamps.is_stamp(rows[0][1] or "")]
    table = FrameTable(str(path), pd.DataFrame(rows, columns=names), names, place="position")
    read = table.read(names, optional=["x", "y"], text=words)
    if "time" in words:
        read["time"] = stamps.in_seconds(str(path), table.place, read["time"])[0]
    clashes = (read["kind"] != "vehicle") & (read.groupby("id")["kind"].transform("nunique") > 1)
    read["id"] = read["id"].mask(clashes, read["kind"] + " " + read["id"])
    unused = ["kind", *["ahead"] * bool(read["ahead"].isna().all())]
    return Rows("SUMO", read.drop(columns=unused), 1.0, "number", place=table.place)


def read_jupedsim(path: Path) -> Rows:
    query = "SELECT id, frame AS time, pos_x AS x, pos_y AS y FROM trajectory_data"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            frame = pd.read_sql_query(query, database)
            tick = 1 / float(dict(database.execute("SELECT key, value FROM metadata"))["fps"])
            shapes = [text for (text,) in database.execute("SELECT wkt FROM geometry")]
    except _DAMAGE as error:
        raise ValueError(f"{path} is not a whole database of JuPedSim: {error}") from error
    names = list(frame.columns)
    read = FrameTable(str(path), frame, names).read(names, optional=["x", "y"], text=["id"])
    rows = Rows("JuPedSim", read, 1.0, "frame", tick, place="row")
    if len(shapes) == 1:
        rows.walls = walls_of_wkt(f"the geometry of {path}", str(shapes[0]))
    elif shapes:
        rows.notes.append("The geometry changes during the run, so its walls were not read.")
    return rows
