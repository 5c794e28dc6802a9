"""From trajectories to a law, at a low effort."""

import json
import os
import signal

import numpy as np
import pytest
import sympy
import torch
from matplotlib.image import imread

import pineugode
from pineugode.cli import main
from pineugode.data import open_dataset
from pineugode.discovery import rules, safety
from pineugode.discovery.engines import Engine
from pineugode.formulas.expressions import apart
from pineugode.formulas.reading import read
from pineugode.physics import IDM, CarLaw, PairLaw
from tests.discovery.engine_setup import need
from tests.stepping import IDM as IDM_CONSTANTS
from tests.stepping import idm, write_crowds, write_platoons

QUICK = {"steps": 60, "searches": 1, "effort": 0.15, "progress": False}
# Wider than the data in every variable.
BEYOND = np.random.default_rng(0).uniform([8, 0, -7], [120, 35, 7], (300, 3))


def not_idm(s, v, dv):
    return 0.5 * (3.4 * np.sqrt(s) - 4 - v) - 0.6 * dv


def idm_and_term(s, v, dv):
    return idm(s, v, dv) - 3 * dv / s


def error_beyond(text, law):
    found = sympy.lambdify(sympy.symbols("s v dv"), sympy.sympify(text), "math")
    true = law(*BEYOND.T)
    return (
        np.sqrt(np.mean((np.array([found(*point) for point in BEYOND]) - true) ** 2)) / true.std()
    )


@pytest.fixture(scope="module")
def other_law(tmp_path_factory):
    return write_platoons(tmp_path_factory.mktemp("cars") / "cars.csv", not_idm, noise=0.02)


def test_no_term_is_invented(tmp_path):
    report = pineugode.discover(write_platoons(tmp_path / "a.csv", idm, noise=0.1), **QUICK)
    assert (report["physics"], report["term"]) == ("IDM", "0")
    assert report["constants"] == pytest.approx(IDM_CONSTANTS, rel=0.05)
    assert report["assessment"]["rational"]
    assert not report["searches"][0]["kept"]


@pytest.mark.parametrize("engine", ["operon", "pysr"])
def test_a_term_is_found_and_idm_is_refitted_with_it(tmp_path, engine):
    need(engine)
    path = write_platoons(tmp_path / "a.csv", idm_and_term, noise=0.02)
    report = pineugode.discover(path, engine=engine, form="term", **QUICK)
    assert (report["engine"], report["form"]) == (engine, "term")
    assert error_beyond(report["term"], lambda s, v, dv: -3 * dv / s) < 0.05
    assert report["constants"] == pytest.approx(IDM_CONSTANTS, rel=0.03)
    assert {entry["form"] for entry in report["front"]} == {"term"}


