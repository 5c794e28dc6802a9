import json
from pathlib import Path

import numpy as np
import pytest

import pineugode
from pineugode.models import save
from pineugode.names import COMPARED

HERE = Path(__file__).parent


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


@pytest.mark.parametrize("kind", ["crowd", "platoon", *COMPARED])
def test_stored_models_still_forecast_the_same(kind):
    example = json.loads((HERE / "format_3" / kind / "example.json").read_text())
    positions = pineugode.load(HERE / "format_3" / kind).forecast(**example["arguments"]).positions
    np.testing.assert_allclose(positions, example["positions"], atol=1e-3)


def test_stored_formulas_keep_their_trained_constants():
    """Each number was saved a tenth above the one in its text."""
    car, pair = (pineugode.load(HERE / "format_3" / kind).law for kind in ("platoon", "crowd"))
    assert car.formula(20, 5, 2).item() == pytest.approx(0.77 - 14.96 * 3.1 / 29.9, rel=1e-5)
    assert pair.formula(1, 2).item() == pytest.approx(2.2 * np.exp(-1 / 0.55) + 0.66, rel=1e-5)
    assert pair.constants()["tau"] == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 4}, "newer format 4; upgrade"),
        ({"formula": {"text": "__import__('os')"}}, "something else"),
        ({"formula": {"text": 3}}, "does not describe"),
        ({"format": "one"}, "damaged"),
        ({"kind": "os.system"}, "does not describe"),
        ({"config": {"width": 10**9}}, "does not describe"),
        ({"config": {"depth": 3}}, "does not describe"),
    ],
)
def test_altered_descriptions(crowd, tmp_path, changes, message):
    save(crowd[0], tmp_path)
    path = tmp_path / "model.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))
    with pytest.raises(ValueError, match=message):
        pineugode.load(tmp_path)


@pytest.mark.parametrize("name", ["model.json", "model.safetensors"])
def test_truncated_files(crowd, tmp_path, name):
    save(crowd[0], tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:50])
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        pineugode.load(tmp_path)
