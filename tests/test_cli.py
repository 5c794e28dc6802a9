import json
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

from pineugode.cli import main, text


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "pineugode", "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "eth-ucy/hotel" in done.stdout
    assert "argparse" in done.stderr
    assert "torch" not in done.stderr


def test_train_then_evaluate(tmp_path, capsys):
    run = str(tmp_path / "run")
    assert (
        main(["train", "idm", "--model", "pi-neugode", "--steps=5", "--effort=0.05", "--out", run])
        == 0
    )
    printed = capsys.readouterr()
    assert "validation" in printed.out
    assert "5/5" in printed.err

    assert main(["evaluate", run, "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)["scores"]
    assert scores["calibrated_physics"]["mse"] < 0.01 < scores["constant_velocity"]["mse"]
    assert main(["evaluate", run]) == 0
    row = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("pi-neu"))
    assert row.split()[1:5] == [f"{scores['model'][k]:.3f}" for k in ("mse", "mae", "ade", "fde")]


def test_evaluate_imports_a_function(made_up_eth_ucy, tmp_path, monkeypatch, capsys):
    (tmp_path / "standing.py").write_text(
        "def forecast(history, samples):\n"
        "    print('thinking')\n"
        "    return history[None, :, -1:].repeat(12, 2).repeat(samples, 0)\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    options = ["--dataset=eth-ucy/eth", f"--data={made_up_eth_ucy}", "--protocol=8+8"]
    assert main(["evaluate", "standing:forecast", *options, "--samples=3", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["model"], report["protocol"], report["samples"]) == ("forecast", "8+8", 3)

    lines = text.of_evaluation(report).splitlines()
    codebook = report["scores"]["codebook"]
    _, best, spread, _ = (line.split()[2:] for line in lines if line.startswith("20-path"))
    assert best[:5] == [
        "20",
        *(f"{codebook[k]:.3f}" for k in ("min_ade", "min_fde", "jade", "jfde")),
    ]
    assert spread[:4] == [
        f"{codebook['kde_nll']:.2f}",
        "fitted",
        "90%",
        f"{codebook['coverage']:.1%}",
    ]
    assert max(map(len, lines)) <= 100

    assert main(["evaluate", "standing:missing", *options]) == 1
    assert "cannot import standing:missing" in capsys.readouterr().err


def test_demo(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path), "--steps", "3", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [report["dataset"] for report in result["reports"]] == ["idm", "social-force"]
    assert sorted(tmp_path.glob("*.png")) == sorted(map(Path, result["pictures"]))
    assert [imread(picture).std() > 0.05 for picture in result["pictures"]] == [True] * 6
    for report in result["reports"]:
        found = {name: report["found_law"]["constants"][name] for name in report["true_constants"]}
        assert found == pytest.approx(report["true_constants"], rel=0.01)
        assert report["found_law"]["term"] == "0"
    true_rows = [
        line.split() for line in text.of_demo(result).splitlines() if line.startswith("true")
    ]
    assert true_rows == [["true", "30", "0.75", "2.15", "2", "4"], ["true", "0.4", "3", "0.4"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train ngsim-i80 --out", "PINEUGODE_DATA"),
        ("train idm --steps 0 --out", "steps must be positive"),
        ("train idm --beta nan --out", "beta must be"),
        ("train idm --device abacus --out", "cannot use the device"),
        ("train social-force --no-encoder --out", "has no option encoder"),
        ("train idm --model gode --out", "cannot be trained on platoons"),
        ("train idm --direction 1 --out", "the direction term is for crowds"),
        ("train social-force --model socialmoif --set width=25 --out", "multiple of the 6 heads"),
        ("train social-force --model socialmoif --set optimizer=adam --out", "kan, mlp, none"),
        ("train social-force --model socialmoif --set angle=no --out", "true or false"),
        ("train social-force --model socialmoif --preset paper --out", "has settings only for"),
        ("train social-force --model gode --set width=0 --out", "width must be above 0"),
        ("train social-force --set batch=1.5 --out", "batch must be a whole number"),
        ("train idm --effort 0 --out", "effort must be positive"),
        ("discover idm --searches 0 --out", "at least one search"),
        ("discover missing.csv --out", "no such file"),
        ("calibrate social-force --per-driver --out", "has no drivers"),
        ("evaluate", "has no model.json"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(tmp_path, capsys, arguments, message):
    assert main([*arguments.split(), str(tmp_path / "run")]) == 1
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err
    assert not (tmp_path / "run").exists()
