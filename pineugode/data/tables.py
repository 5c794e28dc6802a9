"""Tables of numbers, as people and spreadsheets save them."""

import csv
import gzip
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

_STARTS_WITH_TWO_NUMBERS = re.compile(r"[\s,;|]*(\"?[-+]?[\d.]+(e[-+]?\d+)?\"?[\s,;|]+){2}", re.I)


def read_numbers(
    path: Path, columns: Sequence[str], *, whole: Sequence[str], named: bool
) -> pd.DataFrame:
    """Read `columns`, indexed by line number. Titles above them and empty rows are passed over.

    Args:
        path: A text file, gzipped if its name ends in .gz.
        columns: What to read.
        whole: Those of the columns that must hold integers.
        named: Whether a header must name the columns. If not, a file without one has exactly
            these columns, in this order.
    """
    cells = _read_cells(path, columns, named)
    has_comma, has_point = (
        cells.apply(lambda column, mark=mark: column.str.contains(mark, regex=False)).any(axis=1)
        for mark in ",."
    )
    if has_comma.any() and has_point.any():
        raise ValueError(
            f"{path}, line {has_comma.idxmax()}: numbers hold both commas and points; "
            "save the file without thousands separators"
        )
    table = cells.apply(lambda column: pd.to_numeric(column.str.replace(",", "."), errors="coerce"))
    for name in columns:
        wrong = ~np.isfinite(table[name])
        if name in whole:
            wrong |= (table[name] % 1 != 0) | (table[name].abs() > 2**40)
        if wrong.any():
            line, kind = wrong.idxmax(), "a whole number" if name in whole else "a number"
            raise ValueError(f"{path}, line {line}: {name} is {cells[name][line]!r}, not {kind}")
    return table.astype({name: np.int64 if name in whole else np.float64 for name in columns})


def _read_cells(path: Path, columns: Sequence[str], named: bool) -> pd.DataFrame:
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            lines = file.read().splitlines()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from error
    first = next((line for line in lines if _STARTS_WITH_TWO_NUMBERS.match(line)), None)
    if first is None:
        raise ValueError(f"{path} has no rows of numbers; it must be a UTF-8 text table")
    separator = next((mark for mark in "\t;|," if mark in first), None)
    split = csv.reader(lines, delimiter=separator) if separator else map(str.split, lines)
    cells = pd.DataFrame(list(split), dtype=str).fillna("").apply(lambda column: column.str.strip())
    cells.index += 1
    above, cells = cells.iloc[: lines.index(first)], cells.iloc[lines.index(first) :]

    wanted = [name.lower() for name in columns]
    for line, row in above.iterrows():
        names = row.str.lower().tolist()
        if set(wanted) <= set(names):
            cells = pd.concat([above.loc[line:].iloc[1:], cells])
            cells = cells[(cells != "").any(axis=1)].iloc[:, [names.index(name) for name in wanted]]
            return cells.set_axis(list(columns), axis=1)
    if named:
        raise ValueError(f"{path} has no header with the columns {', '.join(columns)}")
    cells = cells.loc[(cells != "").any(axis=1), (cells != "").any()]
    if cells.shape[1] != len(columns):
        raise ValueError(f"{path} has {cells.shape[1]} columns; expected {' '.join(columns)}")
    return cells.set_axis(list(columns), axis=1)


def refuse_repeats(path: Path, table: pd.DataFrame, keys: list[str]) -> None:
    repeated = table[table.duplicated(keys)]
    if len(repeated):
        values = ", ".join(f"{key} {repeated[key].iloc[0]}" for key in keys)
        raise ValueError(f"{path}, line {repeated.index[0]}: a second row for {values}")
