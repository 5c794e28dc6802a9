import numpy as np
import pytest
import torch

from pineugode.data import CrowdWindows, PlatoonWindows, Timing, Tracks
from pineugode.data.history import filled
from pineugode.evaluation import score
from pineugode.physics import ConstantVelocity

TIMING = Timing(0.4, 8, 12)


def tracks_of(*steps_of_each):
    """Agent k is at (step, k)."""
    agent = np.concatenate([np.full(len(steps), k) for k, steps in enumerate(steps_of_each)])
    step = np.concatenate([list(steps) for steps in steps_of_each])
    return Tracks(agent, step, np.stack([step, agent], 1).astype(float))


@pytest.mark.parametrize(("frames", "windows"), [(19, 0), (20, 1), (23, 4)])
def test_a_lone_walker_counts(frames, windows):
    assert len(CrowdWindows([tracks_of(range(frames))], TIMING)) == windows


def test_brief_neighbours_are_present_but_not_scored():
    leaves, arrives, comes_later = range(8), range(6, 20), range(8, 20)
    windows = CrowdWindows([tracks_of(range(20), leaves, arrives, comes_later)], TIMING)
    batch, truth = windows.batch(np.array([0]))
    assert batch.sizes == [3]
    assert batch.history[..., 0].isfinite().sum(1).tolist() == [8, 8, 2]
    assert truth[..., 0].isfinite().sum(1).tolist() == [12, 0, 12]
    assert score(ConstantVelocity(TIMING), windows)["agents"] == 1


def test_a_row_of_nan_is_an_unseen_step():
    whole = tracks_of(range(20), range(20), range(20))
    whole.position[7] = np.nan
    windows = CrowdWindows([Tracks(whole.agent, whole.step, whole.position)], TIMING)
    scores = score(ConstantVelocity(TIMING), windows)
    assert (scores["agents"], scores["ade"]) == (2, pytest.approx(0, abs=1e-5))
    with pytest.raises(ValueError, match="infinity"):
        Tracks(whole.agent, whole.step, whole.position + np.inf)


def test_a_gap_breaks_a_window_and_recordings_stay_apart():
    gappy = [step for step in range(30) if step != 15]
    assert len(CrowdWindows([tracks_of(gappy)], TIMING)) == 0
    assert len(CrowdWindows([tracks_of(range(10)), tracks_of(range(10, 20))], TIMING)) == 0
    twice = CrowdWindows([tracks_of(range(20))] * 2, TIMING)
    assert twice.batch(np.arange(2))[0].sizes == [1, 1]


@pytest.mark.parametrize("seed", range(5))
def test_lookups_match_a_dictionary(seed):
    random = np.random.default_rng(seed)
    agent, step = np.nonzero(random.random((5, 12)) < 0.7)
    tracks = Tracks(7 * agent - 9, step - 4, random.random((len(step), 2)))
    known = {(a, s): p for a, s, p in zip(tracks.agent, tracks.step, tracks.position, strict=True)}
    offsets = np.arange(-15, 15)
    expected = [[known.get((a, s + k), [np.nan] * 2) for k in offsets] for a, s in known]
    np.testing.assert_array_equal(tracks.around(np.arange(len(tracks)), offsets), expected)


def test_a_far_origin_and_unix_time_lose_nothing():
    near = tracks_of(range(20), range(20))
    near.position *= 0.123
    far = Tracks(near.agent, near.step + 4_500_000_000, near.position + np.array([388096, 3948996]))
    batches = [CrowdWindows([tracks], TIMING).batch(np.array([0])) for tracks in (near, far)]
    torch.testing.assert_close(batches[0][0].history, batches[1][0].history)


def test_platoons_are_consecutive_cars_at_every_tenth_step():
    spans = tracks_of(range(3, 40), range(40), range(31), range(40))
    lane = Tracks(spans.agent, spans.step, spans.position @ np.array([[1.0], [-10]]))
    windows = PlatoonWindows([lane], Timing(0.1, 3, 8), cars=3)
    assert len(windows) == 2 + 3
    batch, truth = windows.batch(np.array([0]))
    assert batch.history[0, :, :, 0].tolist() == [[-2, -1, 0], [-12, -11, -10], [-22, -21, -20]]
    assert batch.leader.tolist() == [list(range(1, 9))]
    assert truth[:, 0, 0].tolist() == [-9, -19]
    torch.testing.assert_close(batch.leader_path(windows.timing)[:, 0, 1], torch.full((9,), 10.0))


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([None, 1, None, None, 4, 6, None], [0, 1, 2, 3, 4, 6, 8]),
        ([None, None, 5], [5, 5, 5]),
        ([5, None, None], [5, 5, 5]),
        ([0, None, 2, None], [0, 1, 2, 3]),
    ],
)
def test_filling(history, expected):
    positions = torch.tensor(np.array(history, dtype=float))[None, :, None]
    assert filled(positions).flatten().tolist() == pytest.approx(expected)
