"""Tables of millions of positions as CSV, in a third of the time that pandas takes."""

import csv
from collections.abc import Collection
from types import SimpleNamespace

import numpy as np
import pandas as pd

_ROWS_AT_ONCE = 2**16


def as_csv(table: pd.DataFrame, measured: Collection[str], decimals: int) -> bytes:
    """The columns that are not `measured` have few distinct values, and each is formatted once."""
    forms, columns = [], []
    for name, column in table.items():
        is_plain = name in measured and column.notna().all()
        forms.append(f"%.{decimals}f" if is_plain else "%s")
        columns.append(column.to_numpy() if is_plain else _cells(column))
    line, parts = ",".join(forms) + "\n", [",".join(table.columns).encode() + b"\n"]
    for first in range(0, len(table), _ROWS_AT_ONCE):
        rows = zip(*(x[first : first + _ROWS_AT_ONCE].tolist() for x in columns), strict=True)
        parts.append("".join([line % row for row in rows]).encode())
    return b"".join(parts)


def _cells(column: pd.Series) -> np.ndarray:
    codes, values = pd.factorize(column)
    if isinstance(values, pd.DatetimeIndex):
        values = values.strftime("%Y-%m-%dT%H:%M:%S.%f%z")
    elif values.dtype.kind not in "iuf":
        # A spreadsheet would run these as formulas.
        values = values.astype(str).str.replace(r"^(\s*[=+\-@])", r"'\1", regex=True)
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows(zip(values.tolist()))
    # A missing value has the code -1.
    return np.array([*(line.removesuffix("\r\n") for line in lines), ""], object)[codes]
