"""Published formats, on the real files where there are any."""

import gzip
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pineugode import read_tracks
from pineugode.data.plausibility import summary

SAMPLES = Path(__file__).parent / "samples"
HIGH_D = "frame,id,x,y,width,height,xVelocity,yVelocity,precedingId\n50,4,100,20,5,2,30,0,0\n"
IN_D = "recordingId,trackId,frame,trackLifetime,xCenter,yCenter,heading\n3,4,50,0,7.5,-2,90\n"
CASES = "case_id,track_id,frame_id,timestamp_ms,agent_type,x,y\n1.0,P1,1,100,car,7.5,2\n"


@pytest.mark.parametrize(
    ("text", "options", "name", "first"),
    [
        (HIGH_D, {}, "highD", [4, 2.0, 102.5, 21]),
        (IN_D, {}, "inD, rounD or exiD", [4, 2.0, 7.5, -2]),
        (IN_D, {"fps": 50}, "inD, rounD or exiD", [4, 1.0, 7.5, -2]),
        (CASES, {}, "INTERACTION or SinD", ["P1", 0.1, 7.5, 2]),
        ("780.0\t1.0\t8.5\t3.5\n790.0\t1.0\t9\t4\n", {}, "ETH/UCY", [1, 31.2, 8.5, 3.5]),
        (
            "7.8e+02 1.0e+00 8.5 0 3.5 1 0 1\n7.86e+02 1.0e+00 9 0 4 1 0 1\n",
            {},
            "obsmat",
            [1, 52, 8.5, 3.5],
        ),
        ('3 10 20 30 60 60 0 0 0 "Biker"\n', {"units": 0.1}, "SDD annotations", [3, 2.0, 2, 4]),
        ("12 -1 10 20 BALL\n", {}, "NBA", [-1, 0.12, 3.048, 6.096]),
        ("4.0 2.0 Car" + " -1" * 10 + " 705 1 1560 0.7 0\n", {}, "nuScenes", [2, 2.0, 705, 1560]),
        ("9 20 500 1118846980900 10 100" + " 0" * 12 + "\n", {}, "NGSIM", [9, 2.0, 3.048, 30.48]),
        (
            "ACC,1\nTime,Speed1,E1,N1,Speed2,E2,N2,IVS1\n9.5,8,75,12,8,61,13,9\n",
            {},
            "OpenACC",
            [1, 9.5, 75, 12],
        ),
    ],
)
def test_each_format_brings_its_units_and_its_clock(tmp_path, text, options, name, first):
    (tmp_path / "file").write_text(text)
    tracks = read_tracks(tmp_path / "file", **options)
    assert list(tracks.formats.values()) == [name]
    assert tracks.to_pandas().iloc[0].tolist() == pytest.approx(first)


def test_five_bare_columns_are_juelichs_only_if_the_id_comes_first(tmp_path):
    walker, frame = np.indices((3, 9)).reshape(2, -1)
    rest = [5.0 * frame, 90.0 * walker, 0 * frame]
    np.savetxt(tmp_path / "a", np.column_stack([walker, frame, *rest]), "%g")
    assert summary(read_tracks(tmp_path / "a", units="cm", fps=16))["speed"][
        "max"
    ] == pytest.approx(0.8)
    np.savetxt(tmp_path / "a", np.column_stack([frame, walker, *rest]), "%g")
    with pytest.raises(ValueError, match="--columns"):
        read_tracks(tmp_path / "a", units="cm", fps=16)


def test_an_archive_has_a_scene_for_each_play(tmp_path):
    with tarfile.open(tmp_path / "plays.tar.xz", "w:xz") as archive:
        for name in ("a.txt", "b.txt"):
            (tmp_path / name).write_text("0 -1 10 20 BALL\n12 -1 20 20 BALL\n")
            archive.add(tmp_path / name, name)
    table = read_tracks(tmp_path / "plays.tar.xz").to_pandas()
    assert table.iloc[-1].tolist() == pytest.approx(["b.txt", -1, 0.12, 6.096, 6.096])


def test_sumos_output(tmp_path):
    text = (SAMPLES / "sumo_fcd.xml").read_text()
    (tmp_path / "fcd.xml.gz").write_bytes(gzip.compress(text.encode()))
    tracks = read_tracks(tmp_path / "fcd.xml.gz")
    (recording,) = tracks.recordings
    assert recording.ids.tolist() == ["007", "lead", "person lead"]
    assert recording.ahead[::12].tolist() == [1, -1, -1]
    assert tracks.to_pandas().iloc[1].tolist() == ["007", 0.5, 35.65, -1.6]
    for wrong, message in [
        (text.replace("<output>", '<output><fcd-output.geo value="true"/>'), "degrees"),
        (text[:-50], "not whole XML"),
    ]:
        (tmp_path / "fcd.xml").write_text(wrong)
        with pytest.raises(ValueError, match=message):
            read_tracks(tmp_path / "fcd.xml")


def test_jupedsims_database_reads_as_in_pedpy():
    pedpy = pytest.importorskip("pedpy")
    theirs = pedpy.load_trajectory_from_jupedsim_sqlite(trajectory_file=SAMPLES / "jupedsim.sqlite")
    rows = theirs.data.sort_values(["id", "frame"])[["id", "frame", "x", "y"]]
    tracks = read_tracks(SAMPLES / "jupedsim.sqlite")
    np.testing.assert_allclose(tracks.to_pandas(), rows / [1, theirs.frame_rate, 1, 1])
    sides = np.linalg.norm(np.diff(tracks.recordings[0].walls, axis=1), axis=2)
    assert sorted(sides.ravel()) == [4, 4, 12, 12]


@pytest.mark.parametrize(
    ("file", "options", "rows", "agents", "rate"),
    [
        ("eth_original/seq_eth/obsmat.txt.gz", {}, 8908, 360, 2.5),
        ("formats/juelich/040_c_56_h-.txt.gz", {}, 63110, 75, 25),
        ("formats/juelich/uo-050-180-180.txt.gz", {"units": "cm", "fps": 16}, 9712, 61, 16),
        ("formats/sind/Ped_smoothed_tracks.csv.gz", {}, 3419, 16, 9.99),
        ("formats/trajnetpp/biwi_hotel.ndjson.gz", {}, 4621, 263, 2.5),
        ("ngsim/us101_pair_excerpt.csv", {}, 1560, 2, 10),
        ("nuscenes", {}, 109289, 4307, 2),
    ],
)
def test_real_files_have_their_published_counts(recordings, file, options, rows, agents, rate):
    found = summary(read_tracks(recordings / file, **options))
    assert (found["rows"], found["agents"], found["warnings"]) == (rows, agents, [])
    assert found["rate"] == pytest.approx(rate, rel=1e-3)


def test_sdds_boxes_give_trajnets_positions(recordings):
    boxes = read_tracks(
        recordings / "sdd/original/quad/video1/annotations.txt.gz", units=0.042530206
    )
    ours, theirs = boxes.to_pandas(), read_tracks(recordings / "sdd/test/quad_1.txt").to_pandas()
    both = pd.merge(*(table.round(4) for table in (theirs, ours)), on=["time", "x", "y"])
    assert len(both) == len(theirs)
