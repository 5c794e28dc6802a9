"""Damaged laws, scenes and leaders give a ValueError or a finite result. SEEDS=N tries more."""

import json
import math
import os
import random

import numpy as np
import pytest

from pineugode import simulate

pytestmark = [
    pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "1")))),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]

NUMBERS = [0, -1, 0.3, 7, 1e-320, 1e-9, 1e9, 1e37, 1.7e308, -1.7e308, 10**400, math.nan, math.inf]
ODD = [*NUMBERS, None, True, "", "1", "d", "s/0", "$^$", "\ud800", [], [[]], [0, 0], {}, {"a": 1}]
CAR_LAW = {"format": 1, "kind": "platoon", "name": "mine", "formula": "k*(s - 2 - T*v) - dv"}
CAR_LAW["constants"] = {"k": 0.2, "T": 1.2}
PUSH = {"kind": "crowd", "pair_force": "A*exp(-d/B)"}
PUSH["constants"] = {"A": 3, "B": 0.4, "tau": 0.5, "desired_speed": 1, "A_wall": 9, "B_wall": 0.2}
SCENE = {
    "walkers": [{"start": [0, 1], "goal": [2, 1], "speed": 1}, {"start": [2, 2], "goal": [0, 2]}],
    "walls": [[[-1, 0], [3, 0], [3, 3]]],
}


def damaged(draw, value):
    """A copy with one part replaced, dropped or doubled."""
    if not (isinstance(value, dict | list) and value) or draw.random() < 0.05:
        return draw.choice(ODD)
    copy = value.copy()
    key = draw.choice([*copy] if isinstance(copy, dict) else range(len(copy)))
    if draw.random() < 0.1:
        del copy[key]
    elif isinstance(copy, list) and draw.random() < 0.1:
        copy.append(copy[key])
    else:
        copy[key] = damaged(draw, copy[key])
    return copy


def is_refused(law, **options):
    try:
        result = simulate(law, **options)
    except ValueError as error:
        if type(error) is not ValueError:
            raise
        return True
    assert np.isfinite(result.columns["x"][0]).all()
    assert isinstance(result.report["law"]["name"], str)
    json.dumps(result.report, allow_nan=False)
    return False


@pytest.mark.parametrize("law", [CAR_LAW, PUSH], ids=["car", "push"])
def test_laws(seed, tmp_path, law):
    draw, outcomes = random.Random(seed), set()
    for k in range(40):
        (path := tmp_path / f"{k}.json").write_text(json.dumps(damaged(draw, law)))
        outcomes.add(is_refused(path, duration=0.5))
    assert True in outcomes
    assert not is_refused(law, duration=0.5)


def test_scenes(seed):
    draw = random.Random(seed)
    scenes = [damaged(draw, SCENE) for _ in range(100)]
    outcomes = {is_refused("1 - d", scene=x) for x in scenes if isinstance(x, dict)}
    assert outcomes == {True, False}


def test_leaders(seed, tmp_path):
    draw, outcomes = random.Random(seed), set()
    for k in range(40):
        table = {"time": [0, 0.5, 1], draw.choice(["speed", "position"]): [5, 6, 8]}
        column = table[draw.choice([*table])]
        column[draw.randrange(3)] = draw.choice(NUMBERS + ODD)
        rows = [[*table], *zip(*table.values(), strict=True)]
        text = "\n".join(",".join(map(str, row)) for row in rows)
        (path := tmp_path / f"{k}.csv").write_text(text, errors="replace")
        outcomes.add(is_refused("s - 2 - v - dv", leader=draw.choice([path, table])))
    assert True in outcomes
