"""Tables of numbers, as people and spreadsheets save them."""

import csv
import gzip
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

_WORD = re.compile(r'[^\s,;|"]+')
_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?")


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
    rows = _read_rows(path, columns, named)
    with_comma = next((line for line, row in rows.items() if "," in "".join(row)), None)
    if with_comma and any("." in "".join(row) for row in rows.values()):
        raise ValueError(
            f"{path}, line {with_comma}: the numbers hold both commas and points; "
            "save the file without thousands separators"
        )
    table = pd.DataFrame(index=list(rows))
    for index, name in enumerate(columns):
        cells = [row[index].replace(",", ".") for row in rows.values()]
        values = pd.to_numeric(np.array(cells, dtype=object), errors="coerce").astype(np.float64)
        wrong = ~(np.abs(values) < 2**40)
        if name in whole:
            wrong |= values != values.round()
        if wrong.any():
            line, kind = table.index[wrong][0], "a whole number" if name in whole else "a number"
            raise ValueError(f"{path}, line {line}: {name} is {rows[line][index]!r}, not {kind}")
        table[name] = values.astype(np.int64) if name in whole else values
    return table


def refuse_repeats(path: Path, table: pd.DataFrame, keys: list[str]) -> None:
    repeated = table[table.duplicated(keys)]
    if len(repeated):
        values = ", ".join(f"{key} {repeated[key].iloc[0]}" for key in keys)
        raise ValueError(f"{path}, line {repeated.index[0]}: a second row for {values}")


def _read_rows(path: Path, columns: Sequence[str], named: bool) -> dict[int, list[str]]:
    """The wanted cells of each row that is not empty, by line number."""
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            lines = file.read().splitlines()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from error

    wanted = [name.lower() for name in columns]
    start = next((k for k, line in enumerate(lines) if _starts_table(line, wanted)), None)
    if start is None:
        raise ValueError(f"{path} has no rows of numbers; it must be a UTF-8 text table")
    rows = _split(path, lines, start)
    first = next(iter(rows))
    names = [cell.lower() for cell in rows[first]]
    if set(wanted) <= set(names):
        del rows[first]
    elif named:
        raise ValueError(f"{path} has no header with the columns {', '.join(columns)}")
    else:
        names = wanted
    if any(names.count(name) > 1 for name in wanted):
        raise ValueError(f"{path}, line {first}: the header names a column twice")
    for line, row in rows.items():
        if any(row[len(names) :]):
            raise ValueError(f"{path}, line {line}: more cells than the columns {' '.join(names)}")
    places = [names.index(name) for name in wanted]
    return {n: [row[k] if k < len(row) else "" for k in places] for n, row in rows.items()}


def _starts_table(line: str, names: list[str]) -> bool:
    """Whether a line is the header, or mostly numbers."""
    words = _WORD.findall(line.lower())
    numbers = sum(1 for word in words if _NUMBER.fullmatch(word))
    return set(names) <= set(words) or numbers > max(1, len(words) / 2)


def _split(path: Path, lines: list[str], start: int) -> dict[int, list[str]]:
    """The cells from `start` on, without empty rows and empty columns."""
    separator = next((mark for mark in "\t;|," if mark in lines[start]), " ")
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    try:
        rows = [(start + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise ValueError(f"{path}, line {start + reader.line_num}: {error}") from error
    used = {k for _, row in rows for k, cell in enumerate(row) if cell}
    return {n: [cell for k, cell in enumerate(row) if k in used] for n, row in rows if any(row)}
