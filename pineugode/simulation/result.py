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
