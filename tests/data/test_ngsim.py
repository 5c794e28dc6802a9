import numpy as np
import pandas as pd
import pytest

from pineugode.data import open_dataset
from pineugode.data.ngsim import ARTERIAL, FREEWAY, PORTAL
from tests.data.test_readers import RESAVED
from tests.data.traffic import highway, platoon

FOOT = 0.3048


@pytest.fixture
def load(tmp_path):
    def write_and_open(*tables, **options):
        pd.concat(tables).to_csv(tmp_path / "cars.csv", index=False, **options)
        return open_dataset(tmp_path / "cars.csv")

    return write_and_open


def gaps(dataset):
    """The bumper gap in feet for each (leader, follower, step) that the library would use."""
    found = {}
    for tracks in dataset.calibration_recordings():
        names = dataset.car_names(tracks)
        at = dict(
            zip(zip(tracks.agent, tracks.step, strict=True), tracks.position[:, 0], strict=True)
        )
        for (car, step), position in at.items():
            if (car - 1, step) in at:
                key = (names[car - 1], names[car], step)
                assert key not in found
                found[key] = (at[car - 1, step] - position - 4.5) / FOOT
    return found


def stretches(dataset):
    """The first and last step of each pair."""
    steps = {}
    for leader, follower, step in gaps(dataset):
        steps.setdefault((leader, follower), []).append(step)
    return {pair: (min(own), max(own)) for pair, own in steps.items()}


def notes(dataset):
    return " ".join(dataset.notes)


@pytest.mark.parametrize("layout", [FREEWAY, ARTERIAL], ids=["18 columns", "24 columns"])
def test_text_files_give_true_bumper_gaps(tmp_path, layout):
    table = platoon(frames=20, lengths=[40.0, 8.0, 15.0])
    table["Global_Time"] = 1118846978900 + 100 * table["Frame_ID"]
    np.savetxt(tmp_path / "trajectories.txt", table.reindex(columns=layout, fill_value=2), "%18.3f")
    dataset = open_dataset(tmp_path / "trajectories.txt")
    assert (dataset.kind, dataset.timing.dt) == ("platoon", 0.1)
    expected = {("7", "3", step): 20 for step in range(1, 21)}
    assert gaps(dataset) == pytest.approx(expected | {("3", "5", k): 52 for k in range(1, 21)})


@pytest.mark.parametrize("without", [[], ["Preceding"], ["Lane_ID"]], ids=str)
def test_every_pair_of_a_highway_is_found_once_and_no_other(load, without):
    table = highway(60, seed=1)
    pairs = table.merge(
        table, left_on=["Preceding", "Frame_ID"], right_on=["Vehicle_ID", "Frame_ID"]
    )
    expected = {
        (str(p.Preceding_x), str(p.Vehicle_ID_x), p.Frame_ID): p.Local_Y_y
        - p.v_Length_y
        - p.Local_Y_x
        for p in pairs.itertuples()
    }
    assert table.groupby("Vehicle_ID")["Lane_ID"].nunique().gt(1).sum() > 10
    found = gaps(load(table.drop(columns=without).sample(frac=1, random_state=0)))
    assert found.keys() == expected.keys()
    np.testing.assert_allclose([found[key] for key in expected], [*expected.values()], atol=1e-9)


def test_a_lane_change_ends_following_even_if_preceding_lags(load):
    table = platoon()
    table.loc[(table["Vehicle_ID"] == 3) & (table["Frame_ID"] > 80), "Lane_ID"] = 2
    table.loc[(table["Vehicle_ID"] == 5) & (table["Frame_ID"] > 90), "Preceding"] = 7
    dataset = load(table)
    assert stretches(dataset) == {("7", "3"): (1, 80), ("3", "5"): (1, 80), ("7", "5"): (91, 200)}
    assert "In 130 rows the named neighbour is in another lane" in notes(dataset)
    assert "140 of 600 rows are not used" in notes(dataset)


def test_of_two_cars_that_name_one_leader_the_nearer_follows(load):
    assert stretches(load(platoon().replace({"Preceding": {3: 7}}))) == {("7", "3"): (1, 200)}


def test_simulated_platoons_may_share_a_lane_and_a_clock(load):
    dataset = load(platoon((1, 2)), platoon((3, 4), front=470))
    assert stretches(dataset) == {("1", "2"): (1, 200), ("3", "4"): (1, 200)}


@pytest.mark.parametrize("nobody", [0, -1, np.nan])
def test_cars_may_be_counted_from_zero(load, nobody):
    table = platoon((0, 1, 2))
    table["Preceding"] = table["Preceding"].mask(table["Vehicle_ID"] == 0, nobody)
    dataset = load(table)
    assert stretches(dataset) == {("0", "1"): (1, 200), ("1", "2"): (1, 200)}
    assert "lacks" not in notes(dataset)


def test_following_can_stand_in_for_preceding(load):
    table = platoon().drop(columns=["Preceding", "Lane_ID"])
    table["Following"] = table["Vehicle_ID"].map({7: 3, 3: 5, 5: 0})
    assert gaps(load(table)) == gaps(load(platoon()))


def test_speeds_and_headways_can_stand_in_for_positions(load):
    table = platoon((7, 3)).drop(columns="Local_Y")
    time = (table["Frame_ID"] - 1) / 10
    table["v_Vel"] = np.where(table["Vehicle_ID"] == 7, 30 + 2 * time, 30)
    table["Space_Headway"] = np.where(table["Vehicle_ID"] == 7, 0, 60 + time**2)
    (tracks,) = load(table).calibration_recordings()
    leader, follower = tracks.position.reshape(2, -1) / FOOT
    time = np.arange(200) / 10
    np.testing.assert_allclose(leader - leader[0], 30 * time + time**2, atol=1e-9)
    np.testing.assert_allclose(leader - follower - 4.5 / FOOT, 45 + time**2)


