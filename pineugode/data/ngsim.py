"""NGSIM's trajectory files: their columns, their clock, and which rows are one car."""

from pathlib import Path

import numpy as np
import pandas as pd

from pineugode.data.following import NOBODY, Platoon, line_up, positions_from_spacings
from pineugode.data.lanes import headings, rows_ahead
from pineugode.data.platoons import CAR_LENGTH
from pineugode.data.tables import Table, refuse_repeats, without_copies
from pineugode.data.tracks import Floats, Timing

TIMING = Timing(dt=0.1, observed=11, horizon=50, speed_steps=10)
METRES_PER_FOOT = 0.3048
NO_LENGTHS = f"The file gives no lengths, so every car is taken as {CAR_LENGTH} m long."

_CAR = (
    *("Vehicle_ID", "Frame_ID", "Total_Frames", "Global_Time", "Local_X", "Local_Y", "Global_X"),
    *("Global_Y", "v_Length", "v_Width", "v_Class", "v_Vel", "v_Acc", "Lane_ID"),
)
_ROUTE = ("O_Zone", "D_Zone", "Int_ID", "Section_ID", "Direction", "Movement")
_NEIGHBOURS = ("Preceding", "Following", "Space_Headway", "Time_Headway")
FREEWAY, ARTERIAL = (*_CAR, *_NEIGHBOURS), (*_CAR, *_ROUTE, *_NEIGHBOURS)
PORTAL = (*ARTERIAL, "Location")
_ALIASES = {"Preceeding": "Preceding", "Space_Hdwy": "Space_Headway"}
_FEET = ("Local_Y", "v_Length", "v_Vel", "Space_Headway")
# An id is another car's after so many steps unseen, or after a leap of so many metres a step.
_LONGEST_ABSENCE, _LONGEST_LEAP = 100, 15.0


def open_table(path: Path) -> Table:
    return Table(path, PORTAL, [FREEWAY, ARTERIAL, PORTAL], _ALIASES)


def read_ngsim(path: Path, notes: list[str]) -> list[Platoon]:
    """Every stretch of one car behind another, chained into platoons. Adds to `notes`."""
    table = _with_clock(path, without_copies(_read_columns(path), notes), notes)
    table = table.sort_values(["period", "Vehicle_ID", "step"])
    table["car"] = _cars(table, notes)
    if not ((table["car"].diff() == 0) & (table["step"].diff() == 1)).any():
        raise ValueError(f"{path}: no car has two rows 0.1 s apart, which is NGSIM's time step")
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
    spacing = column["along"][ahead] - column["along"] if "along" in column else None
    gap = (column["Space_Headway"] if spacing is None else spacing) - excess[car[ahead]]
    if overlaps := ((ahead != NOBODY) & (gap <= CAR_LENGTH)).sum():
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
    _expect_enough(path, set(table))
    for name in table.columns.intersection(["Frame_ID", "Global_Time"]):
        if table[name].isna().any():
            raise ValueError(f"{path}, line {table[name].isna().idxmax()}: {name} has no value")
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


def _with_clock(path: Path, table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Add `step`, and `period`, which counts the recordings in which ids start afresh."""
    place = table["Location"].cat.codes if "Location" in table else pd.Series(0, table.index)
    origin = pd.Series(0, table.index)
    clocks = [name for name in ("Frame_ID", "Global_Time") if name in table]
    if len(clocks) == 2:
        # Periods overlap in time, but each counts its frames from an instant of its own.
        origin = (table["Global_Time"] + 50) // 100 - table["Frame_ID"]
        if not pd.concat([origin, place, table["Vehicle_ID"]], axis=1).duplicated().mean() > 0.25:
            notes.append("Global_Time does not rise by 100 ms a frame, and was not used.")
            clocks, origin = ["Frame_ID"], 0 * origin
    if "Frame_ID" in clocks:
        step = table["Frame_ID"]
    else:
        step = (
            table["Global_Time"] - table["Global_Time"].groupby(place).transform("min") + 50
        ) // 100
    table = table.assign(step=step, period=step.groupby([place, origin]).ngroup())

    repeated = table.duplicated(["period", "Vehicle_ID", "step"])
    if repeated.any():
        lacking = [name for name in ("Frame_ID", "Global_Time") if name not in clocks]
        lacking += [] if "Location" in table else ["Location"]
        remedy = f"; to tell periods and sites apart, the file needs {' and '.join(lacking)}"
        exact = (
            ", with every digit of the time in ms" if clocks != ["Frame_ID", "Global_Time"] else ""
        )
        # The later row is what repeats; giving it twice names its line.
        row = table[repeated].iloc[[0, 0]]
        refuse_repeats(path, row, ["Vehicle_ID", clocks[0]], remedy + exact if lacking else "")
    if clocks == ["Frame_ID"]:
        notes.append("Without Global_Time, all rows of a site are taken as one period.")
    return table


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
        raise ValueError(f"{path}, line {table.index[negative].min()}: v_Length is negative")
    lengths = table["v_Length"].replace(0, np.nan).groupby(table["car"]).median()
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
