"""Tables of numbers, as people and spreadsheets save them."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import webencodings

from pineugode.data.cells import as_numbers, decimal_mark

_WORD = re.compile(r'[^\s,;|"]+')
_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?", re.IGNORECASE)
# A table's form is judged by its first lines, and titles may take up some of them.
_SAMPLE_LINES, _TITLE_LINES = 1000, 50
_ROWS_AT_ONCE = 100_000
_NO_NUMBER = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "-nan", "NULL", "null", "None")


class NoTableError(ValueError):
    """A file has neither a known header nor rows of numbers."""


class Head:
    """A file's first lines, which are read and split once however many formats are tried."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with text_of(path) as file:
            self.lines = [line.rstrip("\n") for line in islice(file, _SAMPLE_LINES)]
        self._rows: dict[str, list[list[str]]] = {}

    def rows(self, separator: str) -> list[list[str]]:
        if separator not in self._rows:
            self._rows[separator] = [_cells(line, separator) for line in self.lines]
        return list(self._rows[separator])


class Table:
    """A text table, gzipped if its name ends in .gz. Titles and empty rows are passed over.

    Args:
        path: The file, or its head. Only its first lines are read here.
        names: The columns that the format knows. Letter case, spaces and underscores don't count.
        layouts: The orders of columns that a file without a header may have.
        aliases: Other spellings of the names.

    Attributes:
        columns: The place of each known column that the file has.
        header: The cells of its header, if it has one.
        titles: The cells of the lines above the table.
    """

    place = "line"

    def __init__(
        self,
        path: Path | Head,
        names: Sequence[str],
        layouts: Sequence[Sequence[str]] = (),
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        head = path if isinstance(path, Head) else Head(path)
        path, lines = head.path, head.lines
        self.path, self.label, known = path, str(path), known_spellings(names, aliases)
        header = _find_header(lines[:_TITLE_LINES], known)
        start = _first_numbers(lines) if header is None else header
        if start is None:
            raise NoTableError(
                f"{path} has no rows of numbers; it must be a table in UTF-8 or UTF-16"
            )

        first = re.sub(r"^#\s+(?=[^\s,;|])", "", lines[start])  # as NumPy writes a header
        self._separator = _separator(first)
        self._first_line = start + (1 if header is None else 2)
        rows = head.rows(self._separator)
        rows[start] = _cells(first, self._separator)
        self.titles, sample = rows[:start], rows[self._first_line - 1 :]
        self._first_row = next((row for row in sample if any(row)), [])
        self._width = max(map(len, rows[start:]))
        self.decimal = decimal_mark([cell for row in sample for cell in row])
        self.header = [] if header is None else rows[header]
        cells = self.header or _unnamed_columns(sample, layouts)
        found = [
            (known[plain_name(cell)], k)
            for k, cell in enumerate(cells)
            if plain_name(cell) in known
        ]
        self.columns = dict(found)
        if len(self.columns) < len(found):
            twice = next(name for name, place in found if self.columns[name] != place)
            raise ValueError(f"{path}, line {start + 1}: the header names {twice} twice")
        # A header may leave columns unnamed, as for a row index, but not its last ones.
        last = max((k for k, cell in enumerate(cells) if cell), default=-1)
        self._spare = [
            k for k in range(self._width + 1) if k > last or not (self.header or cells[k])
        ]

    @property
    def has_header(self) -> bool:
        return bool(self.header)

    def first_cell(self, name: str) -> str:
        return "".join(self._first_row[self.columns[name] :][:1])

    def read(
        self,
        columns: Sequence[str],
        *,
        whole: Collection[str] = (),
        optional: Collection[str] = (),
        text: Collection[str] = (),
        unbounded: Collection[str] = (),
    ) -> pd.DataFrame:
        """The columns, indexed by line number.

        Args:
            columns: What to read.
            whole: Those that must hold integers.
            optional: Those whose empty cells are read as NaN.
            text: Those that hold words.
            unbounded: Those that may be as large as Unix nanoseconds.
        """
        if missing := [name for name in columns if name not in self.columns]:
            raise ValueError(f"{self.path} has no header with the columns {', '.join(missing)}")
        pieces: dict[str, list[pd.Series]] = {name: [] for name in columns}
        for chunk in self._chunks([self.columns[name] for name in columns if name in text]):
            for name in columns:
                pieces[name].append(chunk[self.columns[name]].copy())
        if not sum(map(len, pieces[columns[0]])):
            raise ValueError(f"{self.path} has no rows of numbers below its header")
        table = {}
        for name in columns:
            if name in text:
                table[name] = pd.concat(pieces.pop(name)).astype("string").fillna("")
            else:
                table[name] = as_numbers(
                    f"{self.path}, {self.place}",
                    name,
                    pieces.pop(name),
                    self.decimal,
                    whole=name in whole,
                    optional=name in optional,
                    bounded=name not in unbounded,
                )
        return pd.DataFrame(table)

    def _chunks(self, words: list[int]) -> Iterator[pd.DataFrame]:
        # An id may well be NA or 007.
        empty: Any = {k: [""] if k in words else _NO_NUMBER for k in range(self._width + 1)}
        with text_of(self.path) as file:
            for _ in range(self._first_line - 1):
                file.readline()
            try:
                for chunk in pd.read_csv(
                    file,
                    sep=r"\s+" if self._separator == " " else self._separator,
                    names=range(self._width + 1),
                    index_col=False,
                    dtype=dict.fromkeys(words, "string"),
                    keep_default_na=False,
                    na_values=empty,
                    decimal=self.decimal,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    low_memory=False,
                    chunksize=_ROWS_AT_ONCE,
                ):
                    chunk.index += self._first_line
                    yield self._rows_of_data(chunk)
            except pd.errors.ParserError as error:
                if long := re.search(r"fields in line (\d+)", str(error)):
                    raise self._too_long(int(long[1]) + self._first_line - 1) from error
                raise ValueError(f"{self.path}: {error}") from error

    def _rows_of_data(self, chunk: pd.DataFrame) -> pd.DataFrame:
        filled = chunk.notna()
        if (overflows := filled[self._spare].any(axis=1)).any():
            raise self._too_long(chunk.index[overflows][0])
        keep = filled.any(axis=1)
        if self.header:  # files that were joined repeat it
            place = max(self.columns.values())
            keep &= (chunk[place] != self.header[place]).fillna(True)
        return chunk if keep.all() else chunk[keep]

    def _too_long(self, line: int) -> ValueError:
        count = self._width + 1 - len(self._spare)
        return ValueError(f"{self.path}, line {line}: more cells than the table's {count} columns")


@contextmanager
def bytes_of(path: Path) -> Iterator[Any]:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from error


@contextmanager
def text_of(path: Path) -> Iterator[TextIO]:
    """UTF-8, or the UTF-16 that a byte-order mark announces."""
    with bytes_of(path) as file:
        encoding = webencodings.decode(file.peek(3)[:3], "utf-8")[1]
        codec = "utf-8-sig" if encoding is webencodings.UTF8 else "utf-16"
        yield io.TextIOWrapper(file, codec, errors="replace")


def known_spellings(names: Sequence[str], aliases: Mapping[str, str] | None) -> dict[str, str]:
    spellings = {**{name: name for name in names}, **(aliases or {})}
    return {plain_name(spelling): name for spelling, name in spellings.items()}


def refuse_repeats(path: Path, table: pd.DataFrame, keys: list[str]) -> None:
    repeated = table[table.duplicated(keys)]
    if len(repeated):
        values = ", ".join(f"{key} {repeated[key].iloc[0]}" for key in keys)
        raise ValueError(f"{path}, line {repeated.index[0]}: a second row for {values}; keep one")


def frame_spacing(frames: pd.Series, ids: pd.Series) -> int:
    """The largest number that divides the steps of every agent; 0 if there is none."""
    gaps = frames.sort_values().groupby(ids).diff().dropna()
    return int(np.gcd.reduce(gaps.to_numpy(np.int64))) if (gaps % 1 == 0).all() else 0


def without_copies(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop the rows that repeat an earlier one in every column."""
    copies = table.duplicated()
    if copies.any():
        notes.append(f"{copies.sum():,} repeated rows were dropped.")
    return table[~copies]


def plain_name(name: str) -> str:
    return re.sub(r"[\s_#()\[\]/.\ufeff-]", "", name.lower())


def _separator(line: str) -> str:
    if re.fullmatch(r"\s*(\S*\d\s+){2,}\S+\s*", line) and not re.search(r",\s|[\t;|]", line):
        return " "  # any commas are within the numbers
    return next((mark for mark in "\t;|," if mark in line.strip()), " ")


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip().replace("\t", " ") if separator == " " else line
    rows = csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(rows)]


def _find_header(lines: list[str], known: Collection[str]) -> int | None:
    """The line with the most known names, if that is at least two."""
    counts = [len({plain_name(c) for c in _cells(x, _separator(x))} & set(known)) for x in lines]
    return int(np.argmax(counts)) if max(counts, default=0) >= 2 else None


def _first_numbers(lines: list[str]) -> int | None:
    for index, line in enumerate(lines):
        words = _WORD.findall(line)
        if sum(1 for word in words if _NUMBER.fullmatch(word)) > max(1, len(words) / 2):
            return index
    return None


def _unnamed_columns(rows: list[list[str]], layouts: Sequence[Sequence[str]]) -> list[str]:
    """The names of the layout that fits most rows, with "" for empty columns between them."""
    rows = [row for row in rows if any(row)]
    width = max(map(len, rows))
    filled = np.array([[bool(cell) for cell in row] + [False] * (width - len(row)) for row in rows])
    used = np.flatnonzero(filled.mean(0) >= 0.5).tolist()
    for places in (used, range(max(used, default=-1) + 1)):
        for layout in layouts:
            if len(layout) == len(places):
                names = dict(zip(places, layout, strict=True))
                return [names.get(place, "") for place in range(width)]
    return []
