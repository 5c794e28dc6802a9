import os
from pathlib import Path

import numpy as np
import pytest

from pineugode.data import eth_ucy, folder

RECORDINGS = os.environ.get("PINEUGODE_DATA")


@pytest.fixture(autouse=True)
def no_recordings_unless_asked(monkeypatch, tmp_path):
    monkeypatch.delenv("PINEUGODE_DATA", raising=False)
    monkeypatch.setattr(folder, "user_cache_path", lambda _: tmp_path / "cache")


@pytest.fixture(autouse=True)
def the_engine_that_starts_quickly(monkeypatch):
    monkeypatch.setenv("PINEUGODE_ENGINE", "operon")


@pytest.fixture
def recordings():
    if not RECORDINGS:
        pytest.skip("set PINEUGODE_DATA to the folder with the real recordings")
    return Path(RECORDINGS)


@pytest.fixture
def made_up_eth_ucy(tmp_path):
    """A data folder with three random walkers in each recording, on both sides of its cut."""
    random = np.random.default_rng(0)
    root = tmp_path / "data"
    (root / "eth_ucy").mkdir(parents=True)
    for name, recording in eth_ucy.RECORDINGS.items():
        frames = recording.first_validation_frame + 10 * np.arange(-24, 24)
        paths = random.normal(0.3, 0.1, (3, len(frames), 2)).cumsum(1)
        rows = [np.c_[frames, np.full(len(frames), k), path] for k, path in enumerate(paths)]
        np.savetxt(root / "eth_ucy" / f"{name}.txt", np.concatenate(rows), "%.3f", "\t")
    return root
