"""The table of chains of cars that was cut from NGSIM's I-80 recording, and its split."""

from pathlib import Path

import pandas as pd

from pineugode.data.following import Platoon
from pineugode.data.reading import METRES_PER_FOOT
from pineugode.data.tables import Head, Table, refuse_repeats

COLUMNS = ("chain", "Vehicle_ID", "step", "Preceding", "y_ft")


def split_of_chain(number: int) -> str:
    """Windows of one chain share cars, so a whole chain goes to one side."""
    if number % 4 == 3:
        return "test"
    return "validation" if number % 8 == 1 else "train"


def open_table(path: Path | Head) -> Table:
    return Table(path, COLUMNS)


def read_chains(path: Path) -> list[Platoon]:
    """One platoon per chain, in the order of their numbers."""
    table = open_table(path).read(COLUMNS, whole=COLUMNS[:-1])
    refuse_repeats(path, table, ["chain", "Vehicle_ID", "step"])
    ids_restart = table.groupby("Vehicle_ID")["chain"].nunique().max() > 1
    platoons = []
    for number, chain in table.groupby("chain"):
        cars = _from_the_front(path, chain)
        prefix = f"chain{number}/" if ids_restart else ""
        platoons.append(
            Platoon(
                pd.Index(cars).get_indexer(pd.Index(chain["Vehicle_ID"])).astype("int64"),
                chain["step"].to_numpy(),
                chain[["y_ft"]].to_numpy() * METRES_PER_FOOT,
                {rank: f"{prefix}{car}" for rank, car in enumerate(cars)},
            )
        )
    return platoons


def _from_the_front(path: Path, chain: pd.DataFrame) -> list[int]:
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
    return line
