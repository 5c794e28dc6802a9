import pickle

import numpy as np
import pytest

import pineugode


def frames_of(table):
    return [(time, own["id"], own[["x", "y"]].to_numpy()) for time, own in table.groupby("time")]


def test_late_and_split_frames_give_the_files_forecast(crowd, walkers):
    random = np.random.default_rng(0)
    table = walkers[(random.random(len(walkers)) > 0.2) | (walkers["time"] == 12)]
    frames = [
        frame for _, camera in table.groupby(table["id"] == "bo") for frame in frames_of(camera)
    ]
    stream = pineugode.Stream(crowd, 4)
    for time, ids, positions in sorted(frames, key=lambda frame: frame[0] + random.random()):
        stream.observe(time, ids, positions)
    (moment,) = pineugode.predict(crowd, table, samples=4, units="m").moments
    live = stream.forecast()
    assert (set(live), live.times[0]) == ({"ann", "bo", "cy"}, 12.4)
    for name, paths in live.items():
        np.testing.assert_allclose(paths, moment.forecasts[name], atol=1e-4)


def test_arrivals_dropouts_departures_and_empty_frames(crowd):
    stream, buffer = pineugode.Stream(crowd), np.zeros((1, 2))
    assert stream.update(0, [], []) == {}
    for time in 0.25 * np.arange(1, 13):
        buffer[0, 0] = time
        stream.observe(time, [("cam", 1)], buffer)
    forecasts = stream.update(3.5, [7, ("cam", 1)], [[20, 20], [np.nan, np.nan]])
    np.testing.assert_allclose(forecasts["cam", 1][0, 0], [3.9, 0], atol=0.05)
    np.testing.assert_allclose(forecasts[7][0, 0], [20, 20], atol=0.5)
    assert list(stream.update(4.2, [], [])) == [7]
    assert stream.update(100, np.empty(0), np.empty((0, 2))) == {}
    with pytest.warns(UserWarning, match="late"):
        assert stream.update(5, [7], [[0, 0]]) == {}
    stream.reset()
    assert list(stream.update(5, [7], [[0, 0]])) == [7]


def test_others_make_way_for_a_plan(crowd):
    stream = pineugode.Stream(crowd)
    for time in 0.4 * np.arange(8):
        stream.observe(time, ["ann", "robot"], [[time - 5.8, 0.05], [2, -2]])
    in_her_way, away = np.linspace([1.5, -1.5], [0, 0], 4), np.linspace([2, -2], [2, -4], 4)
    plans = np.stack([np.pad(x, ((0, 8), (0, 0)), "edge") for x in (in_her_way, away)])
    forecasts = stream.forecast({"robot": plans})
    np.testing.assert_allclose(forecasts["robot"][:, 0], plans, atol=1e-4)
    blocked, free = np.linalg.norm(forecasts["ann"][:, 0], axis=-1).min(1)
    assert free < 0.25 < blocked


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ((np.nan, [1], [[0, 0]]), "finite"),
        ((1, [1, 1], [[0, 0], [1, 1]]), "id 1 is in the frame twice"),
        ((1, [1], [[0, 0, 0]]), r"\[1 ids, 2\]"),
        ((1, [1], [[np.inf, 0]]), "infinity"),
        ((0, [], [], {"robot": np.zeros((12, 2))}), "'robot' has a plan but is not in view"),
    ],
)
def test_a_bad_frame_is_refused_and_spoils_nothing(crowd, frame, message):
    stream = pineugode.Stream(crowd)
    before = stream.update(0, [1], [[2, 3]])
    with pytest.raises(ValueError, match=message):
        stream.update(*frame)
    np.testing.assert_array_equal(stream.forecast()[1], before[1])


def test_what_it_holds_does_not_grow_with_the_frames_or_the_ids(crowd):
    stream, sizes = pineugode.Stream(crowd), []
    for frame in range(20_000):
        stream.observe(frame / 32, [10**6 + frame // 50, -(10**6) - frame], [[0, 0], [5, 5]])
        if frame % 5000 == 4999:
            stream.forecast()
            sizes.append(len(pickle.dumps(vars(stream) | {"model": None})))
    assert len(set(sizes)) == 1
