import numpy as np
import pandas as pd
import pytest

import pineugode


@pytest.fixture(scope="session")
def crowd():
    return pineugode.load("crowd")


@pytest.fixture
def walkers():
    """Three people on gentle curves for 12 s, at 10 Hz."""
    agent, frame = np.indices((3, 121)).reshape(2, -1)
    time = frame / 10
    x, y = (agent - 0.8) * time, 2 * agent + np.sin(time / 3 + agent)
    return pd.DataFrame({"id": np.array(["ann", "bo", "cy"])[agent], "time": time, "x": x, "y": y})
