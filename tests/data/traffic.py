"""Made-up NGSIM tables. Positions and lengths are in feet."""

import numpy as np
import pandas as pd


def platoon(ids=(7, 3, 5), frames=200, lane=1, lengths=None, front=500.0, first_frame=1):
    """Cars 60 ft apart at 30 ft/s, the first of `ids` in front."""
    rank, step = np.indices((len(ids), frames)).reshape(2, -1)
    return pd.DataFrame(
        {
            "Vehicle_ID": np.take(ids, rank),
            "Frame_ID": first_frame + step,
            "Local_Y": front - 60.0 * rank + 3.0 * step,
            "Lane_ID": lane,
            "Preceding": np.take([0, *ids], rank),
            "v_Length": np.take(lengths or [15.0] * len(ids), rank),
        }
    )


def highway(cars, seed, frames=300, headway=8):
    """Cars that enter one after another, overtake, and now and then move to another of 3 lanes."""
    random = np.random.default_rng(seed)
    car, step = np.indices((cars, frames))
    changes = (random.random(car.shape) < 0.002).cumsum(1)
    table = pd.DataFrame(
        {
            "Vehicle_ID": car.ravel() + 1,
            "Frame_ID": (headway * car + step).ravel() + 1,
            "Local_Y": (random.normal(5, 0.1, (cars, 1)) * step + random.random(car.shape)).ravel(),
            "Lane_ID": ((car + changes) % 3).ravel() + 1,
            "v_Length": random.uniform(12, 40, cars).round(1).repeat(frames),
        }
    )
    in_lane = table.sort_values("Local_Y").groupby(["Frame_ID", "Lane_ID"])["Vehicle_ID"]
    table["Preceding"] = in_lane.shift(-1, fill_value=0)
    return table
