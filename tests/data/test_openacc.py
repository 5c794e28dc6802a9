import numpy as np
import pandas as pd
import pytest

from pineugode.data import open_dataset

TITLES = "Date,8,10,2019\nVehicle_order,VAN,COUPE,ESTATE,\nNumber_of_vehicles,3\nACC,1\n"
TIME = np.arange(300) / 10
# The leader gains 0.2 m/s each second, and the others keep 10 m/s.
RUN = pd.DataFrame(
    {
        "Time": 920.1 + TIME,
        "Speed1": 10 + 0.2 * TIME,
        "E1": 0.0,
        "Speed2": 10.0,
        "Speed3": 10.0,
        "IVS1": 12 + 0.1 * TIME**2,
        "IVS2": 7.0,
    }
)


@pytest.fixture
def load(tmp_path):
    def write_and_open(table):
        (tmp_path / "run.csv").write_text(TITLES + table.to_csv(index=False, lineterminator="\n"))
        return open_dataset(tmp_path / "run.csv")

    return write_and_open


def gaps(recordings, names):
    """The bumper gap for each follower's name and step."""
    found = {}
    for tracks in recordings:
        place = pd.Series(tracks.position[:, 0], [tracks.step, tracks.agent]).unstack()
        called = names(tracks)
        for (step, car), gap in (-place.diff(axis=1) - 4.5).stack().dropna().items():
            found[called[car], step] = gap
    return found


def test_positions_follow_from_speeds_and_gaps(load):
    dataset = load(RUN)
    (tracks,) = dataset.calibration_recordings()
    assert dataset.car_names(tracks) == {0: "1:VAN", 1: "2:COUPE", 2: "3:ESTATE"}
    expected = [10 * TIME + 0.1 * TIME**2, 10 * TIME - 16.5, 10 * TIME - 28]
    np.testing.assert_allclose(tracks.position.reshape(3, -1), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("gap", "lost", "note"),
    [(np.nan, [100], "1 of 600 following steps lack"), (9, range(90, 111), "21 of 600")],
)
def test_missing_and_jumping_gaps_are_cut_out_and_counted(load, gap, lost, note):
    table = RUN.copy()
    table.loc[100, "IVS2"] = gap
    dataset = load(table)
    expected = {("2:COUPE", step): RUN["IVS1"][step] for step in range(300)}
    expected |= {("3:ESTATE", step): 7 for step in range(300) if step not in lost}
    assert gaps(dataset.calibration_recordings(), dataset.car_names) == pytest.approx(expected)
    assert note in " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (RUN.drop(columns=["IVS1", "IVS2"]), "lacks columns .*: IVS1"),
        (RUN.assign(Time=TIME * 0.4), "line 7: Time is 0.04.* 0.1 s apart"),
        (RUN.assign(Time=TIME * 10), "at 10 Hz"),
        (RUN.assign(Speed2=np.nan), "no row has two speeds and their gap"),
    ],
)
def test_bad_files_are_refused_by_name(load, table, message):
    with pytest.raises(ValueError, match=rf"run\.csv.*{message}"):
        load(table)


def test_the_acc_set_keeps_the_measured_gaps_and_speeds(recordings):
    dataset = open_dataset("openacc/acc", recordings)
    source = pd.read_csv(recordings / "openacc" / "dynamic_part8.csv.gz", skiprows=5)
    platoons = [p for split in ("train", "validation", "test") for p in dataset.recordings(split)]
    found = gaps(platoons, dataset.car_names)
    assert len(found) == source.filter(like="IVS").count().sum()
    measured = {f"{k + 1}": source[f"IVS{k}"].to_numpy() for k in range(1, 5)}
    expected = [measured[name[0]][step] for name, step in found]
    np.testing.assert_allclose([*found.values()], expected, atol=1e-9)
    leader = platoons[0].where(platoons[0].agent == 0)
    error = np.gradient(leader.position[:, 0], 0.1) - source["Speed1"][leader.step]
    assert error.abs().median() < 0.05


def test_the_human_set_takes_each_split_from_both_runs(recordings):
    dataset = open_dataset("openacc/human", recordings)
    for split in ("train", "validation", "test"):
        names = {name for p in dataset.recordings(split) for name in dataset.car_names(p).values()}
        assert {"handling_part26/4:TESLA_MODELS", "handling_part40/3:BMW_I3"} <= names
