"""Chains of cars from NGSIM's I-80 recording, and their split."""

from pathlib import Path

import pandas as pd

from pineugode.data.tables import read_numbers, refuse_repeats
from pineugode.data.tracks import Timing, Tracks

TIMING = Timing(dt=0.1, observed=11, horizon=50, speed_steps=10)
METRES_PER_FOOT = 0.3048


def split_of_chain(number: int) -> str:
    """Windows of one chain share cars, so a whole chain goes to one side."""
    if number % 4 == 3:
        return "test"
    return "validation" if number % 8 == 1 else "train"


def read_chains(path: Path) -> list[Tracks]:
    """One lane per chain, in the order of their numbers, with cars counted from the front."""
    whole = ["chain", "Vehicle_ID", "step", "Preceding"]
    table = read_numbers(path, [*whole, "y_ft"], whole=whole, named=True)
    refuse_repeats(path, table, ["chain", "Vehicle_ID", "step"])
    return [
        Tracks(
            chain["Vehicle_ID"].map(_ranks(path, chain)).to_numpy().astype("int64"),
            chain["step"].to_numpy(),
            chain[["y_ft"]].to_numpy() * METRES_PER_FOOT,
        )
        for _, chain in table.groupby("chain")
    ]


def _ranks(path: Path, chain: pd.DataFrame) -> dict[int, int]:
    # Preceding is 0 for the leader, and for anyone whose car ahead is out of view.
    links = chain.loc[chain["Preceding"] != 0, ["Preceding", "Vehicle_ID"]].drop_duplicates()
    behind = dict(links.to_numpy().tolist())
    cars = set(chain["Vehicle_ID"])
    line = list(cars - set(links["Vehicle_ID"]))[:1]
    while line and line[-1] in behind:
        line.append(behind.pop(line[-1]))
    if set(line) != cars or len(links) != len(cars) - 1:
        number = chain["chain"].iloc[0]
        raise ValueError(f"{path}: Preceding does not put the cars of chain {number} in one line")
    return {car: rank for rank, car in enumerate(line)}
