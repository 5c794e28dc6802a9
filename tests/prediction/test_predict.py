import json

import numpy as np
import pandas as pd
import pytest

import pineugode
from pineugode.cli import main


def paths(prediction):
    return prediction.to_pandas()[["x", "y"]].to_numpy()


def test_it_is_the_models_own_forecast_in_the_users_terms(crowd, walkers):
    history = walkers[["x", "y"]].to_numpy().reshape(3, 121, 2)[:, 52:81:4]
    direct, origin = crowd.forecast(history, 5), np.array([388096.0, 3948996.0])
    theirs = walkers.assign(frame=np.round(10 * walkers.pop("time")) + 500)
    theirs[["x", "y"]] = 100 * (walkers[["x", "y"]] + origin)
    table = pineugode.predict(crowd, theirs, at=580, samples=5, units="cm", fps=10).to_pandas()
    assert table.iloc[13, :5].tolist() == pytest.approx([580, "ann", 1, 588, 58.8])
    found = table[["x", "y"]].to_numpy().reshape(3, 5, 12, 2) / 100 - origin
    np.testing.assert_allclose(found.swapaxes(0, 1), direct.positions, atol=1e-4)
    np.testing.assert_allclose(
        table["probability"][::12], direct.probabilities.T.ravel(), atol=1e-4
    )


def test_later_rows_change_nothing(crowd, walkers):
    kept = pineugode.predict(crowd, walkers[walkers["time"] < 6.05], at=6.05, units="m")
    whole = pineugode.predict(crowd, walkers, at=6.05, units="m")
    np.testing.assert_array_equal(paths(kept), paths(whole))
    assert (kept.errors(), whole.errors()["agents"]) == (None, 3)


def test_dates_come_back_as_dates(crowd, walkers):
    start = pd.Timestamp("2026-03-14T09:00+01:00")
    dated = walkers.assign(time=start + pd.to_timedelta(walkers["time"], "s"))
    table = pineugode.predict(crowd, dated, at="2026-03-14T08:00:05Z", units="m").to_pandas()
    assert table["time"][0] == start + pd.Timedelta(5400, "ms")


def test_one_who_vanishes_before_a_wall_stays_on_its_side(crowd):
    time = np.arange(0, 4.05, 0.1)
    tracks = {"id": 1, "time": time, "x": 1.4 * (time - 4), "y": 0}
    wall = "LINESTRING (30 -900, 30 900)"
    prediction = pineugode.predict(
        crowd,
        pd.DataFrame(tracks).assign(x=lambda t: 100 * t.x),
        at=4.9,
        samples=20,
        walls=wall,
        units="cm",
    )
    assert paths(prediction)[:, 0].max() < 30


@pytest.mark.parametrize("names_one_behind", [False, True])
def test_a_platoon_is_forecast_along_its_own_road(names_one_behind):
    model, time = pineugode.load("platoon"), 0.1 * np.arange(11)
    along = np.c_[[60, 35, 15]] + np.c_[[9, 11, 12]] * time
    direct = model.forecast(along, leader=69 + 0.9 * np.arange(1, 51)).positions[0]
    car, step = np.indices(along.shape).reshape(2, -1)
    ahead = np.array(["c" if names_one_behind else "", "a", "b"])[car]
    table = {"id": np.array([*"abc"])[car], "time": time[step], "ahead": ahead}
    table |= {"x": -0.6 * along.ravel(), "y": 0.8 * along.ravel()}
    (moment,) = pineugode.predict(model, table, units="m").moments
    expected = direct[..., None] * [-0.6, 0.8]
    np.testing.assert_allclose(moment.forecasts.positions[0, 1:], expected, atol=1e-3)
    del table["ahead"]
    with pytest.raises(ValueError, match="the car ahead"):
        pineugode.predict(model, table, units="m")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": 99}, "nobody is in view then; the tracks run from 0.0 to 12.0"),
        ({"at": "noon"}, "must be a number"),
        ({"every": 1e-7}, "the limit is"),
        ({"every": 0}, "positive"),
        ({"samples": 0}, "samples"),
    ],
)
def test_a_wrong_request_is_refused(crowd, walkers, options, message):
    with pytest.raises(ValueError, match=message):
        pineugode.predict(crowd, walkers, units="m", **options)


def test_the_command_writes_each_format_and_keeps_ids_as_text(walkers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    walkers.replace({"ann": "=1+1"}).to_csv("hall.csv")
    command = ["predict", "crowd", "hall.csv", "--units", "m", "--every", "4"]
    assert (main(command), main(command), main([*command, "--out", "a.parquet"])) == (0, 1, 0)
    text, binary = pd.read_csv("hall-forecast.csv"), pd.read_parquet("a.parquet")
    assert (text["id"][0], binary["id"][0], len(text)) == ("'=1+1", "=1+1", 3 * 3 * 12)
    pd.testing.assert_frame_equal(text.drop(columns="id"), binary.drop(columns="id"), atol=1e-6)
    assert main([*command, "--out", "hall.csv", "--overwrite"]) == 1
    assert len(pd.read_csv("hall.csv")) == len(walkers)


@pytest.mark.parametrize("samples", [1, 3])
def test_trajnets_own_tools_agree_with_our_scores(walkers, tmp_path, capsys, samples):
    tools = pytest.importorskip("trajnetplusplustools")
    scenes = [
        tools.SceneRow(7, 0, 0, 80, 2.5, [1, []]),
        tools.SceneRow(8, 2, 40, 120, 2.5, [2, []]),
    ]
    rows = [
        tools.TrackRow(k % 121, k // 121, x, y)
        for k, (x, y) in enumerate(walkers[["x", "y"]].values)
    ]
    lines = map(tools.writers.trajnet, [*scenes, *(row for row in rows if row.frame % 4 == 0)])
    truth, out = tmp_path / "truth.ndjson", tmp_path / "out.ndjson"
    truth.write_text("\n".join(lines))
    main(["predict", "crowd", str(truth), "--samples", str(samples), "--out", str(out), "--json"])
    ours, theirs = json.loads(capsys.readouterr().out)["errors"], []
    for scene, (true, *_) in tools.Reader(truth, scene_type="paths").scenes():
        path = tools.Reader(out, scene_type="paths").scene(scene)[1][0]
        own = [row for row in path if row.scene_id == scene]
        assert [row.frame for row in own[::samples]] == [row.frame for row in true[-12:]]
        theirs.append(tools.metrics.topk(own, true, k_samples=samples))
    ade, fde = np.mean(theirs, 0)
    # Their best of several takes the FDE of the sample with the least ADE.
    expected = {"ade": ade, "fde": fde} if samples == 1 else {"min_ade": ade}
    assert {key: ours[key] for key in expected} == pytest.approx(expected, abs=1e-5)


def test_on_a_ring_road_everyone_stays_near_it():
    car, step = np.indices((30, 11)).reshape(2, -1)
    point = 100 * np.exp(1j * (0.01 * step - 2 * np.pi * car / 30))
    table = {
        "id": car,
        "time": step / 10,
        "x": point.real,
        "y": point.imag,
        "ahead": (car - 1) % 30,
    }
    ends = pineugode.predict("platoon", table, units="m").moments[0].forecasts.positions[0, :, -1]
    # One car has to lead, and the first few go straight on behind it.
    assert (abs(np.linalg.norm(ends, axis=1) - 100) < 1).sum() >= 26
