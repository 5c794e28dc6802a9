"""Sets of many small tables, which come as one tar archive."""

import gzip
import io
import lzma
import tarfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from pineugode.data.cells import LARGEST
from pineugode.data.tracks import Floats

_DAMAGE = (tarfile.TarError, lzma.LZMAError, gzip.BadGzipFile, zlib.error, EOFError)


def width_in(path: Path) -> int:
    """How many columns the first .txt member has."""
    with suppress(*_DAMAGE), tarfile.open(path) as archive:
        for member in archive:
            if member.name.endswith(".txt") and (file := archive.extractfile(member)):
                return len(file.readline().split())
    return 0


def tables_in(path: Path, layout: Sequence[str], *others: str) -> dict[str, dict[str, Floats]]:
    """For each .txt member, in the order of their names, its frame, id, x, y and `others`."""
    columns = {name: layout.index(name) for name in ("frame", "id", "x", "y", *others)}
    try:
        with tarfile.open(path) as archive:
            texts = {
                member.name: file.read().strip()
                for member in archive
                if member.name.endswith(".txt") and (file := archive.extractfile(member))
            }
            archive.fileobj.read(-1)  # The checksum comes last.
        names = sorted(name for name, text in texts.items() if text)
        # Thousands of calls would take longer than the parsing itself.
        joined = io.BytesIO(b"\n".join(texts[name] for name in names))
        table = pd.read_csv(
            joined,
            sep=r"\s+",
            header=None,
            usecols=list(columns.values()),
            dtype=float,
            skip_blank_lines=False,
        )
    except (*_DAMAGE, ValueError) as error:
        raise ValueError(f"{path} is damaged, or not an archive of this set: {error}") from error
    ends = np.cumsum([texts[name].count(b"\n") + 1 for name in names])
    if len(short := np.flatnonzero(~(table.abs() < LARGEST).all(axis=1))):
        member = names[np.searchsorted(ends, short[0], "right")]
        raise ValueError(
            f"{path}: {member} has a row with too few numbers, or one that is too large"
        )
    parts = {key: np.split(table[place].to_numpy(), ends[:-1]) for key, place in columns.items()}
    return {name: {key: parts[key][k] for key in columns} for k, name in enumerate(names)}
