"""NGSIM's trajectory files: their columns, their clock, and which rows are one car."""

from pathlib import Path

import numpy as np
import pandas as pd

from pineugode.data.cells import REMEDY
from pineugode.data.following import NOBODY, Platoon, line_up, positions_from_spacings
from pineugode.data.lanes import headings, rows_ahead
from pineugode.data.movers import CAR_LENGTH
from pineugode.data.reading import METRES_PER_FOOT
from pineugode.data.tables import Head, Table, without_copies
from pineugode.data.tracks import Floats, Timing

TIMING = Timing(dt=0.1, observed=11, horizon=50, speed_steps=10)
NO_LENGTHS = f"The file gives no lengths, so every car is taken as {CAR_LENGTH} m long."

_CAR = (
    *("Vehicle_ID", "Frame_ID", "Total_Frames", "Global_Time", "Local_X", "Local_Y", "Global_X"),
    *("Global_Y", "v_Length", "v_Width", "v_Class", "v_Vel", "v_Acc", "Lane_ID"),
)
_ROUTE = ("O_Zone", "D_Zone", "Int_ID", "Section_ID", "Direction", "Movement")
_NEIGHBOURS = ("Preceding", "Following", "Space_Headway", "Time_Headway")
FREEWAY, ARTERIAL = (*_CAR, *_NEIGHBOURS), (*_CAR, *_ROUTE, *_NEIGHBOURS)
PORTAL = (*ARTERIAL, "Location")
LAYOUTS = (FREEWAY, ARTERIAL, PORTAL)
ALIASES = {"Preceeding": "Preceding", "Space_Hdwy": "Space_Headway"}
_FEET = ("Local_Y", "v_Length", "v_Vel", "Space_Headway")
# An id is another car's after so many steps unseen, or after a leap of so many metres a step.
_LONGEST_ABSENCE, _LONGEST_LEAP = 100, 15.0
_SHORTEST_USUAL_CAR = 2.0  # m


def open_table(path: Path | Head) -> Table:
    return Table(path, PORTAL, LAYOUTS, ALIASES)


def read_ngsim(path: Path, notes: list[str]) -> list[Platoon]:
    """Every stretch of one car behind another, chained into platoons. Adds to `notes`."""
    table = _read_columns(path)
    notes.append(f"{len(table):,} rows were read as NGSIM: in feet, with frames 0.1 s apart.")
    table = with_clock(path, without_copies(table, notes), notes)
    table = table.sort_values(["period", "Vehicle_ID", "step"])
    table["car"] = _cars(table, notes)
    if not ((table["car"].diff() == 0) & (table["step"].diff() == 1)).any():
        raise ValueError(f"{path}: no car has two rows 0.1 s apart; resample the file to 10 Hz")
    if "Local_Y" in table:
        table["heading"] = headings(table, notes)
        table["along"] = table["heading"] * table["Local_Y"]
    ahead = rows_ahead(table, notes)
    car, step = table["car"].to_numpy(), table["step"].to_numpy()
    lane = table["Lane_ID"].fillna(-1).to_numpy() if "Lane_ID" in table else np.zeros_like(car)
    lines = line_up(car, step, ahead, lane)
    if not lines:
        raise ValueError(" ".join([f"{path}: no car follows another car of the file.", *notes]))

    names, excess = _names(table), _lengths(path, table, notes) - CAR_LENGTH
    column = {name: table[name].to_numpy() for name in table.select_dtypes(float)}
    platoons, used = [], np.zeros(len(table), bool)
    for cars, rows, rank in lines:
        if "along" in column:
            front = column["along"][rows]
        else:
            speed, spacing = column["v_Vel"][rows], column["Space_Headway"][rows]
            front = positions_from_spacings(rank, step[rows], speed, spacing, TIMING.dt)
        # Behind a long car, all others move up by its excess: that keeps the bumper gaps true.
        position = front + np.r_[0, excess[cars].cumsum()][rank]
        called = {k: names[number] for k, number in enumerate(cars)}
        platoons.append(Platoon(rank, step[rows], position[:, None], called))
        used[rows] = True

    if not used.all():
        notes.append(
            f"{(~used).sum():,} of {len(used):,} rows are not used, "
            "as their car neither follows nor leads another there."
        )
    along = column.get("along")
    spacing = column["Space_Headway"] if along is None else along[ahead] - along
    if overlaps := ((ahead != NOBODY) & (spacing - excess[car[ahead]] <= CAR_LENGTH)).sum():
        notes.append(f"In {overlaps:,} rows a car overlaps the one ahead; they were kept.")
    return platoons


def _read_columns(path: Path) -> pd.DataFrame:
    """The columns that are of use and not empty, in metres."""
    source = open_table(path)
    have = set(source.columns)
    _expect_enough(path, have)
    place = ["Local_Y"] if "Local_Y" in have else ["v_Vel", "Space_Headway"]
    neighbour = "Preceding" if "Preceding" in have else "Following"
    whole = ["Vehicle_ID", "Frame_ID", "Lane_ID", "Direction", neighbour]
    names = [
        name for name in (*whole, *place, "Global_Time", "v_Length", "Location") if name in have
    ]
    optional = set(names) - {"Vehicle_ID", "Local_Y", "v_Vel"}
    table = source.read(names, whole=whole, optional=optional, text=["Location"])
    table = table.dropna(axis=1, how="all")
    _expect_enough(path, set(table.columns))
    for name in table.columns.intersection(["Frame_ID", "Global_Time"]):
        if table[name].isna().any():
            line = table[name].isna().idxmax()
            raise ValueError(f"{path}, line {line}: {name} has no value; {REMEDY}")
        table[name] = table[name].round().astype(np.int64)
    for name in table.columns.intersection(list(_FEET)):
        table[name] *= METRES_PER_FOOT
    if "Location" in table:
        codes, places = pd.factorize(table["Location"])
        table["Location"] = pd.Categorical(places.str.strip().str.lower())[codes]
    return table


