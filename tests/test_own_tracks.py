"""The commands, on a tracker's file."""

import json
import runpy
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import pineugode
from pineugode.cli import main
from pineugode.data import Reading, open_dataset
from pineugode.evaluation.exposure import exposure
from tests.data.traffic import platoon

HOSTILE = "<img src=x onerror=alert(1)>$^$.csv"


@pytest.fixture(autouse=True)
def hall(tmp_path, monkeypatch):
    """Four people who walk in circles for a minute, in cm at 7 Hz."""
    monkeypatch.chdir(tmp_path)
    agent, frame = np.indices((4, 420)).reshape(2, -1)
    point = 900 * agent + 300 * np.exp(1j * (frame / 18 + agent))
    table = {"name": [f"$^{k}$" for k in agent], "frame": frame, "x": point.real, "y": point.imag}
    pd.DataFrame(table).drop(index=range(100, 110)).to_csv("hall.csv", index=False)
    Path("hall.toml").write_text('units = "cm"\nfps = 7\ncolumns = {id = "name"}\n')


def run(capsys, command, *more):
    assert main([*command.split(), *more, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_inspect_says_what_it_understood_and_doubts_wrong_units(capsys):
    found = run(capsys, "inspect hall.csv --config hall.toml")
    assert (found["agents"], found["rows"], found["warnings"]) == (4, 1670, [])
    assert found["rate"] == pytest.approx(7)
    assert found["speed"]["median"] == pytest.approx(3 * 7 / 18, rel=1e-3)
    assert found["gaps"] == {"count": 1, "longest": pytest.approx(11 / 7)}
    for units in ("m", "mm"):
        assert main(["inspect", "hall.csv", "--units", units, "--config", "hall.toml"]) == 0
        assert "implausible" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "settings", "message"),
    [
        ("inspect hall.csv", "unit = 'm'", "unknown key 'unit'"),
        ("inspect hall.csv", "fps = 'many'", "invalid float value"),
        ("inspect hall.csv", "fps = ", "line 1"),
        ("simulate idm", "T = 2", "unknown key 'T'"),
        ("train idm --out run", "overwrite = 'no'", "must be true or false"),
        ("train idm --out run", "bacth = 4", "no option bacth"),
    ],
)
def test_a_wrong_settings_file_is_an_error(capsys, command, settings, message):
    Path("wrong.toml").write_text(settings + "\n")
    with pytest.raises(SystemExit, match=r"[12]"):
        sys.exit(main([*command.split(), "--config", "wrong.toml"]))
    assert message in capsys.readouterr().err


def test_fine_tune_and_report(capsys):
    Path("hall.csv").rename(HOSTILE)
    with Path("hall.toml").open("a") as file:
        file.write('from = "crowd"\nsteps = 500\nbatch = 8\nvalidations = 2\nphysics = true\n')
    record = run(capsys, "train --config hall.toml --steps 20 --out run", HOSTILE)
    assert (record["settings"]["steps"], record["settings"]["batch"]) == (20, 8)
    assert record["reading"] == {"units": "cm", "fps": 7, "columns": {"id": "name"}}
    before = pineugode.evaluate(
        "crowd", HOSTILE, split="validation", samples=1, **record["reading"]
    )
    assert record["validation"]["ade"] < 0.9 * before["scores"]["model"]["ade"]

    written = Path(run(capsys, "report run --samples 3")["written"]).read_text("utf-8")
    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = words.append
    parser.feed(written)
    sources = [own["src"][:15] for _, own in tags if {"src", "href"} & set(own)]
    assert sources == ["data:image/png;"] * 2
    scores = pineugode.evaluate("run", samples=3)
    assert scores["exposure"] == "none"
    assert {HOSTILE, f"{scores['scores']['model']['min_ade']:.3f}"} <= set(words)


def test_fine_tuning_that_only_harms_keeps_the_model():
    options = {"units": "cm", "fps": 7, "columns": {"id": "name"}, "progress": False}
    record = pineugode.train(
        "hall.csv", "run", start_from="crowd", steps=1, learning_rate=30, **options
    )
    tuned, shipped = pineugode.load("run").encoder, pineugode.load("crowd").encoder
    assert record["best"]["step"] == 0
    torch.testing.assert_close(tuned.state_dict(), shipped.state_dict(), rtol=0, atol=0)
    for wrong, message in [({"width": 32}, "cannot be changed"), ({"model": "gode"}, "own kind")]:
        with pytest.raises(ValueError, match=message):
            pineugode.train("hall.csv", "other", start_from="crowd", **options, **wrong)
    with pytest.raises(ValueError, match="for platoons"):
        pineugode.train("hall.csv", "other", start_from="platoon", **options)
    del options["progress"]
    with pytest.raises(ValueError, match="forecasts platoons"):
        pineugode.evaluate("platoon", "hall.csv", **options)


