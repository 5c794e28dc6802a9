"""PI-NeuGODE for crowds: an encoder, a graph ODE and a decoder, all in each agent's own frame."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pineugode import ops
from pineugode.data import CrowdBatch, Timing
from pineugode.data.history import filled, is_seen, last_velocity
from pineugode.models.forecast import Forecast
from pineugode.models.forecaster import Forecaster, Positions
from pineugode.physics import SocialForce

# A shorter displacement, in m, may be a tracker's jitter and says little about the heading.
HEADING_DISTANCE = 0.15


@dataclass(frozen=True)
class CrowdConfig:
    width: int = 64
    latent: int = 30
    encoder_width: int = 128
    radius: float = 3.0  # m
    method: str = "rk4"


def heading_of(history: Tensor) -> Tensor:
    """The angle of the most recent displacement that is long enough, or else of the longest."""
    displacements = (history[:, -1:] - history[:, :-1]).flip(1)
    chosen = displacements.norm(dim=-1).clamp(max=HEADING_DISTANCE).argmax(1)
    x, y = displacements[torch.arange(len(history)), chosen].unbind(-1)
    return torch.atan2(y, torch.where((x == 0) & (y == 0), 1, x))


class CrowdModel(Forecaster):
    KIND = "pi-neugode/crowd"
    CONFIG = CrowdConfig

    def __init__(self, timing: Timing, config: CrowdConfig = CrowdConfig()) -> None:
        super().__init__(timing, config, SocialForce(timing))
        self.solver = ops.Solver(config.method, timing.dt)
        width, features, steps = config.width, 2 + config.latent, timing.observed - 1
        self.encoder = nn.Sequential(
            nn.Linear(2 * steps + 2 * (steps - 1) + timing.observed, config.encoder_width),
            nn.SiLU(),
            nn.Linear(config.encoder_width, config.encoder_width),
            nn.SiLU(),
            nn.Linear(config.encoder_width, features),
        )
        self.receiver = nn.Linear(features, width)
        self.sender = nn.Linear(features, width, bias=False)
        self.edge = nn.Linear(5, width, bias=False)
        self.hidden = nn.Linear(features + width, width)
        self.output = nn.Linear(width, features)
        self.decoder = nn.Linear(config.latent, 2, bias=False)
        # Training starts close to constant velocity.
        with torch.no_grad():
            for parameter in (*self.output.parameters(), self.decoder.weight):
                parameter *= 0.1

    def forward(self, batch: CrowdBatch) -> Tensor:
        history = filled(batch.history)
        heading = heading_of(history)
        start = self.encode(history, is_seen(batch.history), heading)
        path = self.roll_out(start, heading, batch.sizes)
        # Decoding the change keeps a forecast continuous with its past.
        offset = self.decoder(path[..., 4:] - start[:, 4:])
        return (path[..., :2] + ops.into_frame(offset, -heading)).transpose(0, 1)

    def encode(self, history: Tensor, seen: Tensor, heading: Tensor) -> Tensor:
        """The ODE's initial state: position, corrected velocity and latent vector."""
        velocities = ops.into_frame(history.diff(dim=1) / self.dt, heading[:, None])
        changes = 3 * velocities.diff(dim=1)  # scaled to the spread of the other inputs
        code = self.encoder(torch.cat([velocities.flatten(1), changes.flatten(1), seen], 1))
        velocity = last_velocity(history, self.timing) + ops.into_frame(code[:, :2], -heading)
        return torch.cat([history[:, -1], velocity, code[:, 2:]], 1)

    def roll_out(self, start: Tensor, heading: Tensor, sizes: list[int]) -> Tensor:
        return ops.graph_rollout(
            start,
            heading,
            self.field_weights(),
            self.timing.forecast_times,
            radius=self.config.radius,
            sizes=sizes,
            solver=self.solver,
        )

    def field_weights(self) -> ops.GraphWeights:
        return ops.GraphWeights(
            receiver=self.receiver.weight,
            sender=self.sender.weight,
            edge=self.edge.weight,
            message_bias=self.receiver.bias,
            hidden=self.hidden.weight,
            hidden_bias=self.hidden.bias,
            output=self.output.weight,
            output_bias=self.output.bias,
        )

    def forecast(self, history: Positions, samples: int = 1) -> Forecast:
        """Forecast one scene: `positions` is [samples, agents, horizon, 2], in m.

        Args:
            history: [agents, steps, 2], in m, oldest first and `dt` apart, with NaN where an agent
                was unseen. An agent unseen in all the steps that the model reads is forecast as
                NaN, and does not act on the others.
            samples: 1, for the best single guess.
        """
        exact = self._observed_part(self._exact("history", history, "agents", "steps", 2))

        def predict() -> Tensor:
            known = is_seen(exact).any(1)
            positions = exact.new_full((len(exact), self.horizon, 2), torch.nan)
            origin = filled(exact[known])[:, -1].mean(0)
            local = (exact[known] - origin).to(self.output.weight.dtype)
            positions[known] = origin + self(CrowdBatch(local, [len(local)]))
            return positions

        return self._answer(lambda: Forecast(predict()[None]), history)