def test_the_command_finds_a_free_form_and_draws_it(other_law, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    arguments = ["discover", str(other_law), "--steps=60", "--searches=1", "--effort=0.15"]
    assert main([*arguments, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert error_beyond(report["formula"], not_idm) < 0.03
    assert report["size"] == sympy.count_ops(sympy.sympify(report["formula"])) <= 8
    (chosen,) = (entry for entry in report["front"] if entry["chosen"])
    assert chosen["formula"] == report["formula"]
    assert chosen["validation_mse"] < report["front"][0]["validation_mse"] / 100
    assert imread(report["plot"]).std() > 0.05
    assert pineugode.load(report["run"]).law.summary()["formula"] == report["formula"]
    assert (
        pineugode.simulate(report["run"], duration=1).report["law"]["formula"] == report["formula"]
    )

    # The same seed gives the same law, in a folder of its own.
    assert main(arguments) == 0
    assert f"dv/dt = {report['formula']}\n" in capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.glob("runs/*")) == ["cars-law-1", "cars-law-2"]


def test_the_papers_operators_bound_every_formula(other_law):
    report = pineugode.discover(other_law, form="free", operators="paper", **QUICK)
    assert error_beyond(report["formula"], not_idm) < 0.03
    for entry in report["front"]:
        formula = sympy.sympify(entry["formula"])
        assert entry["form"] == "free"
        assert not formula.atoms(sympy.Function, sympy.Max, sympy.Min)
        assert sum(bool(abs(power.exp) >= 2) for power in formula.atoms(sympy.Pow)) <= 1


def test_another_pair_force_is_found_and_trains_on(tmp_path):
    path = write_crowds(
        tmp_path / "walkers.txt", lambda d: 1.8 * np.exp(-(d**2)), scenes=70, apart=40
    )
    record = pineugode.train(path, tmp_path / "run", **{**QUICK, "steps": 10, "effort": 0.1})
    distance = np.linspace(0.1, 7, 50)
    push = sympy.lambdify("d", sympy.sympify(record["found_law"]["pair_force"]))(distance)
    np.testing.assert_allclose(push, 1.8 * np.exp(-(distance**2)), atol=0.03)
    assert record["found_law"]["constants"]["tau"] == pytest.approx(0.5, rel=0.02)
    law = pineugode.load(tmp_path / "run").law
    assert isinstance(law, PairLaw)
    assert law.formula.change.all()
    assert law.summary() == record["law"]


def test_the_found_law_replaces_idm_and_teaches_the_network(other_law, tmp_path):
    def trained(searches):
        settings = {**QUICK, "steps": 200, "searches": searches, "beta": 3.0, "encoder": False}
        record = pineugode.train(other_law, tmp_path / str(searches), **settings)
        return record, pineugode.load(tmp_path / str(searches))

    (fixed, with_idm), (searched, with_found) = trained(0), trained(1)
    assert (type(with_idm.law), type(with_found.law)) == (IDM, CarLaw)
    assert (fixed["engine"], fixed["found_law"], searched["engine"]) == (None, None, "operon")
    (event,) = searched["searches"]
    assert event["kept"]
    assert event["validation_mse"] < event["previous_validation_mse"] / 10
    assert searched["curve"][-1]["validation"] < fixed["curve"][-1]["validation"]


def test_a_law_that_validates_worse_is_not_kept(tmp_path, monkeypatch):
    """The training cars follow one law, and the validation cars another."""
    dataset = open_dataset(write_platoons(tmp_path / "a.csv", idm_and_term, noise=0.02))
    plain = open_dataset(write_platoons(tmp_path / "b.csv", idm, noise=0.02))
    read_split = dataset.recordings
    monkeypatch.setattr(
        dataset, "recordings", lambda s: (read_split if s == "train" else plain.recordings)(s)
    )
    monkeypatch.setattr("pineugode.training.discovering.open_dataset", lambda *_, **__: dataset)
    report = pineugode.discover("mixed", form="term", **QUICK)
    assert report["validation_mse"] <= report["textbook"]["validation_mse"] * 1.001
    assert error_beyond(report["formula"], idm_and_term) > 0.01


def test_the_crash_test_tells_safe_laws_from_others():
    def crashes(text):
        return safety.crashes(*apart(read(text, ["s", "v", "dv"])), top_speed=25.0)

    assert crashes("-6.5") == 0 < crashes("-4.0") < crashes("-0.5*dv") < crashes("1.0")
    assert crashes(str(IDM.formula_with(IDM_CONSTANTS))) == 0


def test_a_rough_law_is_guarded_and_an_exact_one_is_not(tmp_path):
    def found(gap_at_rest):
        def law(s, v, dv):
            return 0.08 * (s - gap_at_rest - 1.5 * v) - 0.6 * dv

        return pineugode.discover(write_platoons(tmp_path / "a.csv", law, noise=0.02), **QUICK)

    exact, rough = found(8), found(np.random.default_rng(0).uniform(3, 25, (3, 12)))
    assert exact["crashes"] > 0 == rough["crashes"]
    assert exact["size"] == 6
    assert rough["validation_mse"] <= rough["textbook"]["validation_mse"]


def test_training_goes_on_when_the_engine_dies(other_law, tmp_path, monkeypatch, capsys):
    search, calls = Engine.search, []

    def killed_the_first_time(engine, problem, progress):
        calls.append(problem)
        kill = lambda _: os.killpg(engine._worker.process.pid, signal.SIGKILL)  # noqa: E731
        return search(engine, problem, kill if len(calls) == 1 else progress)

    monkeypatch.setattr(Engine, "search", killed_the_first_time)
    record = pineugode.train(other_law, tmp_path, **{**QUICK, "searches": 2})
    assert [event["kept"] for event in record["searches"]] == [False, True]
    assert "the last law stays" in capsys.readouterr().err
    assert "the last law stays" in record["notes"][-1]


def test_a_timeout_leaves_the_last_law(other_law, tmp_path):
    record = pineugode.train(other_law, tmp_path, timeout=1e-3, **QUICK)
    assert record["law"]["name"] == "IDM"
    assert "timeout" in record["searches"][0]["failure"]
    with pytest.raises(ValueError, match=r"no search came to an end.*timeout"):
        pineugode.discover(other_law, timeout=1e-3, **QUICK)


def test_without_any_engine_the_library_searches_alone(other_law, monkeypatch):
    monkeypatch.delenv("PINEUGODE_ENGINE")
    monkeypatch.setattr("pineugode.discovery.engines.engine.find_spec", lambda _: None)
    monkeypatch.setattr("pineugode.discovery.engines.offline.is_built", lambda: False)
    report = pineugode.discover(other_law, **QUICK)
    assert report["engine"] is None
    assert "without an engine" in report["notes"][-1]
    assert error_beyond(report["formula"], not_idm) < 0.03
    with pytest.raises(ValueError, match="pysr is not set up"):
        pineugode.discover(other_law, engine="pysr")


@pytest.mark.parametrize(
    ("text", "is_finite"),
    [
        ("1.0 - (2.0 + v)**2/s**2 + sqrt(v)", True),
        ("1.0/(s - 71.3)", False),
        ("1.0/(dv + 5.1)**2", False),
        ("s/v", False),
        ("sqrt(30.0 - v)", False),
        ("exp(1.2*s)", False),
    ],
)
def test_a_law_must_be_finite_beyond_the_data(text, is_finite):
    variables = sympy.symbols("s v dv")
    box = rules.wider_box(variables, torch.tensor([[10.0, 5, -2], [50, 20, 3]]))
    assert rules.is_finite_on(box, variables, read(text, ["s", "v", "dv"])) == is_finite


@pytest.mark.parametrize(
    ("text", "is_allowed"),
    [
        ("sqrt(s)*dv/v + (s + 1.0)**4", True),
        ("v**2 + s**3", False),
        ("(1.0 + v**2)**2", False),
        ("v**5", False),
        ("v**1.3", False),
        ("exp(v)", False),
    ],
)
def test_the_papers_limit_on_powers(text, is_allowed):
    assert rules.uses_only("paper", read(text, ["s", "v", "dv"])) == is_allowed
