"""A damaged file gives a sound result or a ValueError, and nothing else."""

import gzip
import io
import json
import lzma
import tarfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pineugode import read_tracks, read_walls
from pineugode.cli.arguments import parsed
from pineugode.data import Reading
from pineugode.data.files import read_file
from pineugode.data.plausibility import summary
from tests.data import traffic
from tests.data.mutations import mutants

SAMPLES = Path(__file__).parent / "samples"
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def lines(header, row):
    """Three agents over four steps."""
    cells = [{"a": a + 1, "k": k, "x": 2 * k + 0.5, "y": 9 * a} for a in range(3) for k in range(4)]
    return "\n".join([header] * bool(header) + [row % own for own in cells]).encode()


def packed(member):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name in ("a.txt", "b.txt"):
            (entry := tarfile.TarInfo(name)).size = len(member)
            archive.addfile(entry, io.BytesIO(member))
    return file.getvalue()


PLAIN = lines("id,time,x_m,y_m", "%(a)s,%(k)s,%(x)s,%(y)s")
PLAY = lines("", "%(k)s2 %(a)s %(x)s %(y)s PLAYER")
TRACKS = {
    "plain.csv": PLAIN,
    "plain.csv.gz": gzip.compress(PLAIN, mtime=0),
    "wide.csv": PLAIN.decode().encode("utf-16"),
    "plain.parquet": pd.read_csv(io.BytesIO(PLAIN)).to_parquet(),
    "dates.csv": lines(
        "scene;id;time;x (m);y (m);ahead", "s;P%(a)s;2026-03-14T09:26:5%(k)s;%(k)s,5;%(y)s;P1"
    ),
    "clock.csv": lines("id,time,x_m,y_m", "%(a)s,09:26:5%(k)s,%(x)s,%(y)s"),
    "eth.txt": lines("", "%(k)s0\t%(a)s\t%(x)s\t%(y)s"),
    "juelich.txt": lines("# framerate: 16\n# id frame x/m y/m z/m", "%(a)s %(k)s %(x)s %(y)s 1"),
    "sdd.txt": lines("", '%(a)s %(x)s %(y)s 30 60 %(k)s 0 0 0 "Biker"'),
    "nba.txt": PLAY,
    "nba.tar": packed(PLAY),
    "nba.tar.gz": gzip.compress(packed(PLAY), mtime=0),
    "nba.tar.xz": lzma.compress(packed(PLAY)),
    "highd.csv": lines(
        "frame,id,x,y,width,height,xVelocity,precedingId", "%(k)s,%(a)s,%(x)s,%(y)s,5,2,30,1"
    ),
    "trajnet.ndjson": lines(
        '{"scene": {"id": 0, "p": 1, "s": 0, "e": 3, "fps": 2.5, "tag": [1, []]}}',
        '{"track": {"f": %(k)s, "p": %(a)s, "x": %(x)s, "y": %(y)s}}',
    ),
    **{name: (SAMPLES / name).read_bytes() for name in ("sumo_fcd.xml", "jupedsim.sqlite")},
}
CARS = {
    "ngsim.csv": traffic.platoon(frames=4).to_csv(index=False).encode(),
    "lanes.csv": traffic.platoon(frames=4).drop(columns="Preceding").to_csv(index=False).encode(),
    "openacc.csv": lines(
        "Time,Speed1,E1,N1,Speed2,E2,N2,IVS1", "%(a)s.%(k)s,8,%(x)s,1,8,%(x)s,15,9"
    ),
    "chains.csv": b"chain,Vehicle_ID,step,Preceding,y_ft\n"
    + b"".join(b"0,%d,%d,%d,%d\n" % (a + 1, k, a, k - 40 * a) for a in (0, 1) for k in range(4)),
}
WALLS = {
    "walls.csv": b"x1,y1,x2,y2\n0,0,4,0\n4,0,4,3.5\n",
    "walls.wkt": b"POLYGON ((0 0, 4 0, 4 3, 0 0))\nGEOMETRYCOLLECTION (LINESTRING (1 1, 2 2.5))\n",
}
SETTINGS = b"""units = "cm"\nfps = 7\ncolumns = {id = "name"}\noverwrite = true\nphysics = false
batch = 8\nset = {widths = [1, 2]}\n"""


def check_each(path, sample, check, wrapped=bytes):
    path.write_bytes(wrapped(sample))
    check(path)
    faults = {}
    for seed, content in mutants(sample):
        path.write_bytes(wrapped(content))
        try:
            check(path)
        except Exception as error:
            # A library's own ValueError would name neither the file nor a remedy.
            if not (isinstance(error, ValueError) and path.name in str(error)):
                faults.setdefault(repr(error)[:60], (seed, repr(error)[:200]))
    assert not faults, "\n".join(map(str, faults.values()))


def check_tracks(path):
    tracks = read_tracks(path, **{"units": 0.04} if path.name == "sdd.txt" else {})
    json.dumps(summary(tracks), allow_nan=False)
    for own in tracks.recordings:
        assert np.isfinite(own.position).all()
        assert (own.steps()[0] > 0).all()
        assert len(set(own.ids)) == len(own.ids) == own.agent[-1] + 1
        assert len(own.clock.written(own.time)) == len(own.time)


@pytest.mark.parametrize("name", [*TRACKS, "ngsim.csv", "openacc.csv"])
def test_tracks(tmp_path, name):
    check_each(tmp_path / name, (TRACKS | CARS)[name], check_tracks)


def test_an_archives_members(tmp_path):
    check_each(tmp_path / "nba.tar", PLAY, check_tracks, packed)


@pytest.mark.parametrize("name", [*CARS, "plain.csv"])
def test_files_to_train_on(tmp_path, name):
    def check(path):
        assert all(np.isfinite(x.position).all() for x in read_file(path, Reading()).recordings)

    check_each(tmp_path / name, (TRACKS | CARS)[name], check)


def test_rows_that_are_whole_come_back_as_they_are(tmp_path):
    header, body = PLAIN.split(b"\n", 1)
    for seed, content in mutants(body):
        (tmp_path / "a.csv").write_bytes(header + b"\n" + content)
        with suppress(ValueError):
            table = read_tracks(tmp_path / "a.csv").to_pandas().astype({"id": str})
            whole = [row.split(b",") for row in {*body.split()} & {*content.split(b"\n")}]
            rows = {(name.decode(), *map(float, numbers)) for name, *numbers in whole}
            assert rows <= set(table.itertuples(index=False)), (seed, content)


@pytest.mark.parametrize("name", WALLS)
def test_walls(tmp_path, name):
    def check(path):
        walls = read_walls(path)
        assert walls.shape[1:] == (2, 2)
        assert np.isfinite(walls).all()

    check_each(tmp_path / name, WALLS[name], check)


def test_settings(tmp_path, capsys):
    def check(path):
        try:
            options = parsed(["train", "idm", "--out", "run", "--config", str(path)])
        except SystemExit:
            assert "error: " in capsys.readouterr().err
        else:
            assert (options["command"], options["out"]) == ("train", Path("run"))

    check_each(tmp_path / "settings.toml", SETTINGS, check)
