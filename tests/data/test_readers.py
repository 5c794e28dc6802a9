import gzip

import numpy as np
import pytest

from pineugode.data.chains import read_chains
from pineugode.data.eth_ucy import read_eth_ucy

WALKERS = "780\t1.0\t8.46\t3.59\n790\t1.0\t9.57\t-3.79\n790\t2.0\t0.5\t1.25\n810\t1.0\t10.5\t4\n"
CHAIN = "chain,Vehicle_ID,step,y_ft,Preceding\n4,7,0,10.5,9\n4,9,0,100,0\n4,7,1,20,0\n"

RESAVED = {
    "clean": lambda text, _: text,
    "windows": lambda text, _: "\ufeff" + text.replace("\n", "\r\n"),
    "title": lambda text, _: "Recorded in 2009, by hand\n\n" + text,
    "empty rows": lambda text, mark: text.replace("\n", f"\n\n{mark * 3}\n"),
    "empty columns": lambda text, mark: text.replace(mark, 2 * mark),
    "spaces": lambda text, mark: text.replace(mark, "   "),
    "commas": lambda text, mark: text.replace(mark, ", "),
    "decimal commas": lambda text, mark: text.replace(mark, ";").replace(".", ","),
    "upper case": lambda text, _: text.upper(),
    "quoted": lambda text, mark: "\n".join(
        mark.join(f'"{cell}"' for cell in line.split(mark)) for line in text.splitlines()
    ),
}


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "tracks.txt").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "tracks.txt"

    return write


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_walkers_however_saved(file, resave):
    tracks = read_eth_ucy(file(resave(WALKERS, "\t")))
    assert tracks.agent.tolist() == [1, 1, 1, 2]
    assert tracks.step.tolist() == [78, 79, 81, 79]
    assert tracks.position.tolist() == [[8.46, 3.59], [9.57, -3.79], [10.5, 4], [0.5, 1.25]]


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_chains_however_saved(file, resave):
    (lane,) = read_chains(file(resave(CHAIN, ",")))
    assert lane.agent.tolist() == [0, 1, 1]
    np.testing.assert_allclose(lane.position[:, 0], [30.48, 3.2004, 6.096])


def test_a_header_says_which_column_is_which(file):
    tracks = read_eth_ucy(file("note,ID,y,x,Frame\nfast,1,2,3,10\nslow,1,4,5,20\n"))
    assert tracks.position.tolist() == [[3, 2], [5, 4]]


def test_both_frame_spacings_and_gzip(tmp_path):
    path = tmp_path / "eth.txt.gz"
    path.write_bytes(gzip.compress(b"780 1 0 0\n792 1 2 0\n786 1 1 0\n"))
    assert np.diff(read_eth_ucy(path).step).tolist() == [1, 1]
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="not a whole gzip file"):
        read_eth_ucy(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        (WALKERS.encode("utf-32"), "UTF-8"),
        (WALKERS + "790\t2\t0\t0\n", "line 5: a second row for id 2, frame 790"),
        (WALKERS + "820\t1\t?\t0\n", r"line 5: x is '\?', not a number"),
        (WALKERS + "820\t1\t3\n", "line 5: y has no value"),
        ("770\t?\t1\t1\n" + WALKERS, r"line 1: id is '\?'"),
        (WALKERS + "820.5\t1\t0\t0\n", "line 5: frame is '820.5', not a whole number"),
        (WALKERS + "820\t1\t1,020\t0\n", "line 5: x is '1,020', .* thousands separators"),
        (WALKERS.replace("\n", "\t0\n"), "no header with the columns frame, id, x, y"),
        ("1 1 0 0\n2 1 0 0\n5 1 0 0\n6 1 0 0\n", "the time step is unknown"),
        (WALKERS + "785\t3\t0\t0\n", "frames 780 and 785 are less than a step of 10 apart"),
    ],
)
def test_bad_walkers_are_refused_by_name(file, text, message):
    with pytest.raises(ValueError, match=message):
        read_eth_ucy(file(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CHAIN.replace("y_ft", "y_m"), "no header with the columns"),
        (CHAIN + "4,8,0,5,9\n", "cars of chain 4 in one line"),
        (CHAIN + "4,9,1,105,7\n", "cars of chain 4 in one line"),
        (CHAIN + "4,7,2,1,020.5,9\n", "line 5: more cells"),
    ],
)
def test_bad_chains_are_refused_by_name(file, text, message):
    with pytest.raises(ValueError, match=message):
        read_chains(file(text))
