import numpy as np
import pandas as pd
import pytest
import shapely
import torch

from pineugode import read_tracks
from pineugode.data import CrowdWindows, Timing
from pineugode.data.resampling import histories, on_steps
from pineugode.data.walls import crosses

TIMING = Timing(0.4, 8, 12)
RATES = [0.9, 2.5, 7, 30]


def tracked(rate, seed=0, bend=0.0):
    """Three walkers for 30 s, on a jittering Unix clock, with a few frames lost."""
    random = np.random.default_rng(seed)
    agent, frame = np.indices((3, int(30 * rate))).reshape(2, -1)
    time = (frame + random.uniform(0, 0.1, len(frame))) / rate
    table = pd.DataFrame({"id": agent, "time": 1.7e9 + time, "x": (1 + agent) * time / 2})
    table["y"] = 4e6 + agent + bend * np.sin(time)
    return table[(random.random(len(table)) > 0.1) | (rate < 7)]


def recording_of(table):
    return read_tracks(table, units="m").recordings[0]


def history_at(recording, now):
    return histories(recording.agent, recording.time, recording.position, now, TIMING, 1.5)[2]


@pytest.mark.parametrize("rate", RATES)
def test_straight_lines_come_back_at_any_rate(rate):
    recording = recording_of(tracked(rate))
    time = 20.123 + 0.4 * np.arange(-7, 1)
    expected = np.stack(np.broadcast_arrays(np.outer([0.5, 1, 1.5], time), 4e6 + np.c_[:3]), -1)
    np.testing.assert_allclose(history_at(recording, 1.7e9 + 20.123), expected, rtol=0, atol=2e-5)
    windows = CrowdWindows([on_steps(recording, 0.4)], TIMING)
    batch, truth = windows.batch(np.arange(8, len(windows) - 4))
    assert len(windows) > 50
    strides = torch.cat([batch.history, truth], 1).diff(dim=1).view(-1, 3, 19, 2)
    assert (strides - torch.tensor([[0.2, 0], [0.4, 0], [0.6, 0]])[:, None]).abs().max() < 1e-4


@pytest.mark.parametrize("rate", RATES)
def test_a_window_shows_what_a_forecast_would_have_seen_and_nothing_later(rate):
    table = tracked(rate, seed=1, bend=1.0)
    whole = CrowdWindows([on_steps(recording_of(table), 0.4)], TIMING)
    for window in (10, 21, 32):
        now = table["time"].min() + 0.4 * whole._tracks.step[whole._rows[whole._begins[window]]]
        scrambled = table.assign(x=table["x"].mask(table["time"] > now + 1e-5, 99.0))
        other = CrowdWindows([on_steps(recording_of(scrambled), 0.4)], TIMING)
        (shown, truth), (same, changed) = (x.batch(np.array([window])) for x in (whole, other))
        assert torch.equal(shown.history, same.history)
        assert not torch.equal(truth, changed)
        live = history_at(recording_of(table[table["time"] <= now + 1e-5]), now)
        np.testing.assert_array_equal(live, history_at(recording_of(scrambled), now))
        np.testing.assert_allclose(shown.history, live - live[:, -1].mean(0), atol=1e-4)


def test_no_truth_is_made_up_across_a_long_gap_or_after_the_end():
    time = np.r_[np.arange(0, 10.05, 0.1), np.arange(20, 30.05, 0.1)]
    tracks = on_steps(recording_of({"id": 1, "time": time, "x": time, "y": 0}), 0.4)
    windows = CrowdWindows([tracks], TIMING)
    assert (len(tracks.settled()), len(windows)) == (2 * 26, 2 * (26 - 19))
    assert windows.batch(np.arange(len(windows)))[1].isfinite().all()


def test_ways_meet_walls_as_in_shapely(monkeypatch):
    monkeypatch.setattr("pineugode.data.walls._PAIRS_AT_ONCE", 100)
    # On a coarse grid, many only touch or lie on one line.
    lines = np.random.default_rng(0).integers(0, 6, (2000, 2, 2)).astype(float)
    ways = lines[(lines[:, 0] != lines[:, 1]).any(1)]
    for walls in (ways[:0], ways[:1], ways[1:4]):
        expected = shapely.intersects(shapely.linestrings(ways), shapely.multilinestrings(walls))
        assert (crosses(ways[:, 0], ways[:, 1], walls) == expected).all()
