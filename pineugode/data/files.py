"""Telling a trajectory file's format by its columns."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pineugode.data import chains, eth_ucy, ngsim, openacc
from pineugode.data.tables import NoTableError
from pineugode.data.tracks import Timing, Tracks
from pineugode.names import DATASETS

Kind = Literal["crowd", "platoon"]

CHOICES = (
    f"The named sets are {', '.join(DATASETS)}. A file may be NGSIM (18 columns without a header, "
    "or a header with Vehicle_ID, Frame_ID, Local_Y, Preceding, ...), OpenACC (Time, Speed1, "
    "Speed2, IVS1, ...), chains of cars (chain, Vehicle_ID, step, y_ft, Preceding) or ETH/UCY "
    "(frame id x y)."
)
_FORMATS = {
    "NGSIM": ngsim.open_table,
    "OpenACC": openacc.open_table,
    "chains": chains.open_table,
    "ETH/UCY": eth_ucy.open_table,
}


class Contents(NamedTuple):
    kind: Kind
    timing: Timing
    recordings: Sequence[Tracks]


def read_file(path: Path, notes: list[str]) -> Contents:
    """Read a file of any known format. Adds what was assumed or dropped to `notes`."""
    tables = {}
    for name, open_table in _FORMATS.items():
        with suppress(NoTableError):
            tables[name] = open_table(path)
    if not tables:
        raise ValueError(f"{path} has no rows of numbers; it must be a UTF-8 text table. {CHOICES}")
    # A header counts for more than a number of columns that happens to fit.
    named = {name: table for name, table in tables.items() if table.has_header} or tables
    if not any(table.columns for table in named.values()):
        raise ValueError(f"{path} has no known header, nor 4, 18, 24 or 25 full columns. {CHOICES}")
    best = max(named, key=lambda name: len(named[name].columns))
    if best == "NGSIM":
        return Contents("platoon", ngsim.TIMING, ngsim.read_ngsim(path, notes))
    if best == "OpenACC":
        return Contents("platoon", ngsim.TIMING, openacc.read_openacc(path, notes))
    if best == "chains":
        notes.append(ngsim.NO_LENGTHS)
        return Contents("platoon", ngsim.TIMING, chains.read_chains(path))
    if missing := [name for name in eth_ucy.COLUMNS if name not in named[best].columns]:
        raise ValueError(f"{path} lacks {', '.join(missing)} for ETH/UCY's format. {CHOICES}")
    notes.append("As in ETH/UCY, x and y are taken as metres, and rows as 0.4 s apart.")
    return Contents("crowd", eth_ucy.TIMING, [eth_ucy.read_eth_ucy(path)])
