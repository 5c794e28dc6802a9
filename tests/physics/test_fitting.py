import pytest
import torch

from pineugode.data import CrowdWindows, PlatoonWindows, Timing, open_dataset
from pineugode.data.synthetic import simulate_crowds, simulate_platoons
from pineugode.evaluation import score
from pineugode.evaluation.scoring import best_calibrated
from pineugode.physics import IDM, ConstantVelocity, SocialForce, fit_to_forecasts
from pineugode.physics.fitting import forecast_loss


@pytest.mark.parametrize("truth", [(30, 0.75, 2.15, 2, 4), (35, 1.6, 4, 1, 1.5)])
def test_idm_is_recovered(truth):
    windows = PlatoonWindows(simulate_platoons(20, seed=0, parameters=truth), Timing(0.1, 11, 50))
    found = list(fit_to_forecasts(IDM(windows.timing), windows).constants().values())
    assert found[:3] == pytest.approx(truth[:3], rel=0.03)
    assert found[3:] == pytest.approx(truth[3:], rel=0.12)


def test_the_social_force_finds_its_range_without_knowing_the_goals():
    windows = CrowdWindows(simulate_crowds(20, seed=0), Timing(0.5, 21, 10))
    law = fit_to_forecasts(SocialForce(windows.timing), windows)
    assert law.constants()["B"] == pytest.approx(0.4, rel=0.1)
    assert score(law, windows)["ade"] < score(ConstantVelocity(windows.timing), windows)["ade"] / 3


def test_idm_on_i80_matches_an_independent_calibration(recordings):
    dataset = open_dataset("ngsim-i80", recordings)
    law = best_calibrated(IDM, dataset)
    assert score(law, dataset.windows("test"))["mse"] == pytest.approx(4.95, abs=0.03)
    assert list(law.constants().values()) == pytest.approx([13.0, 1.05, 2.47, 1.02, 0.41], rel=0.07)


def test_the_loss_leaves_out_unseen_steps():
    forecast = torch.zeros(1, 2, 2, requires_grad=True)
    loss = forecast_loss(forecast, torch.tensor([[[3.0, 4], [torch.nan, torch.nan]]]))
    loss.backward()
    assert loss.item() == pytest.approx(5)
    assert forecast.grad.flatten().tolist() == pytest.approx([-0.6, -0.8, 0, 0])
    assert forecast_loss(torch.zeros(1, 2, 1), torch.tensor([[[3.0], [1]]])).item() == 5
