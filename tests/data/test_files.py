"""A user's file: its format, and its splits."""

import gzip

import numpy as np
import pandas as pd
import pytest

from pineugode.data import Reading, open_dataset
from tests.data.traffic import highway, platoon

SPLITS = ("train", "validation", "test")


@pytest.fixture
def load(tmp_path):
    def write_and_open(*tables, **options):
        pd.concat(tables).to_csv(tmp_path / "file", index=False, **options)
        return open_dataset(str(tmp_path / "file"))

    return write_and_open


def rows(dataset, recordings):
    return {
        (names[car], step)
        for tracks in recordings
        for names in [dataset.car_names(tracks)]
        for car, step in zip(tracks.agent, tracks.step, strict=True)
    }


def assert_partition(dataset):
    parts = [rows(dataset, dataset.recordings(split)) for split in SPLITS]
    assert set.union(*parts) == rows(dataset, dataset.calibration_recordings())
    assert sum(map(len, parts)) == len(set.union(*parts))
    assert all(len(dataset.windows(split)) for split in SPLITS)
    return [len(part) / sum(map(len, parts)) for part in parts]


def test_many_platoons_are_dealt_out_whole(load):
    dataset = load(*(platoon((2 * k + 1, 2 * k + 2)) for k in range(20)))
    assert assert_partition(dataset) == pytest.approx([0.7, 0.15, 0.15])
    assert [len(dataset.recordings(split)) for split in SPLITS] == [14, 3, 3]


def test_platoons_that_share_cars_leak_into_no_other_split(load):
    dataset = load(highway(150, seed=2))
    assert len(dataset.calibration_recordings()) > 20
    assert assert_partition(dataset) == pytest.approx([0.7, 0.15, 0.15], abs=0.05)


@pytest.mark.parametrize("frames", [183, 600, 1200])
def test_a_single_pair_is_split_by_time(load, frames):
    dataset = load(platoon((1, 2), frames))
    shares = assert_partition(dataset)
    assert shares == pytest.approx([1 / 3] * 3 if frames == 183 else [0.7, 0.15, 0.15], abs=0.06)
    (train,), (validation,), (test,) = (dataset.recordings(split) for split in SPLITS)
    assert train.step.max() < validation.step.min() < validation.step.max() < test.step.min()


def test_a_few_brief_platoons_still_fill_every_split(load):
    assert_partition(load(*(platoon((2 * k + 1, 2 * k + 2), 100) for k in range(4))))


def test_a_file_too_short_to_split_can_still_be_calibrated(load):
    dataset = load(platoon((1, 2), 182))
    assert len(dataset.calibration_recordings()[0]) == 364
    with pytest.raises(ValueError, match=r"too short to split.* 61 steps \(6.1 s\)"):
        dataset.windows("train")


def test_crowds_are_recognised_and_split_by_time(load):
    walker, step = np.indices((3, 400)).reshape(2, -1)
    dataset = load(pd.DataFrame(np.c_[10 * step, walker, step / 2, walker]), sep="\t", header=False)
    assert (dataset.kind, dataset.timing.dt) == ("crowd", 0.4)
    assert assert_partition(dataset) == pytest.approx([0.7, 0.15, 0.15], abs=0.02)


def test_chains_are_recognised(load):
    table = platoon().rename(columns={"Frame_ID": "step", "Local_Y": "y_ft"}).assign(chain=1)
    dataset = load(table)
    (chain,) = dataset.calibration_recordings()
    assert dataset.car_names(chain) == {0: "7", 1: "3", 2: "5"}


def test_a_file_is_found_in_the_data_folder_and_opens_again_by_its_name(tmp_path):
    (tmp_path / "cars.csv.gz").write_bytes(gzip.compress(platoon().to_csv().encode()))
    dataset = open_dataset("cars.csv.gz", tmp_path)
    assert len(open_dataset(dataset.name).calibration_recordings()[0]) == 600
    assert list(dataset.hashes("test")) == ["cars.csv.gz"]


def test_a_folder_of_platoons_keeps_equal_ids_apart(tmp_path):
    for name in "ab":
        platoon((1, 2), 200).to_csv(tmp_path / f"{name}.csv")
    dataset = open_dataset(tmp_path)
    names = [dataset.car_names(own)[0] for own in dataset.calibration_recordings()]
    assert (names, list(dataset.hashes("test"))) == (["a.csv/1", "b.csv/1"], ["a.csv", "b.csv"])
    assert_partition(dataset)


def test_a_table_with_ngsims_names_for_id_and_frame_is_still_a_crowd(tmp_path):
    walker, step = np.indices((3, 400)).reshape(2, -1)
    table = pd.DataFrame({"vehicle_id": walker, "frame_id": step, "x": 4.0 * step, "y": walker})
    table.to_csv(tmp_path / "file.csv")
    dataset = open_dataset(tmp_path / "file.csv", reading=Reading("m", dt=0.4))
    assert (dataset.kind, dataset.movers.name) == ("crowd", "vehicles")


def test_what_is_no_data_set_gets_its_remedy(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "six.txt").write_text("1 2 3 4 5 6\n6 7 8 9 10 11\n")
    platoon().to_csv(tmp_path / "cars.csv")
    for given, reading, problem in [
        ("ngsim-180", None, "no such file.*ngsim-i80"),
        (tmp_path / "empty", None, "has no file that ends in .csv"),
        (tmp_path / "six.txt", None, "no known header.*--columns"),
        (tmp_path / "cars.csv", Reading("m"), "own units; leave out units"),
        ("idm", Reading(fps=10), "fps is for your own files"),
    ]:
        with pytest.raises(ValueError, match=problem):
            open_dataset(given, reading=reading)
