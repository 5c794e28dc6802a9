"""Plain tables, as people save them."""

import gzip

import numpy as np
import pandas as pd
import pytest

from pineugode import read_tracks, read_walls

CLEAN = pd.DataFrame(
    {
        "id": [2, 2, 2, 10, 10],
        "time": [0.0, 0.5, 1.0, 0.5, 1.0],
        "x": [388096.125, 388096.75, 388097.5, 388100.25, 388099.5],
        "y": [3948996.001, 3948996.5, 3948997.25, -1.5, -1.25],
    }
)
TEXT = CLEAN.to_csv(index=False)
START = 1773480413  # 2026-03-14T09:26:53Z


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="tracks.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_tracks(tmp_path / name, **options)

    return write_and_read


def with_header(header):
    return TEXT.replace("id,time,x,y", header)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.to_csv(index=False, sep=";", decimal=","),
        CLEAN.to_csv(sep="\t"),
        CLEAN.iloc[[3, 1, 4, 0, 2], ::-1].to_csv(index=False),
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        b"\xfe\xff" + TEXT.encode("utf-16-be"),
        "Hall 3, camera 2\nexported 2026-03-14\n\n" + TEXT.replace("\n", "\n,,,\n\n"),
        with_header(" Track ID , TimeStamp ,Pos X,POS_Y"),
        "# " + TEXT.replace(",", " "),
        CLEAN.to_csv(index=False, float_format="{:,}".format),
        CLEAN.astype(float).to_csv(index=False),
        CLEAN.assign(frame=7, note="fast, then slow").to_csv(index=False),
        CLEAN.to_parquet(),
    ],
    ids=range(13),
)
def test_every_way_of_saving_gives_the_clean_table(read, content):
    tracks = read(content, units="m")
    pd.testing.assert_frame_equal(tracks.to_pandas(), CLEAN, check_exact=True)
    assert not tracks.notes


def test_gzipped_files_and_tables_in_memory(read):
    for tracks in (
        read(gzip.compress(TEXT.encode("utf-16")), "a.csv.gz", units="m"),
        read(gzip.compress(CLEAN.to_parquet()), "a.parquet.gz", units="m"),
        read(CLEAN.to_csv(index=False, header=False), units="m", columns=list(CLEAN)),
        read(
            with_header("Who,When,E,N"),
            units="m",
            columns=dict(zip(CLEAN, ("who", "when", "e", "n"), strict=True)),
        ),
        read_tracks(CLEAN.set_index(["id", "time"]), units="m"),
        read_tracks(CLEAN.to_dict("list"), units="m"),
        read_tracks(CLEAN.to_numpy(), units="m", columns=list(CLEAN)),
        read_tracks(CLEAN.assign(time=pd.to_timedelta(CLEAN["time"], "s")), units="m"),
    ):
        pd.testing.assert_frame_equal(tracks.to_pandas(), CLEAN)


@pytest.mark.parametrize(
    ("header", "options", "metres", "seconds"),
    [
        ("id,time (ms),x [cm],y [cm]", {}, 0.01, 0.001),
        ("id,t_min,x_feet,y_feet", {}, 0.3048, 60),
        ("id,time,x,y", {"units": "mm", "time_units": "us"}, 0.001, 1e-6),
        ("id,frame,x,y", {"units": 0.04, "fps": 25}, 0.04, 0.04),
        ("id,frame,x/m,y/m", {"dt": 0.1}, 1, 0.1),
        ("# framerate: 16.00\n# X,Y: coordinates (in cm)\n#ID,FR,X,Y", {}, 0.01, 1 / 16),
    ],
)
def test_units_come_from_the_file_or_the_user(read, header, options, metres, seconds):
    table = read(with_header(header), **options).to_pandas()
    np.testing.assert_allclose(table, CLEAN * [1, seconds, metres, metres], rtol=1e-12)


@pytest.mark.parametrize(
    "spell",
    [
        lambda x: x.isoformat(),
        lambda x: x.tz_convert("Asia/Kolkata").isoformat(),
        lambda x: x.strftime("%Y-%m-%d %H:%M:%S,%f"),
        lambda x: x.strftime("%d.%m.%Y %H:%M:%S.%f"),
        lambda x: x.strftime("%m/%d/%Y %H:%M:%S.%f"),
        lambda x: x.timestamp(),
    ],
    ids=range(6),
)
def test_stamps_become_unix_seconds(read, spell):
    dates = pd.to_datetime(START + CLEAN["time"], unit="s", utc=True)
    from_file = read(CLEAN.assign(time=dates.map(spell)).to_csv(index=False), units="m")
    for tracks in (from_file, read_tracks(CLEAN.assign(time=dates), units="m")):
        assert (tracks.to_pandas()["time"] - START).tolist() == CLEAN["time"].tolist()


def test_a_table_that_is_half_text(read):
    table = read("id,time,x,y\nAnn,2026-03-14 09:26:53,1,2\n", units="m").to_pandas()
    assert table.iloc[0].tolist() == ["Ann", START, 1, 2]