def test_the_portals_export_with_sites_periods_repeats_and_separators(load):
    parts = []
    for site, origin, length in [
        ("us-101", 1118846978900, 10.0),
        ("us-101", 1118847842000, 20.0),
        ("i-80", 1118846978900, 30.0),
    ]:
        part = platoon((1007, 3), 30, lengths=[length, 15], front=999.125, first_frame=990)
        parts.append(part.assign(Global_Time=origin + 100 * part["Frame_ID"], Location=site))
    table = pd.concat([*parts, parts[0][:17]]).sample(frac=1, random_state=0)
    for name in ("Vehicle_ID", "Frame_ID", "Global_Time", "Local_Y", "Preceding"):
        table[name] = table[name].map("{:,}".format)
    dataset = load(table.reindex(columns=PORTAL))
    assert gaps(dataset) == pytest.approx(
        {
            (f"{prefix}/1007", f"{prefix}/3", step): gap
            for prefix, gap in [("us-101/period1", 50), ("us-101/period2", 40), ("i-80", 30)]
            for step in range(990, 1020)
        }
    )
    assert "17 repeated rows were dropped" in notes(dataset)


def test_an_id_that_is_given_out_again_is_another_car(load):
    dataset = load(platoon((1, 2)), platoon((2, 1), first_frame=1001))
    assert stretches(dataset) == {("1", "2"): (1, 200), ("2#2", "1#2"): (1001, 1200)}


def test_traffic_towards_smaller_positions_is_turned_round(load):
    table = platoon()
    assert gaps(load(table.assign(Local_Y=-table["Local_Y"]))) == gaps(load(table))


def test_no_digit_of_a_position_is_lost(load):
    table = platoon((1, 2)).drop(columns="v_Length")
    table["Local_Y"] += np.random.default_rng(0).normal(1e6, 0.3, len(table))
    dataset = load(table)
    (tracks,) = dataset.calibration_recordings()
    np.testing.assert_allclose(tracks.position[:, 0], table["Local_Y"] * FOOT, rtol=1e-15)
    assert "every car is taken as 4.5 m long" in notes(dataset)


def test_lengths_that_look_like_metres_are_pointed_out(load):
    assert "metres" in notes(load(platoon(lengths=[4.5, 4.0, 5.0])))
    assert "metres" not in notes(load(platoon()))


def test_a_clock_that_a_spreadsheet_has_rounded_is_set_aside(load):
    dataset = load(platoon().assign(Global_Time="1.11885E+12"))
    assert "Global_Time does not count" in notes(dataset)
    assert gaps(dataset) == gaps(load(platoon()))


CARS = platoon()
ALSO_RESAVED = {
    "joined": lambda text, _: text + text,
    "spaced thousands": lambda text, _: text.replace("1007", "1\xa0007"),
    "empty location": lambda text, _: text.replace("v_Length", "v_Length,Location"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", RESAVED | ALSO_RESAVED)
def test_cars_however_saved(tmp_path, name):
    text = platoon((1007, 3), 2, lengths=[12.5, 15]).to_csv(index=False, lineterminator="\n")
    (tmp_path / "cars").write_bytes((RESAVED | ALSO_RESAVED)[name](text, ",").encode())
    expected = {("1007", "3", 1): 47.5, ("1007", "3", 2): 47.5}
    assert gaps(open_dataset(tmp_path / "cars")) == pytest.approx(expected)


def test_a_fault_deep_in_a_large_file_is_found_by_its_line(load):
    table = platoon(frames=40_000).astype({"Lane_ID": object})
    table.loc[110_000, "Lane_ID"] = "left"
    with pytest.raises(ValueError, match="line 110002: Lane_ID is 'left'"):
        load(table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CARS.drop(columns="Local_Y"), "lacks columns .*: Local_Y"),
        (CARS.drop(columns="Frame_ID"), "lacks columns .*: Frame_ID or Global_Time"),
        (CARS.drop(columns=["Lane_ID", "Preceding"]), "to find the car ahead"),
        (CARS[:0], "no rows of numbers below its header"),
        (CARS.replace({"Local_Y": {506.0: "lost"}}), "line 4: Local_Y is 'lost', not a number"),
        (CARS.replace({"Local_Y": {506.0: np.nan}}), "line 4: Local_Y has no value"),
        (CARS.assign(v_Length=-15), "line 2: v_Length is negative"),
        (CARS.assign(Frame_ID=CARS["Frame_ID"] * 5), "no car has two rows 0.1 s apart"),
        (CARS.assign(Global_Time=CARS["Frame_ID"] * 40), "rises by 40 ms a frame.* 10 Hz"),
        (CARS[CARS["Vehicle_ID"] == 3], "no car follows .* 200 rows Preceding names a car"),
        (pd.concat([CARS, platoon(front=9)]), "line 602: .* Vehicle_ID 7 .* add Global_Time"),
    ],
)
def test_bad_files_are_refused_by_name(load, table, message):
    with pytest.raises(ValueError, match=rf"cars\.csv.*{message}"):
        load(table)


def test_a_real_pair_has_the_portals_own_headways(recordings):
    path = recordings / "ngsim" / "us101_pair_excerpt.csv"
    found = gaps(open_dataset(path))
    follower = pd.read_csv(path).query("vehicle_id == 12").sort_values("global_time")
    assert list(found) == [("9", "12", step) for step in range(780)]
    np.testing.assert_allclose([*found.values()], follower["space_headway"] - 13, atol=0.02)
