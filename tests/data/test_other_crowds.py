"""SDD, NBA and nuScenes. The real sets' figures are those that other code gets on these files."""

import io
import tarfile

import numpy as np
import pytest

from pineugode.data import open_dataset, sdd
from pineugode.evaluation import score, score_fully
from pineugode.physics import ConstantVelocity


def constant_velocity(dataset, split):
    return score(ConstantVelocity(dataset.timing), dataset.windows(split))


@pytest.mark.parametrize(
    ("name", "splits", "agents", "figures"),
    [
        ("sdd", ["test"], 2829, {"ade": 0.673, "fde": 1.362, "ade_px": 19.74, "fde_px": 40.05}),
        ("sdd", ["train", "validation"], 8494, {"ade": 0.729, "fde_px": 39.62}),
        ("nba/rebound", ["test"], 51260, {"ade": 0.653, "ade_ft": 2.144, "fde_ft": 5.085}),
        ("nba/rebound", ["train", "validation"], 205970, {"ade_ft": 2.173, "fde_ft": 5.146}),
        ("nba/score", ["test"], 592640, {"ade_ft": 2.068, "fde_ft": 4.808}),
        ("nba/score", ["train", "validation"], 194170, {"ade_ft": 2.067, "fde_ft": 4.804}),
        ("nuscenes", ["train"], 32186, {"ade": 4.881, "fde": 11.757}),
        ("nuscenes", ["validation"], 8560, {"ade": 4.795, "fde": 11.612}),
        ("nuscenes", ["test"], 9041, {"ade": 4.734, "fde": 11.419}),
    ],
)
def test_counts_and_constant_velocity(recordings, name, splits, agents, figures):
    dataset = open_dataset(name, recordings)
    parts = [constant_velocity(dataset, split) for split in splits]
    assert sum(part["agents"] for part in parts) == agents
    for key, expected in figures.items():
        mean = sum(part[key] * part["agents"] for part in parts) / agents
        assert round(mean, 2 if key.endswith("px") else 3) == expected


def archive(path, tables):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:xz") as tar:
        for name, rows in tables.items():
            text = "".join(" ".join(map(str, row)) + "\n" for row in rows).encode()
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text))


def play(speed=1.0):
    """A player who stops when last observed, and a ball that flies off."""
    player = [(12 * k, 7, speed * min(k, 7), 0, "PLAYER") for k in range(20)]
    return player + [(12 * k, -1, 5, k * k, "BALL") for k in range(20)]


def test_the_ball_is_a_neighbour_but_never_a_target(tmp_path):
    archive(tmp_path / "nba/rebound_test.tar.xz", {"a.txt": play()})
    dataset = open_dataset("nba/rebound", tmp_path)
    batch, truth = dataset.windows("test").batch(np.arange(1))
    assert batch.history.isfinite().all()
    assert truth.isnan().all((1, 2)).tolist() == [True, False]
    scores = constant_velocity(dataset, "test")
    assert (scores["agents"], scores["fde_ft"]) == (1, pytest.approx(12))
    assert scores["fde"] == pytest.approx(12 * 0.3048)
    assert len(open_dataset("nba/rebound", tmp_path, protocol="8+8").windows("test")) == 5


def test_every_tenth_play_by_name_is_for_validation(tmp_path):
    plays = {f"{k:02}.txt": play(speed=k) for k in reversed(range(1, 21))}
    archive(tmp_path / "nba/rebound_train.tar.xz", plays)
    dataset = open_dataset("nba/rebound", tmp_path)
    assert constant_velocity(dataset, "validation")["fde_ft"] == pytest.approx(12 * 15)
    assert len(dataset.windows("train")) == 18


def test_nuscenes_scores_its_targets_however_short_their_past(tmp_path):
    def row(frame, car):
        return [frame, car, "Car", *[0] * 10, 3.0 * frame, 9, car, 0, int((frame, car) == (1, 1))]

    rows = [row(frame, car) for frame in range(18) for car in (1, 2)]
    archive(tmp_path / "nuscenes/nuscenes_pred_label.tar.xz", {"test/scene.txt": rows})
    dataset = open_dataset("nuscenes", tmp_path)
    assert dataset.windows("test").sizes.tolist() == [2]
    scores = constant_velocity(dataset, "test")
    assert (scores["agents"], scores["fde"]) == (1, pytest.approx(0, abs=1e-5))


def test_each_videos_errors_are_in_its_own_pixels(tmp_path):
    (tmp_path / "sdd/test").mkdir(parents=True)
    scales, videos = ["File\tVersion\tRatio"], sdd.videos_in("test")
    for number, video in enumerate(videos, 1):
        rows = [(12 * k, 1, min(k, 7), 0) for k in range(20)]
        np.savetxt(tmp_path / f"sdd/test/{video}.txt", rows)
        scales += [f"{video}.jpg\tA\t{1 / number}", f"{video}.jpg\tB\t9"]
    (tmp_path / "sdd/H_SDD.txt").write_text("\n".join(scales))
    windows = open_dataset("sdd", tmp_path).windows("test")
    for part in (windows, windows.thinned(3)):
        scores = score_fully(ConstantVelocity(windows.timing), part)
        assert scores["min_fde_px"] == pytest.approx(12 * (len(videos) + 1) / 2)


def test_no_video_is_in_two_splits():
    videos = [video for split in ("train", "validation", "test") for video in sdd.videos_in(split)]
    assert len(set(videos)) == len(videos) == 47


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (None, "is damaged"),
        ({}, "not an archive of this set"),
        ({"a.txt": [(0, 1, "x", 0)]}, "not an archive of this set"),
        ({"a.txt": play(), "b.txt": [(0, 1, 2)]}, "b.txt has a row with too few numbers"),
    ],
)
def test_a_broken_archive_is_named(tmp_path, tables, message):
    archive(
        path := tmp_path / "nba/score_test.tar.xz", {"a.txt": play()} if tables is None else tables
    )
    if tables is None:
        path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match=f"score_test.*{message}"):
        open_dataset("nba/score", tmp_path).windows("test")
