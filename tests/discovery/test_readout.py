"""Reading a known law off its own forecasts, and an engine's formulas for it."""

import pytest
import torch

from pineugode import Formula
from pineugode.calibration.cars import CarStretches
from pineugode.data import open_dataset
from pineugode.discovery import SearchOptions, library
from pineugode.discovery.engines import open_engine
from pineugode.discovery.evidence import values_at
from pineugode.discovery.proposals import fronts_of, proposals
from pineugode.discovery.readout import read_out
from pineugode.physics import law_of


def test_a_cars_acceleration():
    windows, formula = (
        open_dataset("idm").windows("validation"),
        Formula("0.1*(s - 1.5*v) - 0.6*dv"),
    )
    points, values = read_out(law_of(formula, windows.timing), windows, "cpu", 0)
    assert values.std() > 0.3
    torch.testing.assert_close(values, formula(*points.T), atol=0.01, rtol=0)


def test_a_push_between_walkers():
    windows, formula = open_dataset("social-force").windows("train"), Formula("0.1*exp(-d)")
    # With so long a relaxation time, nothing works against the push within a step.
    points, values = read_out(law_of(formula, windows.timing, tau=20), windows, "cpu", 0)
    assert (values / formula(*points.T)).median().item() == pytest.approx(1, rel=0.1)


def test_a_term_is_sought_in_what_the_physics_leaves():
    variables, generator = CarStretches.VARIABLES, torch.Generator().manual_seed(0)
    points = torch.rand(300, 3, generator=generator).double() * 20 + torch.tensor([10, 0, -10])
    physics = library.textbook_physics(variables)[0]
    target = values_at(points, variables, *physics.parts) + 0.02 * points[:, 1] * points[:, 2]
    with open_engine() as engine:
        options = SearchOptions(form="term", effort=0.3)
        fronts = fronts_of(engine, variables, points, target, physics, options, 0, lambda _: None)
    found = proposals(fronts, engine.name, variables, physics)
    assert {(candidate.physics.name, candidate.origin) for candidate in found} == {
        ("IDM", "operon")
    }
    assert min((values_at(points, variables, *c.parts) - target).abs().max() for c in found) < 1e-3