def test_ids_stay_as_they_are_written(read):
    table = CLEAN.assign(id=["007", "7", "NA", "Zoë", "=1+1"])
    assert set(read(table.to_csv(index=False), units="m").to_pandas()["id"]) == set(table["id"])
    large = CLEAN.assign(id=2**55 + CLEAN["id"])
    assert read(large.to_csv(), units="m").to_pandas()["id"].tolist() == large["id"].tolist()


def test_every_dropped_row_is_counted(read):
    tracks = read(TEXT + "10,1.0,388099.5,-1.25\n10,1.5,,\n10,2,NaN,3\nTotal,9,9,9\n", units="m")
    pd.testing.assert_frame_equal(tracks.to_pandas(), CLEAN)
    assert tracks.notes == [
        "The last line is a summary of the others, and was dropped.",
        "2 rows have no position and count as unseen, from line 8 on.",
        "1 repeated rows were dropped.",
    ]


@pytest.mark.parametrize(
    ("content", "units", "message"),
    [
        (TEXT, None, "does not say what x and y are measured in.*--units"),
        (with_header("id,frame,x,y"), "m", "counts frames.*--fps"),
        (with_header("id,time,x_m,y_cm"), None, "same unit"),
        (with_header("id,time,lon,lat"), "m", "no column for x, y.*projected"),
        (CLEAN.assign(track_id=1).to_csv(), "m", "both id and track_id.*--columns id=id"),
        (TEXT + "2,0.5,1,1\n", "m", "lines 3 and 7: id 2 is in two places"),
        (TEXT + "2,2,far,1\n", "m", "line 7: x is 'far', not a number"),
        (TEXT + "2,2,inf,1\n", "m", "line 7: x is"),
        (TEXT + ",2,1,1\n", "m", "line 7: the id has no value"),
        (TEXT + "2,,1,1\n", "m", "line 7: time has no value"),
        (TEXT + "2,1773480413000,1,1\n", "m", "line 7: the time is over.*--time-units"),
        ((TEXT + "Zoë,2,1,1\n").encode("cp1252"), "m", "line 7: the id is garbled"),
        ("id,time,x,y\n1,01/02/2026 10:00:00,1,1\n", "m", "line 2.*day or its month first"),
        ("id,time,x,y\n1,2026-02-01 10:00:00,1,1\n1,soon,1,1\n", "m", "line 3: the time 'soon'"),
        ("id,time,x,y\n", "m", "no rows"),
        ("", "m", "no rows"),
        (CLEAN.to_parquet()[:-9], "m", "not a whole Parquet file"),
        ("1 1 0 0\n2 1 1 1\n", "m", "no known header.*--columns"),
    ],
    ids=range(18),
)
def test_what_is_unclear_is_refused_with_its_place_and_remedy(read, content, units, message):
    with pytest.raises(ValueError, match=f"tracks.csv.*{message}"):
        read(content, units=units)


@pytest.mark.parametrize(
    "options",
    [{"units": "yards"}, {"units": -1}, {"fps": 0}, {"dt": 1, "fps": 1}, {"columns": {"z": "h"}}],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read_tracks(CLEAN, **options)


def test_a_folder_has_a_scene_for_each_file_and_names_what_it_skips(tmp_path):
    (tmp_path / "day").mkdir()
    CLEAN.to_csv(tmp_path / "a.csv")
    CLEAN.assign(scene=[1, 1, 2, 2, 2]).to_parquet(tmp_path / "day" / "b.parquet")
    (tmp_path / "hall.wkt").write_text("LINESTRING (0 0, 1 1)")
    tracks = read_tracks(tmp_path, units="m")
    sizes = tracks.to_pandas().groupby("scene").size().to_dict()
    assert sizes == {"a.csv": 5, "day/b.parquet/1": 2, "day/b.parquet/2": 3}
    assert tracks.notes == ["1 other files were not read: hall.wkt."]


def test_walls_from_every_source(tmp_path):
    expected = np.array([[0, 0, 4, 0], [4, 0, 4, 3], [4, 3, 0, 0], [5, 5, 6, 5.5]]).reshape(
        -1, 2, 2
    )
    shapes = "POLYGON ((0 0, 4 0, 4 3, 0 0))", "LINESTRING (5 5, 6 5.5)"
    (tmp_path / "a.wkt").write_text("\n".join(shapes), "utf-16")
    table = pd.DataFrame(expected.reshape(-1, 4), columns=["x1", "y1", "x2", "y2"]).iloc[:, ::-1]
    table.to_csv(tmp_path / "b.csv", sep=";", decimal=",")
    collection = f"GEOMETRYCOLLECTION ({', '.join(shapes)})"
    for source in (tmp_path / "a.wkt", tmp_path / "b.csv", collection, table, expected):
        assert sorted(read_walls(source, 2).tolist()) == sorted((2 * expected).tolist())
    with pytest.raises(ValueError, match="not WKT"):
        read_walls("POLYGON ((0 0, 1")
    with pytest.raises(ValueError, match="straight lines"):
        read_walls("GEOMETRYCOLLECTION (CIRCULARSTRING (0 0, 1 1, 2 0))")
    with pytest.raises(ValueError, match="deep"):
        read_walls("GEOMETRYCOLLECTION (" * 100_000)
