"""`read_tracks`: which reader a file, a folder or a table in memory goes to."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from pineugode.data.formats import bare, headed, plain, simulators, trajnet
from pineugode.data.formats.frames import FrameTable, Opener
from pineugode.data.formats.rows import Rows, recordings_of
from pineugode.data.reading import Columns, Reading
from pineugode.data.recording import TrackSet
from pineugode.data.tables import Head, Table, bytes_of
from pineugode.extras import require

Source = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | ArrayLike

_TABLES = (".csv", ".tsv", ".txt", ".dat")
_SUFFIXES = (*_TABLES, ".parquet", ".ndjson", ".xml", ".sqlite", ".db", ".tar")
# Files that come beside tracks: highD's and inD's summaries, and a read-me.
_COMPANIONS = ("meta", "readme")


def read_tracks(
    source: Source,
    *,
    units: str | float | None = None,
    dt: float | None = None,
    fps: float | None = None,
    time_units: str | None = None,
    columns: Columns | None = None,
) -> TrackSet:
    """Read a file, a folder of files, a DataFrame, a dict of columns or a 2-D array.

    What the format says need not be given, and what neither says is an error.

    Args:
        source: Files may be gzipped. Their content tells their format.
        units: Of x and y: "m", "cm", "mm", "km", "ft", or the metres in one unit.
        dt: The seconds from one frame number to the next.
        fps: Frame numbers in a second, in place of `dt`.
        time_units: Of a numeric time: "s", "ms", "us", "ns", "min" or "h". By default what its
            column's name says, or else seconds.
        columns: Your names for id, time, frame, x, y, scene or ahead, such as {"id": "Name"}.
            Without a header, the names of all columns in order, such as ["frame", "id", "x", "y"].
    """
    reading = Reading(units, dt, fps, time_units, columns)
    if not isinstance(source, str | os.PathLike):
        try:
            frame = pd.DataFrame(source)  # type: ignore[arg-type]
        except (ValueError, TypeError) as error:
            raise ValueError(f"tracks must be a path, or columns of one length: {error}") from error
        rows = _from_table(partial(FrameTable, "the table", frame), reading, is_file=False)
        return TrackSet(recordings_of("the table", rows, reading), {None: rows.format}, rows.notes)
    path = Path(source).expanduser()
    return _read_folder(path, reading) if path.is_dir() else _read_file(path, reading)


def files_in(folder: Path) -> tuple[list[Path], list[str]]:
    """The files of tracks at any depth, and a note on any others."""
    found = sorted(path for path in folder.rglob("*") if path.is_file())
    shown = [x for x in found if not any(p.startswith(".") for p in x.relative_to(folder).parts)]
    chosen = [path for path in shown if _may_hold_tracks(path)]
    if not chosen:
        raise ValueError(f"{folder} has no file that ends in {', '.join(_SUFFIXES)}")
    others = [path.name for path in shown if not _may_hold_tracks(path)]
    listed = ", ".join(others[:5]) + ", ..." * (len(others) > 5)
    return chosen, [f"{len(others):,} other files were not read: {listed}."] * bool(others)


def kind_of(path: Path) -> str:
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    if ".tar" in path.suffixes:
        return "archive"
    with bytes_of(path) as file:
        head = file.read(64)
    if head.startswith(b"PK\x03\x04"):
        raise ValueError(f"{path} is a zip archive or a workbook; unpack it, or save it as CSV")
    marks = {b"PAR1": "parquet", b"SQLite format": "sqlite", b"<": "xml", b"{": "json"}
    start = head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    return next((kind for mark, kind in marks.items() if start.startswith(mark)), "text")


def _may_hold_tracks(path: Path) -> bool:
    name = Path(path.name.lower().removesuffix(".gz").removesuffix(".xz"))
    return name.suffix in _SUFFIXES and not name.stem.endswith(_COMPANIONS)


def _read_folder(folder: Path, reading: Reading) -> TrackSet:
    paths, notes = files_in(folder)
    tracks, noted = TrackSet([], {}, notes), dict[str, list[str]]()
    for path in paths:
        own, name = _read_file(path, reading), path.relative_to(folder).as_posix()
        alone = len(own.recordings) == 1
        tracks.recordings += [
            replace(x, name=name if alone else f"{name}/{x.name}") for x in own.recordings
        ]
        tracks.formats |= own.formats
        for note in own.notes:
            noted.setdefault(note, []).append(name)
    for note, names in noted.items():
        tracks.notes.append(f"{names[0] if len(names) == 1 else f'{len(names)} files'}: {note}")
    return tracks


def _read_file(path: Path, reading: Reading) -> TrackSet:
    match kind_of(path):
        case "archive":
            rows = bare.read_archive(path)
        case "sqlite":
            rows = simulators.read_jupedsim(path)
        case "xml":
            rows = simulators.read_sumo(path)
        case "json":
            rows = trajnet.read(path)
        case "parquet":
            rows = _from_table(partial(FrameTable, str(path), _parquet(path)), reading)
        case _:
            rows = _from_table(partial(Table, Head(path)), reading)
    return TrackSet(recordings_of(str(path), rows, reading), {path: rows.format}, rows.notes)


def _parquet(path: Path) -> pd.DataFrame:
    require("parquet", f"reading {path}")
    with bytes_of(path) as file:
        try:
            return pd.read_parquet(file)
        except (ValueError, OSError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not a whole Parquet file: {error}") from error


def _from_table(opener: Opener, reading: Reading, is_file: bool = True) -> Rows:
    if not reading.columns and (rows := headed.read(opener)):
        return rows
    table = plain.open_table(opener, reading.columns)
    if table.has_header or reading.columns:
        return plain.read(table, reading.columns)
    if not is_file:
        raise ValueError("an array's columns need names, such as columns=['id', 'time', 'x', 'y']")
    return bare.read(opener)
