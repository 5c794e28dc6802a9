import hashlib
import itertools
import json
import math
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import pineugode
from pineugode.cli import main
from pineugode.data import Timing
from pineugode.models import PlatoonModel, save
from pineugode.names import COMPARED

STORED = Path(__file__).parent / "format_3"
KINDS = ["crowd", "platoon", *COMPARED]


def test_round_trip(crowd, platoon, tmp_path):
    for (model, history, *leader), folder in ((crowd, "a"), (platoon, "b")):
        options = {"leader": leader[0]} if leader else {}
        model.law.unbounded.data += 0.5
        save(model, tmp_path / folder)
        loaded = pineugode.load(tmp_path / folder)
        assert loaded.law.constants() == model.law.constants()
        assert np.array_equal(
            loaded.forecast(history, **options).positions,
            model.forecast(history, **options).positions,
        )


@pytest.mark.parametrize("kind", KINDS)
def test_stored_models_still_forecast_the_same(kind):
    example = json.loads((STORED / kind / "example.json").read_text())
    positions = pineugode.load(STORED / kind).forecast(**example["arguments"]).positions
    np.testing.assert_allclose(positions, example["positions"], atol=1e-3)


def test_stored_formulas_keep_their_trained_constants():
    """Each number was saved a tenth above the one in its text."""
    car, pair = (pineugode.load(STORED / kind).law for kind in ("platoon", "crowd"))
    assert car.formula(20, 5, 2).item() == pytest.approx(0.77 - 14.96 * 3.1 / 29.9, rel=1e-5)
    assert pair.formula(1, 2).item() == pytest.approx(2.2 * np.exp(-1 / 0.55) + 0.66, rel=1e-5)
    assert pair.constants()["tau"] == pytest.approx(0.6)


def test_stored_laws_still_simulate_the_same():
    for use_law in (False, True):
        source = pineugode.load(STORED / "discovered") if use_law else STORED / "discovered"
        report = pineugode.simulate(source, use_law=use_law).report
        assert report["smallest_gap"] == pytest.approx(4.4713, abs=1e-3)
    report = pineugode.simulate(STORED / "calibrated").report
    assert report["highest_speed"] == pytest.approx(0.837, abs=1e-3)


@pytest.mark.parametrize("kind", ["training", "law"])
def test_a_stored_run_still_plots(kind, tmp_path):
    main(["plot", str(STORED / "discovered"), "--kind", kind, "--out", str(tmp_path / "run.png")])
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


def altered(kind, folder, changes):
    """A stored model with changes at its top level or, as in "config.width", one below."""
    if not (folder / "model.safetensors").exists():
        shutil.copy(STORED / kind / "model.safetensors", folder)
    description = json.loads((STORED / kind / "model.json").read_text())
    for place, value in changes.items():
        part, _, key = place.rpartition(".")
        description.get(part, description)[key] = value
    (folder / "model.json").unlink(missing_ok=True)  # Rewriting it would wait for the disk.
    (folder / "model.json").write_text(json.dumps(description))
    return folder


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 4}, "newer format 4; upgrade"),
        ({"format": 2}, "old format 2"),
        ({"format": "one"}, "damaged"),
        ({"format": math.nan}, "damaged"),
        ({"formula": {"text": "__import__('os')"}}, "something else"),
        ({"formula": {"text": 3}}, "does not describe"),
        ({"formula.text": "E**(10**30*log(2))*d"}, "exponent"),
        ({"formula": {"text": "s - v"}}, "cannot take the place of the social force"),
        ({"kind": "os.system"}, "'os.system' is unknown"),
        ({"config.width": 10**9}, "width must be a whole number from 0 to 10,000"),
        ({"config.width": 9984}, "size mismatch"),
        ({"config.blocks": 10**9}, "blocks must be"),
        ({"config.physics": "no"}, "physics must be True or False"),
        ({"config.radius": math.nan}, "radius must be"),
        ({"config.depth": 3}, "has no 'depth'"),
        ({"timing.horizon": 10**9}, "horizon must be"),
        ({"timing.observed": 8.5}, "observed must be a whole number"),
        ({"timing.dt": math.inf}, "dt must be"),
    ],
)
def test_altered_descriptions(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        pineugode.load(altered("crowd", tmp_path, changes))


@pytest.mark.parametrize("kind", KINDS)
def test_every_setting_refuses_absurd_values(kind, tmp_path):
    description = json.loads((STORED / kind / "model.json").read_text())
    places = [f"{part}.{key}" for part in ("timing", "config") for key in description[part]]
    for place, value in itertools.product(places, (-1, 10**400, math.nan, "1", None)):
        with pytest.raises(ValueError, match=f"{place.partition('.')[2]} must be"):
            pineugode.load(altered(kind, tmp_path, {place: value}))


def test_a_changed_value_is_noticed_but_not_a_changed_layout(crowd, tmp_path):
    save(crowd[0], tmp_path)
    path = tmp_path / "model.json"
    description = json.loads(path.read_text())
    path.write_text(json.dumps(description, indent=4))
    assert pineugode.load(tmp_path).dt == 0.4
    description["timing"]["dt"] = 0.5
    path.write_text(json.dumps(description))
    with pytest.raises(ValueError, match="changed after saving; if on purpose, delete"):
        pineugode.load(tmp_path)
    del description["description_sha256"]
    path.write_text(json.dumps(description))
    assert pineugode.load(tmp_path).dt == 0.5


@pytest.mark.parametrize(
    "weights",
    [
        pickle.dumps(print),
        safetensors.torch.save({"centre": torch.tensor([0, math.inf, 0])}),
        safetensors.torch.save({"centre": torch.tensor([0, 1, 0])}),
    ],
    ids=["pickle", "infinity", "integers"],
)
def test_bad_weights_with_a_matching_hash(tmp_path, weights):
    altered("platoon", tmp_path, {"weights_sha256": hashlib.sha256(weights).hexdigest()})
    (tmp_path / "model.safetensors").write_bytes(weights)
    with pytest.raises(ValueError, match="safetensors is damaged"):
        pineugode.load(tmp_path)


def test_what_would_not_load_is_not_saved(platoon, tmp_path):
    with pytest.raises(ValueError, match="horizon must be"):
        save(PlatoonModel(Timing(0.1, 11, 1001, 10)), tmp_path)
    platoon[0].law.unbounded.data[2] = math.nan
    with pytest.raises(ValueError, match=r"cannot save the model: law\.unbounded must hold finite"):
        save(platoon[0], tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_save_that_was_killed_half_way_loads(tmp_path):
    shutil.copytree(STORED / "crowd", tmp_path, dirs_exist_ok=True)
    written = shutil.copytree(STORED / "platoon", tmp_path / ".pineugode-written")
    (written / "model.json").replace(tmp_path / "model.json")
    assert pineugode.load(tmp_path).on_road


@pytest.mark.parametrize("name", ["model.json", "model.safetensors"])
def test_truncated_files(crowd, tmp_path, name):
    save(crowd[0], tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:50])
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        pineugode.load(tmp_path)
