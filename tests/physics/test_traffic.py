import json

import numpy as np
import pytest
import torch

from pineugode import Formula, ops
from pineugode.physics import IDM
from pineugode.physics.traffic import assess, steady_gaps, steady_speeds

TEXTBOOK = {"v0": 30.0, "T": 1.0, "s0": 2.0, "a": 1.0, "b": 1.5}
WITHOUT_MAX = "a*(1 - (v/v0)**4 - ((s0 + v*T + v*dv/(2*sqrt(a*b)))/s)**2)"
RULES = ("brakes_when_closing", "keeps_gap", "has_equilibrium")


def test_steady_states_are_those_of_idms_closed_form():
    law, speeds = Formula(IDM.TEXT, TEXTBOOK), np.linspace(0, 29, 30)
    gaps = (2 + speeds) / np.sqrt(1 - (speeds / 30) ** 4)
    assert steady_gaps(law, speeds) == pytest.approx(gaps, rel=1e-7)
    assert steady_speeds(law, gaps) == pytest.approx(speeds, abs=1e-6)
    assert np.isnan(steady_gaps(law, np.array([31.0]))).all()
    assert steady_speeds(law, np.array([1.0])) == [0]


def test_a_pole_is_no_steady_state():
    assert np.isnan(steady_gaps(Formula("1/(s - 7.3)"), np.array([1.0]))).all()


@pytest.mark.parametrize("text", [IDM.TEXT, WITHOUT_MAX])
@pytest.mark.parametrize("changes", [{}, {"v0": 13.0, "b": 0.41}, {"s0": 0.2}, {"T": 0.3}])
def test_idm_is_rational(text, changes):
    constants = {**TEXTBOOK, **changes}
    report = assess(Formula(text, constants), top_speed=25)
    assert report["rational"]
    assert report["fastest_steady_speed"] == pytest.approx(min(25, constants["v0"]), abs=0.3)
    assert json.loads(json.dumps(report, allow_nan=False)) == report


@pytest.mark.parametrize(
    ("text", "broken"),
    [
        ("0.2*(s - 2 - 1.2*v) - 0.6*dv", ()),
        ("min(30, max(0, s - 2)) - v", ()),
        ("0.2*(s - 5) - 0.6*dv", ()),
        ("0.2*(s - 5)", ("brakes_when_closing",)),
        ("0.2*(s - 2 - 1.2*v) + 0.1*dv", ("brakes_when_closing",)),
        ("0.2*(s - 2 - 1.2*v) - 0.6*dv + 0.2*dv**2", ("brakes_when_closing",)),
        ("0.2*(s - 2 - 1.2*v) - log(1 + dv)", ("brakes_when_closing",)),
        ("0.2*(s + 2 - 0.3*v - 30*sqrt(v)) - 0.6*dv", ("keeps_gap",)),
        ("0.2*(s - 2 - 1.2*v - 0.003*s**2) - 0.6*dv", ("keeps_gap",)),
        ("0.2*(s - 40 + v) - 0.6*dv", ("has_equilibrium",)),
        ("-0.6*dv", ("brakes_when_closing", "has_equilibrium")),
        ("1", RULES),
        ("sqrt(-s)", RULES),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_each_rule_fails_for_its_own_reason(text, broken):
    report = assess(Formula(text), top_speed=25)
    assert tuple(rule for rule in RULES if not report[rule]) == broken
    assert report["rational"] == (not broken)
    assert report["has_equilibrium"] or not report["string_stable"]


def test_the_optimal_velocity_model_is_unstable_where_bando_says():
    # V' = 1 - (v / 10 - 1)² exceeds half the sensitivity between 5 and 15 m/s.
    law = "k*(10*(1 + tanh(s/10 - 3)) - 1/20 - v)"
    report = assess(Formula(law, {"k": 1.5}), top_speed=19)
    assert not report["string_stable"]
    assert np.array(report["unstable_speeds"]) == pytest.approx(np.array([[4.95, 14.95]]), abs=0.02)
    assert assess(Formula(law, {"k": 2.02}), top_speed=19)["string_stable"]
    assert not assess(Formula(law, {"k": 1.98}), top_speed=19)["string_stable"]


def test_a_range_may_span_all_speeds():
    report = assess(Formula("0.2*(s - 5) - 0.6*dv"), top_speed=20)
    assert report["unstable_speeds"] == [[0, 20]]


@pytest.mark.parametrize(
    ("text", "constants", "speed", "grows"),
    [
        ("0.2*(s - 2 - 1.2*v) - 0.6*dv", {}, 10, True),
        ("0.2*(s - 2 - 1.2*v) - 0.8*dv", {}, 10, False),
        (IDM.TEXT, {**TEXTBOOK, "a": 0.7}, 8, True),
        (IDM.TEXT, {**TEXTBOOK, "a": 0.7}, 25, False),
        (IDM.TEXT, {**TEXTBOOK, "a": 2.0}, 8, False),
    ],
)
def test_the_criterion_agrees_with_a_platoon_behind_a_wobbling_leader(
    text, constants, speed, grows
):
    law, cars, rate = Formula(text, constants), 10, 0.1
    clock = np.arange(0, 400, 0.1)
    leader = np.stack(
        [speed * clock - 0.2 / rate * np.cos(rate * clock), speed + 0.2 * np.sin(rate * clock)], 1
    )
    (gap,) = steady_gaps(law, np.array([float(speed)]))
    state = np.stack([leader[0, 0] - gap * np.arange(1, cars + 1), np.full(cars, speed)], 1)
    path = ops.formula_platoon_rollout(
        torch.tensor(state).float(),
        torch.tensor(leader[:, None]).float(),
        law.program,
        law.values().detach(),
        clock[2500:].tolist(),
        leader_step=0.1,
    )
    swing = np.ptp(path[..., 1].numpy(), axis=0)
    assert (swing[-1] > swing[0]) == grows
    ranges = assess(law, top_speed=28)["unstable_speeds"]
    assert any(low <= speed <= high for low, high in ranges) == grows


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("s - v", {"top_speed": 0}, "top_speed"),
        ("s - v", {"top_speed": float("nan")}, "top_speed"),
        ("s - v", {"top_speed": 9, "gaps": (5, 2)}, "gaps must rise"),
        ("exp(-d)", {"top_speed": 9}, "the formula takes"),
    ],
)
def test_bad_input(text, options, message):
    with pytest.raises(ValueError, match=message):
        assess(Formula(text), **options)
