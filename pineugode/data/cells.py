"""Numbers from a table's cells, with either decimal mark and with thousands separators."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

REMEDY = "correct it or remove the row"
# Above any time in ms, and low enough for products of ids and steps to fit 64 bits.
LARGEST = 2**44
_OTHER_MARK = {".": ",", ",": "."}
_GROUPED = {
    decimal: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{decimal}]\d*)?")
    for decimal, group in _OTHER_MARK.items()
}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def decimal_mark(cells: Sequence[str]) -> str:
    """The mark that more of these cells need. 1,234 and 1.234 say nothing."""

    def votes(mark: str) -> int:
        plain = re.compile(rf"[-+]?\d*[{mark}]\d+(?:[eE][-+]?\d+)?")
        return sum(1 for cell in telling if plain.fullmatch(cell) or _GROUPED[mark].fullmatch(cell))

    if not any("," in cell for cell in cells):
        return "."
    telling = [cell for cell in cells if not _EITHER_WAY.fullmatch(cell)]
    return "," if votes(",") > votes(".") else "."


def as_numbers(
    where: str,
    name: str,
    pieces: list[pd.Series],
    decimal: str,
    *,
    whole: bool,
    optional: bool,
    bounded: bool = True,
) -> pd.Series:
    """One column, from pieces of numbers, or of text where the parser gave up.

    `where` leads to their index in a message, as "tracks.csv, line" does.
    """
    parsed = [piece.astype(float) for piece in pieces if piece.dtype.kind in "iuf"]
    words = [piece.astype("string") for piece in pieces if piece.dtype.kind not in "iuf"]
    text = pd.concat(words) if words else pd.Series([], dtype="string")
    if len(text):
        parsed.append(_from_text(where, name, text, decimal, whole))
    values = pd.concat(parsed).sort_index()

    wrong = ~(values.abs() < (LARGEST if bounded else np.inf))
    if whole:
        wrong |= values != values.round()
    if optional:
        wrong &= values.notna()
    if wrong.any():
        line = values.index[wrong][0]
        if np.isnan(values[line]):
            raise ValueError(f"{where} {line}: {name} has no value; {REMEDY}")
        cell = text.get(line, f"{values[line]:.15g}")
        kind = "a whole number" if whole else "a number"
        problem = "which is too large" if LARGEST <= abs(values[line]) < np.inf else f"not {kind}"
        if _OTHER_MARK[decimal] in cell and np.isinf(values[line]):
            problem += f" with the file's decimal mark {decimal!r}"
        raise ValueError(f"{where} {line}: {name} is {cell!r}, {problem}; {REMEDY}")
    return values.astype(np.int64) if whole and not optional else values


def _from_text(where: str, name: str, text: pd.Series, decimal: str, whole: bool) -> pd.Series:
    """NaN for an empty cell, and infinity for one that is no number."""
    codes, distinct = pd.factorize(text)
    group = _OTHER_MARK[decimal]
    # Some locales set thousands apart with non-breaking spaces.
    cells = [cell.strip().replace("\xa0", "").replace("\u202f", "") for cell in distinct.tolist()]
    grouped = [k for k, cell in enumerate(cells) if group in cell]
    valid = [k for k in grouped if _GROUPED[decimal].fullmatch(cells[k])]
    if valid and not whole and all(_EITHER_WAY.fullmatch(cells[k]) for k in valid):
        raise ValueError(
            f"{where} {text.index[codes == valid[0]][0]}: {name} is {cells[valid[0]]!r}, "
            "which may have a decimal mark or a thousands separator; "
            "save the file with decimal points and without thousands separators"
        )
    plain = np.array([cell.replace(group, "").replace(decimal, ".") for cell in cells], object)
    numbers = np.array(pd.to_numeric(plain, errors="coerce"), float)
    numbers[np.isnan(numbers) & (np.array(cells, object) != "")] = np.inf
    numbers[np.setdiff1d(grouped, valid).astype(int)] = np.inf
    return pd.Series(np.append(numbers, np.nan)[codes], text.index)
