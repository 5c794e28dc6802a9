import json

import pandas as pd
import pytest
from matplotlib.image import imread

from pineugode import simulate
from pineugode.cli import main


def test_a_formula_may_start_with_a_minus_sign(capsys):
    law = "-k*dv+0.2*(s-2-1.2*v)"
    assert main(["simulate", "--set", "k=0.6", law, "--cars", "3", "--json"]) == 0
    expected = simulate(law, constants={"k": 0.6}, cars=3).report
    assert json.loads(capsys.readouterr().out) == {**expected, "files": []}


@pytest.mark.parametrize(
    ("arguments", "columns", "words"),
    [
        ("idm --duration 30 --cars 2", "x speed gap", "2,498 cars/h"),
        ("idm --scenario ring --set a=0.5 --cars 22 --duration 600", "x speed gap", "wave speed"),
        ("1 --scenario ring --duration 5", "x speed gap", "no gap has a steady speed"),
        ("social-force", "x y vx vy", "16 of 16"),
    ],
)
def test_the_files_and_the_text(tmp_path, capsys, arguments, columns, words):
    assert main(["simulate", *arguments.split(), "--out", str(tmp_path)]) == 0
    assert words in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "trajectories.csv")
    assert list(table) == ["id", "time", *columns.split()]
    assert table.equals(table.sort_values(["id", "time"]))
    report = json.loads((tmp_path / "simulation.json").read_text(), parse_constant=pytest.fail)
    assert table["time"].max() == pytest.approx(report["setup"]["duration"], abs=0.1)
    assert imread(tmp_path / "simulation.png").std() > 0.05


def test_nothing_is_overwritten_unasked(tmp_path, capsys):
    (tmp_path / "fundamental_diagram.csv").write_text("mine")
    arguments = ["simulate", "social-force", "--duration", "1", "--out", str(tmp_path)]
    assert main(arguments) == 1
    assert "already holds" in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    assert main([*arguments, "--overwrite"]) == 0
    assert not (tmp_path / "fundamental_diagram.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("", "[1", "is not JSON"),
        ("", '{"format": 2, "kind": "platoon", "formula": "s - v"}', "newer format 2"),
        ("social-force --scene", "[]", "JSON object"),
        ("idm --leader", "0,10\n1,11\n", "needs a header"),
        ("idm --leader", "", "must be a table"),
        ("idm --leader", "time,speed\n0,10\n1,fast\n", "line 3"),
    ],
)
def test_a_bad_file_gets_one_line_and_leaves_nothing(tmp_path, capsys, arguments, content, message):
    (file := tmp_path / "given").write_text(content)
    assert main(["simulate", *arguments.split(), str(file), "--out", str(tmp_path / "out")]) == 1
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err
    assert not (tmp_path / "out").exists()
