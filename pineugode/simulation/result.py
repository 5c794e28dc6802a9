"""What a simulation gives back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pineugode.data.tracks import Floats


@dataclass(frozen=True)
class Simulation:
    """Trajectories, and the figures that were measured on them.

    Attributes:
        report: What ``pineugode simulate --json`` prints.
        time: [samples], in s.
        columns: Each [samples, agents], in m or m/s. Cars, front to back, have "x", "speed" and
            "gap". Walkers have "x", "y", "vx" and "vy", which are NaN once they have left.
    """

    report: dict[str, Any]
    time: Floats
    columns: dict[str, Floats]

    def to_pandas(self) -> pd.DataFrame:
        """A row for each agent and sample, sorted by `id` and `time`."""
        is_present = ~np.isnan(self.columns["x"].T)
        agent, sample = np.nonzero(is_present)
        values = {name: column.T[is_present] for name, column in self.columns.items()}
        return pd.DataFrame({"id": agent, "time": self.time[sample], **values}, copy=False)

    def as_juelich(self) -> str:
        """Walkers in the text format of Jülich's archive, which PedPy opens with no options."""
        table, rate = self.to_pandas(), 1 / (self.time[1] - self.time[0])
        table["time"] = (table["time"] * rate).round().astype(np.int64)
        rows = table[["id", "time", "x", "y"]].assign(z=0).round(4)
        header = f"# framerate: {rate:.10g} fps\n# id frame x/m y/m z/m\n"
        return header + rows.to_csv(sep=" ", header=False, index=False)
