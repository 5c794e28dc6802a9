"""A user's file or folder: of cars in lanes, or of a crowd."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pineugode.data import chains, eth_ucy, ngsim, openacc
from pineugode.data.following import Platoon
from pineugode.data.formats import bare, plain, read_tracks
from pineugode.data.formats.sources import files_in, kind_of
from pineugode.data.movers import WALKERS, Kind, Movers
from pineugode.data.plausibility import warnings_on
from pineugode.data.reading import Reading
from pineugode.data.resampling import on_steps
from pineugode.data.tables import Head, NoTableError, Table
from pineugode.data.tracks import Timing, Tracks

PlatoonReader = Callable[[Path, list[str]], Sequence[Platoon]]

# Vehicles are what moves faster than this, in m/s, for a tenth of the time.
_RUNNING = 7.0
_IN_ANY_TRACKS = {"Vehicle_ID", "Frame_ID", "Time", "step"}


class Contents(NamedTuple):
    kind: Kind
    timing: Timing
    recordings: Sequence[Tracks]
    paths: list[Path]
    notes: list[str]
    movers: Movers = WALKERS


def read_file(path: Path, reading: Reading, timing: Timing | None = None) -> Contents:
    """A crowd is resampled to `timing`, by default that of ETH/UCY."""
    paths, notes = files_in(path) if path.is_dir() else ([path], [])
    if reading.columns or not platoon_reader(paths[0]):
        tracks, timing = read_tracks(path, **reading.given), timing or eth_ucy.TIMING
        speeds = tracks.speeds()
        notes, movers = [*tracks.notes, *warnings_on(speeds)], WALKERS
        if (speeds > _RUNNING).sum() > 0.1 * len(speeds):
            movers = Movers("vehicles")
            notes.append("By their speeds the agents are vehicles, and get those defaults.")
        recordings = [on_steps(own, timing.dt) for own in tracks.recordings]
        return Contents("crowd", timing, [x for x in recordings if len(x)], paths, notes, movers)
    if reading.given:
        raise ValueError(
            f"{path} is read in its format's own units; leave out {min(reading.given)}"
        )
    platoons: list[Platoon] = []
    for own in paths:
        if (reader := platoon_reader(own)) is None:
            raise ValueError(f"{own} is not of cars in lanes, as {paths[0].name} is; move it away")
        prefix, own_notes = f"{own.relative_to(path)}/" if own != path else "", list[str]()
        for platoon in reader(own, own_notes):
            platoon.names = {car: prefix + name for car, name in platoon.names.items()}
            platoons.append(platoon)
        notes += [f"{own.name}: {note}" if prefix else note for note in own_notes]
    return Contents("platoon", ngsim.TIMING, platoons, paths, notes)


def platoon_reader(path: Path) -> PlatoonReader | None:
    """For NGSIM, OpenACC and chains of cars."""
    if kind_of(path) != "text":
        return None
    head = Head(path)
    opener, tables = partial(Table, head), dict[PlatoonReader, Table]()
    with suppress(NoTableError):
        if plain.has_positions(plain.open_table(opener)):
            return None
    for reader, open_table in _PLATOON_FORMATS.items():
        with suppress(NoTableError):
            tables[reader] = open_table(head)
    # A header counts for more than a number of columns that happens to fit.
    named = {reader: table for reader, table in tables.items() if table.has_header}
    if not named:
        fits = any(table.columns for table in tables.values()) and not bare.is_crowd(opener)
        return ngsim.read_ngsim if fits else None
    best = max(named, key=lambda reader: len(named[reader].columns))
    return best if set(named[best].columns) - _IN_ANY_TRACKS else None


def _read_chains(path: Path, notes: list[str]) -> list[Platoon]:
    notes.append(ngsim.NO_LENGTHS)
    return chains.read_chains(path)


_PLATOON_FORMATS: dict[PlatoonReader, Callable[[Head], Table]] = {
    ngsim.read_ngsim: ngsim.open_table,
    openacc.read_openacc: openacc.open_table,
    _read_chains: chains.open_table,
}