def test_earlier_training_and_other_cuts_are_not_called_held_out(made_up_eth_ucy):
    reading = Reading("cm", fps=7, columns={"id": "name"})
    own = open_dataset("hall.csv", reading=reading)
    record = {"dataset": own.name, "files": own.hashes("train"), "reading": reading.given}
    assert exposure(record, own, "test")["exposure"] == "none"
    assert exposure(record | {"reading": {"fps": 9}}, own, "test")["exposure"] == "training"
    named = open_dataset("eth-ucy/zara1", made_up_eth_ucy)
    record["started_from"] = [{"dataset": "eth-ucy/all", "files": named.hashes("test")}]
    assert exposure(record, named, "test")["exposure"] == "training"


@pytest.mark.parametrize(
    "command",
    [
        "hall.csv --config hall.toml --walls hall.wkt",
        "hall.csv --config hall.toml --walls hall.wkt --kind tracks",
        "hall.csv --config hall.toml --kind time-space",
        "cars.csv",
        "cars.csv --kind time-space",
        "platoon --kind law",
        "crowd",
    ],
)
def test_each_picture_has_coloured_lines(capsys, command):
    Path("hall.wkt").write_text("LINESTRING (-500 400, 3200 400)")
    platoon().to_csv("cars.csv")
    with Image.open(run(capsys, f"plot {command}")["written"]) as picture:
        pixels = np.asarray(picture.convert("RGB")).astype(int)
    # The colour bars and legends lie outside this part.
    inner = pixels[: len(pixels) * 8 // 10, : pixels.shape[1] * 8 // 10]
    assert (np.ptp(inner, axis=2) > 40).sum() > 300


def test_an_option_that_a_picture_would_ignore_is_refused(capsys):
    assert main(["plot", "hall.csv", "--kind=tracks", "--at=5"]) == 1
    assert "--at is only for --kind forecast" in capsys.readouterr().err


def test_ids_and_scenes_stay_text_in_a_picture(capsys):
    table = pd.read_csv("hall.csv").assign(scene="$x$ --><script>")
    table["name"] = table["name"].replace({"$^0$": "--><script>", "$^1$": "a\x0bb"})
    table.to_csv("hall.csv", index=False)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        run(capsys, "plot hall.csv --config hall.toml --at 300 --out a.svg")
    words = {own.text for own in ElementTree.parse("a.svg").iterfind(".//{*}text")}
    assert {"--><script>", "$^2$", "$x$ --><script>   frame 300"} <= words


def test_an_animation_has_a_picture_for_each_step(capsys):
    run(capsys, "plot hall.csv --config hall.toml --frames 3 --out hall.gif")
    with Image.open("hall.gif") as picture:
        assert (picture.n_frames, picture.info["duration"]) == (3, 400)


def test_pedpy_opens_a_simulated_crowd(capsys):
    pedpy = pytest.importorskip("pedpy")
    run(capsys, "simulate social-force --duration 3 --out crowd")
    theirs = pedpy.load_trajectory_from_txt(trajectory_file=Path("crowd/trajectories.txt"))
    ours = pd.read_csv("crowd/trajectories.csv")
    np.testing.assert_allclose(theirs.data["frame"] / theirs.frame_rate, ours["time"])
    speeds = pedpy.compute_individual_speed(traj_data=theirs, frame_step=1)["speed"]
    assert speeds.median() == pytest.approx(np.hypot(ours["vx"], ours["vy"]).median(), rel=0.05)
    back = pineugode.read_tracks("crowd/trajectories.txt").to_pandas()
    np.testing.assert_allclose(back, ours[["id", "time", "x", "y"]])


def example(name, monkeypatch, *arguments):
    path = Path(__file__).parents[1] / "examples" / name
    monkeypatch.setattr(sys, "argv", [str(path), *arguments])
    return runpy.run_path(str(path), run_name="__main__")


def test_the_example_of_a_file(monkeypatch):
    table = pd.read_csv("hall.csv").rename(columns={"name": "id"})
    table.assign(time=table.pop("frame") / 7, x=table["x"] / 100, y=table["y"] / 100).to_csv(
        "a.csv"
    )
    assert len(example("forecast_a_file.py", monkeypatch, "a.csv")["table"]) == 4 * 20 * 12
    assert Path("forecast.png").exists()


def test_the_example_of_a_law(monkeypatch):
    law = example("find_a_law.py", monkeypatch)["law"]
    assert law["assessment"]["rational"]
    assert law["validation_mse"] < 0.1


def test_the_example_of_a_model(monkeypatch):
    names = example("own_torch_model.py", monkeypatch)
    torch.testing.assert_close(names["model"].constants(), names["truth"], rtol=0.1, atol=0)
