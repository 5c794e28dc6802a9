"""Which way NGSIM's cars drive, and which car each has ahead.

The tables here are sorted by `car`, then `step`, and keep each recording's rows in one `period`.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pineugode.data.following import NOBODY
from pineugode.data.tracks import Floats, Integers

# A car that ends within so many metres of its start may only be jittering.
_STANDING = 3.0
_EAST_AND_WEST = (1, 3)


def headings(table: pd.DataFrame, notes: list[str]) -> Floats:
    """1 for the rows of a car that drives towards larger Local_Y, and -1 for the opposite."""
    along_road = table["Local_Y"].mask(_crosses(table)).groupby(table["car"])
    moved = along_road.transform("last") - along_road.transform("first")
    own = moved.where(moved.abs() > _STANDING, 0).clip(-1, 1)
    # Standing cars face the way of the traffic around them.
    around = [table[name] for name in ("period", "Direction", "Lane_ID") if name in table]
    vote = moved.groupby(around, dropna=False).transform("sum").groupby(table["car"])
    heading = np.where(own != 0, own, np.where(vote.transform("sum") < -_STANDING, -1.0, 1.0))
    if backwards := table["car"][heading < 0].nunique():
        notes.append(f"{backwards:,} cars drive towards smaller Local_Y, and were turned round.")
        if "Direction" not in table and (heading > 0).any():
            notes.append("Without Direction, cars on cross streets can't be told from the others.")
    return heading


def rows_ahead(table: pd.DataFrame, notes: list[str]) -> Integers:
    """For each row, the row of the car directly ahead in its lane, or NOBODY."""
    in_lane = ~_crosses(table)
    if "Lane_ID" in table:
        in_lane &= table["Lane_ID"].notna().to_numpy()
        if "Direction" in table:  # on arterials, lane 0 is none
            in_lane &= ~((table["Lane_ID"] == 0) & table["Direction"].notna()).to_numpy()
    if not in_lane.all():
        notes.append(f"{(~in_lane).sum():,} rows on cross streets or in no lane were dropped.")
    if "Preceding" not in table and "Following" not in table:
        notes.append(
            "Without Preceding, the car ahead is the next in the lane by Local_Y, "
            "which is right only if the file has every car."
        )
        return _next_in_lane(table, in_lane)

    follower, leader = _named_pairs(table, notes)
    if "along" in table:
        along, heading = table["along"].to_numpy(), table["heading"].to_numpy()
        spacing = np.where(heading[leader] == heading[follower], along[leader] - along[follower], 0)
    else:
        spacing = table["Space_Headway"].to_numpy()[follower]
    holds = (spacing > 0) & in_lane[follower] & in_lane[leader]
    # Other cars may lie in between: simulated platoons often share one lane and one clock.
    if "Lane_ID" in table:
        holds &= table["Lane_ID"].to_numpy()[follower] == table["Lane_ID"].to_numpy()[leader]
    # Of two cars that claim one neighbour, only the nearer can be right.
    pairs = pd.DataFrame({"follower": follower, "leader": leader, "spacing": spacing})[holds]
    pairs = pairs.sort_values("spacing", kind="stable")
    pairs = pairs.drop_duplicates("leader").drop_duplicates("follower")
    if wrong := len(follower) - len(pairs):
        notes.append(
            f"In {wrong:,} rows the named neighbour is in another lane, on the wrong side, or "
            "named by a nearer car too; they don't count as following."
        )
    ahead = np.full(len(table), NOBODY)
    ahead[pairs["follower"].to_numpy()] = pairs["leader"].to_numpy()
    return ahead


def _crosses(table: pd.DataFrame) -> NDArray[np.bool_]:
    """Both arterials run north and south, and Local_Y with them."""
    if "Direction" not in table:
        return np.zeros(len(table), bool)
    return table["Direction"].isin(_EAST_AND_WEST).to_numpy()


def _next_in_lane(table: pd.DataFrame, in_lane: NDArray[np.bool_]) -> Integers:
    rows = np.flatnonzero(in_lane)
    keys = [table[name].to_numpy() for name in ("along", "step", "Lane_ID", "heading", "period")]
    rows = rows[np.lexsort([key[rows] for key in keys])]
    follows = np.diff(keys[0][rows]) > 0
    for key in keys[1:]:
        follows &= np.diff(key[rows]) == 0
    ahead = np.full(len(table), NOBODY)
    ahead[rows[:-1][follows]] = rows[1:][follows]
    return ahead


def _named_pairs(table: pd.DataFrame, notes: list[str]) -> tuple[Integers, Integers]:
    """The rows of followers and of their leaders, by Preceding or else by Following."""
    column = "Preceding" if "Preceding" in table else "Following"
    named = table[column].fillna(-1).astype(np.int64)
    rows = pd.MultiIndex.from_arrays([table["period"], table["step"], table["Vehicle_ID"]])
    other = rows.get_indexer(pd.MultiIndex.from_arrays([table["period"], table["step"], named]))
    # NGSIM's 0 is nobody, but a file that counts its cars from 0 needs it for the first.
    lowest = 0 if (table["Vehicle_ID"] == 0).any() else 1
    if lowest == 0 and (named == 0).any():
        notes.append(f"The file has a car 0, so a {column} of 0 is taken to name that car.")
    names_one = ((named >= lowest) & (named != table["Vehicle_ID"])).to_numpy()
    if absent := (names_one & (other < 0)).sum():
        notes.append(f"In {absent:,} rows {column} names a car that the file lacks at that time.")
    own = np.flatnonzero(names_one & (other >= 0))
    return (own, other[own]) if column == "Preceding" else (other[own], own)
