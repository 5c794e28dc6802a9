"""Data that show little or no law get a result or a clear refusal, and never cost a run."""

import json

import numpy as np
import pandas as pd
import pytest

import pineugode

TIME = np.arange(400)


def cars(path, speed, spacing):
    rank, frame = np.indices((3, len(TIME))).reshape(2, -1)
    columns = {"Vehicle_ID": rank + 1, "Frame_ID": frame, "Preceding": rank}
    table = pd.DataFrame({**columns, "Local_Y": 500 + speed * frame - spacing * rank})
    table.to_csv(path, index=False)


def walkers(path, speed, spacing):
    walker, frame = np.indices((3, len(TIME))).reshape(2, -1)
    np.savetxt(path, np.c_[10 * frame, walker, speed * frame, spacing * walker], "%g")


@pytest.mark.parametrize(
    ("write", "speed", "spacing", "failure"),
    [
        pytest.param(cars, 4.0, 80, None, id="cruising"),
        pytest.param(cars, 0.0, 25, "too few cars move", id="parked"),
        pytest.param(cars, 4.0, 10, "too few agents come near", id="overlapping"),
        pytest.param(walkers, 0.5, 1, None, id="abreast"),
        pytest.param(walkers, 0.0, 1, None, id="standing"),
        pytest.param(walkers, 0.5, 20, "too few agents come near", id="far apart"),
    ],
)
def test_odd_data(tmp_path, write, speed, spacing, failure):
    write(path := tmp_path / "tracks.txt", speed, spacing)
    settings = {"steps": 4, "searches": 1, "effort": 0.03, "progress": False}
    record = pineugode.train(path, tmp_path / "run", **settings)
    (event,) = record["searches"]
    assert failure in event["failure"] if failure else event["validation_mse"] < 1e-3
    report = pineugode.calibrate(path)
    json.dumps([record, report], allow_nan=False)
    assert sum("it is not measured" in note for note in report["notes"]) >= 2
