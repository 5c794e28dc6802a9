import numpy as np
import pytest
import torch

from pineugode.data import open_dataset
from pineugode.data.platoons import CAR_LENGTH
from pineugode.data.synthetic import IDM_TRUTH
from pineugode.evaluation import score
from pineugode.models import CrowdConfig, CrowdModel, PlatoonConfig, PlatoonModel
from pineugode.physics import ConstantVelocity
from pineugode.training import default_settings, fit
from pineugode.training.forms import SMALL_CROWD
from pineugode.training.sampling import collocation_near


def fitted(name, make_model, **settings):
    torch.manual_seed(0)
    dataset = open_dataset(name)
    model, validation = make_model(dataset.timing), dataset.windows("validation")
    settings = default_settings(dataset, **settings)
    return (
        model,
        fit(model, dataset.windows("train"), validation, settings, progress=False),
        validation,
    )


@pytest.mark.parametrize("encoder", [True, False])
def test_cars_are_learnt_and_the_law_is_read_off_the_network(encoder):
    model, _, validation = fitted(
        "idm",
        lambda timing: PlatoonModel(timing, PlatoonConfig(encoder=encoder)),
        steps=500,
        batch=16,
        gamma=0.0,
    )
    assert score(model, validation)["mse"] < 0.1
    assert list(model.law.constants().values())[:2] == pytest.approx(IDM_TRUTH[:2], rel=0.1)


def test_by_default_a_simulations_law_has_all_its_true_constants():
    model, _, _ = fitted("idm", PlatoonModel, steps=400, batch=16)
    assert list(model.law.constants().values()) == pytest.approx(IDM_TRUTH, rel=0.12)


def test_walkers_learn_to_avoid_each_other():
    model, _, validation = fitted(
        "social-force",
        lambda timing: CrowdModel(timing, CrowdConfig(**SMALL_CROWD)),
        steps=150,
        batch=8,
    )
    baseline = score(ConstantVelocity(model.timing), validation)
    assert score(model, validation)["ade"] < 0.7 * baseline["ade"]


def test_beta_pulls_the_network_towards_the_law():
    def last_physics_loss(beta):
        return fitted("idm", PlatoonModel, steps=200, batch=8, beta=beta, gamma=0.0)[1].curve[-1][
            "physics_loss"
        ]

    assert last_physics_loss(beta=3.0) < last_physics_loss(beta=0.0) / 2


def test_gamma_fits_the_law_to_the_data_whatever_the_network_believes():
    def law_error(gamma):
        settings = {"steps": 100, "batch": 8, "learning_rate": 1e-9, "gamma": gamma}
        model, _, validation = fitted("idm", PlatoonModel, **settings)
        return score(model.law, validation)["mse"]

    assert law_error(gamma=100.0) < law_error(gamma=0.0) / 10


def test_without_physics_the_law_plays_no_part():
    def weights(beta):
        def bare(timing):
            return PlatoonModel(timing, PlatoonConfig(physics=False))

        return fitted("idm", bare, steps=5, beta=beta)[0].output.weight

    assert torch.equal(weights(beta=3.0), weights(beta=0.0))


class EndsBadly(PlatoonModel):
    def loss(self, batch, truth, done=1.0, direction=0):
        self.output.bias.data -= 5 * (done == 1)
        return super().loss(batch, truth, done, direction)


def test_the_state_that_validates_best_is_kept():
    model, outcome, validation = fitted("idm", EndsBadly, steps=6, batch=4)
    errors = [point["validation"] for point in outcome.curve]
    assert score(model, validation)["mse"] == min(errors) < errors[-1]


class Diverges(PlatoonModel):
    calls, every = 0, 7

    def loss(self, *given):
        self.calls += 1
        return super().loss(*given) * (1 if self.calls % self.every else torch.nan)


def test_a_non_finite_loss_never_reaches_the_weights(monkeypatch):
    model, outcome, _ = fitted("idm", Diverges, steps=14, beta=0.0)
    assert outcome.skipped_steps == 2
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    monkeypatch.setattr(Diverges, "every", 1)
    with pytest.raises(FloatingPointError, match="never reached a finite loss"):
        fitted("idm", Diverges, steps=3)


def test_collocation_platoons_are_new_but_possible():
    torch.manual_seed(0)
    windows = open_dataset("idm").windows("train")
    batch, _ = windows.batch(np.arange(0, len(windows), 20))
    other = collocation_near(batch, windows.timing)
    assert (other.targets != batch.targets).float().mean() > 0.99
    assert (-other.history[:, :, -1].diff(dim=1) > CAR_LENGTH).all()
    assert other.leader_path(windows.timing)[1:, :, 1].min() >= 0
    assert other.initial_state(windows.timing)[:, 1].min() > -1e-2
