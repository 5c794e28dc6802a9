"""PI-NeuGODE for platoons: an initial-value problem whose car-following law is a network."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pineugode import ops
from pineugode.data import PlatoonBatch, Timing
from pineugode.data.history import filled, is_seen, last_velocity
from pineugode.data.platoons import CAR_LENGTH
from pineugode.models.forecast import Forecast
from pineugode.models.forecaster import Forecaster, Positions
from pineugode.physics import IDM


@dataclass(frozen=True)
class PlatoonConfig:
    """With `encoder` off, this is the paper's model, which sees the initial state alone."""

    width: int = 64
    encoder: bool = True
    traits: int = 3  # numbers per driver
    encoder_width: int = 32


class PlatoonModel(Forecaster):
    KIND = "pi-neugode/platoon"
    CONFIG = PlatoonConfig

    centre: Tensor
    spread: Tensor

    def __init__(self, timing: Timing, config: PlatoonConfig = PlatoonConfig()) -> None:
        super().__init__(timing, config, IDM(timing))
        self.input = nn.Linear(3, config.width)
        self.hidden = nn.Linear(config.width, config.width)
        self.output = nn.Linear(config.width, 1)
        # Of (gap, speed, closing speed) in the training data.
        self.register_buffer("centre", torch.zeros(3))
        self.register_buffer("spread", torch.ones(3))
        if config.encoder:
            self.encoder = nn.Sequential(
                nn.Linear(3 + 2 * (timing.observed - 1), config.encoder_width),
                nn.SiLU(),
                nn.Linear(config.encoder_width, 2 + config.traits),
            )
            self.character = nn.Linear(config.traits, config.width, bias=False)

    def adapt(self, batch: PlatoonBatch) -> None:
        following = self._following(batch)
        self.centre, self.spread = following.mean(0), following.std(0).clamp(min=0.1)

    def forward(self, batch: PlatoonBatch) -> Tensor:
        state, traits = batch.initial_state(self.timing), None
        if self.config.encoder:
            code = self._encode(batch)
            state, traits = state + code[:, :2], code[:, 2:]
        path = ops.neural_platoon_rollout(
            state,
            batch.leader_path(self.timing),
            self.driver_weights(traits),
            self.timing.forecast_times,
            leader_step=self.dt,
            sizes=batch.sizes,
            length=CAR_LENGTH,
            solver=ops.Solver("euler", self.dt),
        )
        return path[..., :1].transpose(0, 1)

    def driver_weights(self, traits: Tensor | None) -> ops.DriverWeights:
        """The scaling folds into the first layer, so that the kernel takes plain SI units."""
        weight = self.input.weight / self.spread
        bias = self.input.bias - weight @ self.centre
        if traits is not None:
            bias = bias + self.character(traits)
        return ops.DriverWeights(weight, bias, *self.hidden.parameters(), *self.output.parameters())

    def _following(self, batch: PlatoonBatch) -> Tensor:
        """[followers, 3]: gap, speed and closing speed at the last observed step."""
        position, speed = batch.history[:, :, -1], last_velocity(batch.history, self.timing)
        gap = -position.diff(dim=1) - CAR_LENGTH
        return torch.cat([gap, speed[:, 1:], speed.diff(dim=1)], 2).flatten(0, 1)

    def _encode(self, batch: PlatoonBatch) -> Tensor:
        """Corrections to each follower's position and speed, then the driver's traits."""
        history = batch.history[..., 0]
        age = self.dt * torch.arange(self.timing.observed - 1, 0, -1, device=history.device)
        steady = history[..., -1:] - age * last_velocity(batch.history, self.timing)
        deviation = 4 * (history[..., :-1] - steady)  # scaled to the spread of the other inputs
        own_and_ahead = torch.cat([deviation[:, 1:], deviation[:, :-1]], 2).flatten(0, 1)
        following = (self._following(batch) - self.centre) / self.spread
        return self.encoder(torch.cat([following, own_and_ahead], 1))

    def forecast(self, history: Positions, samples: int = 1, *, leader: Positions) -> Forecast:
        """Forecast one platoon's followers: `positions` is [samples, cars - 1, horizon], in m.

        Args:
            history: [cars, steps]: positions along the road in m, leader first, oldest first and
                `dt` apart, with NaN where a car was unseen.
            samples: 1, for the best single guess.
            leader: [horizon]: the leader's positions after the history.
        """
        exact = self._observed_part(self._exact("history", history, "cars", "steps")[..., None])
        leader_path = self._exact("leader", leader, self.horizon)
        if len(exact) == 0 or (is_seen(exact).sum(1) < 2).any():
            steps = self.timing.observed
            raise ValueError(f"each car must be seen in at least two of the last {steps} steps")
        if leader_path.isnan().any():
            raise ValueError("the leader's path must be known at every step, but holds NaN")
        exact = filled(exact)
        if (exact[:, -1].diff(dim=0) > 0).any():
            raise ValueError("cars must be ordered leader first, and positions must grow forwards")

        def predict() -> Tensor:
            origin, dtype = exact[0, -1, 0], self.output.weight.dtype
            local = ((x - origin).to(dtype)[None] for x in (exact, leader_path))
            return origin + self(PlatoonBatch(*local))[..., 0].double()

        return self._answer(lambda: Forecast(predict()[None]), history, leader)
