"""OpenACC's platoons: a row per instant, with each car's speed and the gaps between the cars."""

from pathlib import Path

import numpy as np
import pandas as pd

from pineugode.data.following import NOBODY, Platoon, line_up, positions_from_spacings
from pineugode.data.movers import CAR_LENGTH
from pineugode.data.ngsim import TIMING
from pineugode.data.tables import Head, Table, refuse_repeats, without_copies
from pineugode.data.tracks import Floats, Integers

RECORDINGS = {"human": ("handling_part26", "handling_part40"), "acc": ("dynamic_part8",)}
_CARS = range(100)
_COLUMNS = ("Time", *(f"{name}{car}" for name in ("Speed", "IVS") for car in _CARS))
# While a receiver repeats a stale fix, the gap saws by metres. So a gap that changes by this much
# more in a step than the speeds allow, in m, is not trusted for so many steps around.
_LARGEST_JUMP, _STEPS_AROUND_JUMP = 0.5, 10


def open_table(path: Path | Head) -> Table:
    return Table(path, _COLUMNS)


def read_openacc(path: Path, notes: list[str], prefix: str = "") -> list[Platoon]:
    """Platoons whose bumper gaps are IVS, cut wherever a value is missing. Adds to `notes`.

    The track curves, so positions come from the speeds and the gaps, and not from E and N.
    """
    source = open_table(path)
    gaps = [car for car in _CARS if f"IVS{car}" in source.columns]
    leaders = [car for car in gaps if {f"Speed{car}", f"Speed{car + 1}"} <= set(source.columns)]
    if not leaders:
        car = gaps[0] if gaps else 1
        needs = ("Time", f"Speed{car}", f"Speed{car + 1}", f"IVS{car}")
        missing = ", ".join(name for name in needs if name not in source.columns)
        raise ValueError(f"{path} lacks columns that an OpenACC file needs: {missing}")
    cars = sorted({*leaders, *(car + 1 for car in leaders)})
    measured = [*(f"Speed{car}" for car in cars), *(f"IVS{car}" for car in leaders)]
    if unused := [name for name in source.columns if name not in ("Time", *measured)]:
        notes.append(f"{', '.join(unused)}: not used, for lack of a neighbour's speed or gap.")
    table = without_copies(source.read(["Time", *measured], optional=measured), notes)
    table, step = _in_steps(path, table)

    # From here on, arrays are [cars, steps], and a gap is to the car ahead.
    speed = table[[f"Speed{car}" for car in cars]].to_numpy().T
    gap = table.reindex(columns=[f"IVS{car - 1}" for car in cars]).to_numpy().T
    follows = _trusted(step, speed, gap, len(leaders), notes)
    row = np.arange(speed.size).reshape(speed.shape)
    ahead = np.where(follows, row - len(step), NOBODY).ravel()
    which, steps = row.ravel() // len(step), np.tile(step, len(cars))
    names = _names(source, cars, prefix)
    platoons = []
    for line, rows, rank in line_up(which, steps, ahead, np.zeros_like(which)):
        spacing = gap.flat[rows] + CAR_LENGTH
        position = positions_from_spacings(rank, steps[rows], speed.flat[rows], spacing, TIMING.dt)
        called = {k: names[car] for k, car in enumerate(line)}
        platoons.append(Platoon(rank, steps[rows], position[:, None], called))
    if not platoons:
        raise ValueError(" ".join([f"{path}: no row has two speeds and their gap.", *notes]))
    return platoons


def _in_steps(path: Path, table: pd.DataFrame) -> tuple[pd.DataFrame, Integers]:
    refuse_repeats(path, table, ["Time"])
    table = table.sort_values("Time")
    ticks = (table["Time"] - table["Time"].iloc[0]) / TIMING.dt
    step = ticks.round().astype(np.int64)
    if (off_beat := ((ticks - step).abs() > 0.25) | step.duplicated()).any():
        line = off_beat.idxmax()
        raise ValueError(
            f"{path}, line {line}: Time is {table['Time'][line]}, but rows must be 0.1 s apart"
        )
    if not (step.diff() == 1).any():
        raise ValueError(f"{path}: no two rows are 0.1 s apart; Time must be in s, at 10 Hz")
    return table, step.to_numpy()


def _trusted(
    step: Integers, speed: Floats, gap: Floats, pairs: int, notes: list[str]
) -> np.ndarray:
    """[cars, steps]: where a car is known to follow the one before it."""
    opening = np.roll(speed, 1, 0) - speed
    known = np.isfinite(gap + opening)
    unexplained = np.diff(gap) - TIMING.dt * (opening[:, 1:] + opening[:, :-1]) / 2
    jumps = (np.abs(unexplained) > _LARGEST_JUMP) & (np.diff(step) == 1)
    trusted = known.copy()
    for car, before in np.argwhere(jumps):
        trusted[car, max(0, before + 1 - _STEPS_AROUND_JUMP) : before + 1 + _STEPS_AROUND_JUMP] = 0

    total = pairs * len(step)
    if holes := (np.diff(step) > 1).sum():
        notes.append(f"Time skips steps in {holes:,} places; platoons are cut there.")
    if empty := total - known.sum():
        notes.append(
            f"{empty:,} of {total:,} following steps lack a speed or a gap; platoons are cut there."
        )
    if doubted := known.sum() - trusted.sum():
        notes.append(
            f"{doubted:,} of {total:,} following steps were dropped, as they are within 1 s of "
            f"a jump in IVS of over {_LARGEST_JUMP} m that the speeds don't explain."
        )
    if overlaps := (trusted & (gap <= 0)).sum():
        notes.append(f"In {overlaps:,} steps IVS is not positive; they were kept.")
    return trusted


def _names(source: Table, cars: list[int], prefix: str) -> list[str]:
    """Such as "3:TESLA_MODELX": the place in the platoon, and the model if the file lists it."""
    listed = ([cell for cell in row if cell] for row in source.titles)
    order = next((row for row in listed if row and row[0].lower() == "vehicle_order"), [])
    return [f"{prefix}{car}" + (f":{order[car]}" if 0 < car < len(order) else "") for car in cars]