def _expect_enough(path: Path, have: set[str]) -> None:
    has_ids = bool(have & {"Preceding", "Following"})
    needs = {
        "Vehicle_ID": "Vehicle_ID" in have,
        "Frame_ID or Global_Time": bool(have & {"Frame_ID", "Global_Time"}),
        "Local_Y (or v_Vel, Space_Headway and Preceding)": "Local_Y" in have
        or (has_ids and have >= {"v_Vel", "Space_Headway"}),
        "Preceding, Following or Lane_ID, to find the car ahead": has_ids or "Lane_ID" in have,
    }
    if missing := [need for need, met in needs.items() if not met]:
        raise ValueError(f"{path} lacks columns that an NGSIM file needs: {'; '.join(missing)}")


def with_clock(path: Path | str, table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Add `step`, and `period`, which counts the recordings in which ids start afresh."""
    if "Frame_ID" in table and "Global_Time" in table and not _clocks_agree(path, table):
        notes.append("Global_Time does not count each frame's 100 ms, and was not used.")
        table = table.drop(columns="Global_Time")
    place = table["Location"].cat.codes if "Location" in table else pd.Series(0, table.index)
    recording = [place]
    if "Frame_ID" not in table:
        time = table["Global_Time"]
        step = (time - time.groupby(place).transform("min") + 50) // 100
    else:
        step = table["Frame_ID"]
        if "Global_Time" in table:
            # Periods overlap in time, but each counts its frames from an instant of its own.
            recording.append((table["Global_Time"] + 50) // 100 - step)
    table = table.assign(step=step, period=step.groupby(recording).ngroup())

    if (repeated := table.duplicated(["period", "Vehicle_ID", "step"])).any():
        line = table.index[repeated][0]
        lacking = [name for name in ("Frame_ID", "Global_Time", "Location") if name not in table]
        remedy = f", or add {' and '.join(lacking)} to tell periods and sites apart" * bool(lacking)
        if "Frame_ID" in lacking:
            remedy += "; Global_Time must be in ms, with every digit"
        raise ValueError(
            f"{path}, line {line}: a second, different row for Vehicle_ID "
            f"{table['Vehicle_ID'][line]} in one frame of 0.1 s; keep one{remedy}"
        )
    return table


def _clocks_agree(path: Path | str, table: pd.DataFrame) -> bool:
    """False for a Global_Time in seconds, or one that a spreadsheet has rounded."""
    clocks = table[["Vehicle_ID", "Global_Time", "Frame_ID"]]
    change = clocks.sort_values(list(clocks.columns)).diff()
    ticks = change["Global_Time"][(change["Vehicle_ID"] == 0) & (change["Frame_ID"] == 1)]
    tick = ticks.median() if len(ticks) else 100
    if tick > 1 and abs(tick - 100) > 1:
        raise ValueError(
            f"{path}: Global_Time rises by {tick:g} ms a frame, but NGSIM's frames are 100 ms "
            "apart; resample the file to 10 Hz, or remove Global_Time if it is not in ms"
        )
    return bool(tick > 1)


def _cars(table: pd.DataFrame, notes: list[str]) -> pd.Series:
    """Number the real cars: NGSIM gives an id out again."""
    same_id = (table["period"].diff() == 0) & (table["Vehicle_ID"].diff() == 0)
    steps = table["step"].diff()
    again = steps > _LONGEST_ABSENCE
    if "Local_Y" in table:
        again |= table["Local_Y"].diff().abs() > _LONGEST_LEAP + (steps - 1) * _LONGEST_LEAP / 3
    if count := (same_id & again).sum():
        notes.append(
            f"{count:,} times an id comes back much later or far away; "
            "each was taken as another car."
        )
    return (~same_id | again).cumsum() - 1


def _lengths(path: Path, table: pd.DataFrame, notes: list[str]) -> Floats:
    if "v_Length" not in table:
        notes.append(NO_LENGTHS.replace("gives no lengths", "has no v_Length"))
        return np.full(table["car"].max() + 1, CAR_LENGTH)
    if (negative := table["v_Length"] < 0).any():
        raise ValueError(
            f"{path}, line {table.index[negative].min()}: v_Length is negative; {REMEDY}"
        )
    lengths = table["v_Length"].replace(0, np.nan).groupby(table["car"]).median()
    if lengths.median() < _SHORTEST_USUAL_CAR:
        notes.append(
            f"The median v_Length is only {lengths.median() / METRES_PER_FOOT:.1f} ft. "
            "If the file is in metres, convert it to feet: every result is off otherwise."
        )
    if unknown := lengths.isna().sum():
        notes.append(f"{unknown:,} cars have no v_Length and are taken as {CAR_LENGTH} m long.")
    return lengths.fillna(CAR_LENGTH).to_numpy()


def _names(table: pd.DataFrame) -> list[str]:
    """Each car's Vehicle_ID, with as much of "us-101/period2/12#2" as makes it unique."""
    cars = table.drop_duplicates("car")
    place = cars["Location"].astype(str) if "Location" in cars else pd.Series("", cars.index)
    periods = cars["period"].groupby(place)
    period = "period" + periods.rank(method="dense").astype(int).astype(str) + "/"
    use = cars.groupby(["period", "Vehicle_ID"]).cumcount() + 1
    names = period.where(periods.transform("nunique") > 1, "") + cars["Vehicle_ID"].astype(str)
    names += ("#" + use.astype(str)).where(use > 1, "")
    return (place + "/" + names if place.nunique() > 1 else names).tolist()
