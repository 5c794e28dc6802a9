"""PI-NeuGODE for platoons: an initial-value problem whose car-following law is a network."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pineugode import ops
from pineugode.data import PlatoonBatch, Timing
from pineugode.data.platoons import CAR_LENGTH
from pineugode.models.forecast import Forecast
from pineugode.models.forecaster import Positions
from pineugode.models.platoon_calls import PlatoonCalls
from pineugode.models.platoon_encoder import PlatoonEncoder
from pineugode.ops._drivers import FADING, MEMORIES
from pineugode.ops._fallback.drivers import SOFTENING, felt, settled_memories
from pineugode.ops._solver import Times
from pineugode.physics import IDM

# A forecast's usual error, in m at the start and in m/s from there.
_USUAL_ERROR, _ERROR_GROWTH = 0.07, 0.23
# Gap and speed change by less than their spread within a memory's reach.
_CHANGE_GAIN = (4.0, 4.0, 1.0)


@dataclass(frozen=True)
class PlatoonConfig:
    """
    Attributes:
        width: Of the field's two hidden layers.
        encoder: If false, this is the paper's model: a law of gap, speed and closing speed, which
            sees the initial state alone and has no memory.
        traits: Numbers per driver.
        encoder_width: Of the encoder's hidden layer.
        physics: If false, there is no guard, and training has no physics loss.
    """

    width: int = 64
    encoder: bool = True
    traits: int = 8
    encoder_width: int = 128
    physics: bool = True


class PlatoonModel(PlatoonCalls):
    KIND = "pi-neugode/platoon"
    CONFIG = PlatoonConfig

    centre: Tensor
    spread: Tensor

    def __init__(self, timing: Timing, config: PlatoonConfig = PlatoonConfig()) -> None:
        super().__init__(timing, config, IDM(timing))
        self.solver = ops.Solver("euler", timing.dt)
        self.fading = tuple(max(time, timing.dt) for time in FADING)
        self.guard = ops.Guard(reaction=timing.dt) if config.physics else None
        self.input = nn.Linear(3 + MEMORIES * config.encoder, config.width)
        self.hidden = nn.Linear(config.width, config.width)
        self.output = nn.Linear(config.width, 1)
        # Of (gap, speed, closing speed) in the training data.
        self.register_buffer("centre", torch.zeros(3))
        self.register_buffer("spread", torch.ones(3))
        if config.encoder:
            self.encoder = PlatoonEncoder(timing, config.encoder_width, config.traits)
            self.character = nn.Linear(config.traits, config.width, bias=False)

    def adapt(self, batch: PlatoonBatch) -> None:
        following = batch.following(self.timing).flatten(0, 1)
        self.centre, self.spread = following.mean(0), following.std(0).clamp(min=0.1)

    def forward(self, batch: PlatoonBatch) -> Tensor:
        return self._roll_out(batch, self.guard)[:, 1:, None]

    def unguarded(self, batch: PlatoonBatch) -> Tensor:
        return self._roll_out(batch, None)[:, 1:, None]

    def loss(
        self, batch: PlatoonBatch, truth: Tensor, done: float = 1.0, direction: float = 0
    ) -> Tensor:
        """Pseudo-Huber in usual errors, or the last steps and a few wild drivers would decide."""
        miss = self._roll_out(batch, self.guard, dropout=self.training)[:, 1:] - truth[..., 0]
        usual = _USUAL_ERROR + _ERROR_GROWTH * miss.new_tensor(self.timing.forecast_times)
        return (1 + (miss / usual).square()).sqrt().mean() - 1

    def forecast(
        self,
        history: Positions,
        samples: int = 1,
        *,
        leader: Positions,
        lengths: Positions | None = None,
        times: Times | None = None,
    ) -> Forecast:
        """Forecast one platoon's followers: `positions` is [1, cars - 1, times], in m.

        Args:
            history: [cars, steps]: the front bumpers' positions along the road in m, leader first,
                oldest first and `dt` apart, with NaN where a car was unseen.
            samples: 1, for the best single guess.
            leader: [steps]: the leader's positions after the history, `dt` apart. With
                [plans, steps], `positions` is [plans, 1, cars - 1, times].
            lengths: In m: a number, or [cars] with the leader's first. By default 4.5.
            times: In s after the last observation, anywhere within the leader's path. By default
                the `horizon` steps, which the path must then match.
        """
        if samples != 1:
            raise ValueError(f"this model makes one best guess: samples must be 1, not {samples}")
        return self._forecast_platoon(history, samples, leader, lengths, times)

    def _platoon_paths(self, batch: PlatoonBatch, steps: int, samples: int) -> Tensor:
        return self._roll_out(batch, self.guard, steps)[None]

    def typical_weights(self) -> ops.DriverWeights:
        """Of a driver who cruises steadily at the training data's mean state."""
        if not self.config.encoder:
            return self._weights(None)
        standing = self.centre.new_zeros(1, 2, self.timing.observed, 1)
        batch = PlatoonBatch(standing, standing[:, 0, :, 0])
        return self._weights(self.encoder(batch, self.centre.new_zeros(1, 1, 3)).traits[0])

    def _roll_out(
        self,
        batch: PlatoonBatch,
        guard: ops.Guard | None,
        steps: int | None = None,
        dropout: bool = False,
    ) -> Tensor:
        """[followers, 1 + steps]: positions from the start on."""
        state, traits = self._start(batch, dropout)
        leader = batch.leader_path(self.timing)
        if guard:
            # A leader's steps backwards are noise, which no guard could answer without reversing.
            hindmost = leader[..., 0].flip(0).cummin(0).values.flip(0)
            leader = torch.stack([hindmost, leader[..., 1]], -1)
            position = state[:, 0].view(len(batch.history), batch.followers)
            position = _apart(hindmost[0], position, CAR_LENGTH + guard.margin)
            state = torch.cat([position.reshape(-1, 1), state[:, 1:]], 1)
        path = ops.driver_rollout(
            state,
            leader,
            self._weights(traits),
            [self.dt * step for step in range(1 + (steps or batch.leader.shape[1]))],
            leader_step=self.dt,
            sizes=batch.sizes,
            length=CAR_LENGTH,
            solver=self.solver,
            fading=self.fading,
            guard=guard,
        )
        return path[..., 0].T

    def _start(self, batch: PlatoonBatch, dropout: bool) -> tuple[Tensor, Tensor | None]:
        """The field's initial state, and the drivers' traits."""
        motion = batch.initial_state(self.timing)
        following = batch.following(self.timing).unbind(-1)
        memories = settled_memories(*following).flatten(0, 1)
        if not self.config.encoder:
            return torch.cat([motion, memories], 1), None
        centre, spread = self._scales()
        code = self.encoder(batch, (felt(*following) - centre[:3]) / spread[:3], dropout)
        speed = (motion[:, 1] + code.correction[:, 1]).relu()
        # The first step must not end behind the last observation.
        position = motion[:, 0] + code.correction[:, 0].clamp(min=-self.dt * speed)
        memories = memories - code.changes * spread[3:]
        return torch.cat([position[:, None], speed[:, None], memories], 1), code.traits

    def _scales(self) -> tuple[Tensor, Tensor]:
        """The centre and the spread of the network's nine inputs."""
        centre = nn.functional.pad(felt(*self.centre), (0, MEMORIES))
        spread = self.spread / nn.functional.pad(
            self.centre[:2].relu() + SOFTENING, (0, 1), value=1
        )
        change = spread / spread.new_tensor(_CHANGE_GAIN)
        return centre, torch.cat([spread, change, change])

    def _weights(self, traits: Tensor | None) -> ops.DriverWeights:
        """The scaling folds into the first layer, so that the kernel takes plain SI units."""
        centre, spread = self._scales()
        weight = nn.functional.pad(self.input.weight, (0, len(spread) - self.input.in_features))
        weight = weight / spread
        bias = self.input.bias - weight @ centre
        if traits is not None:
            bias = bias + self.character(traits)
        return ops.DriverWeights(weight, bias, *self.hidden.parameters(), *self.output.parameters())


def _apart(leader: Tensor, followers: Tensor, spacing: float) -> Tensor:
    """[platoons, followers]: each moved back as far as it must to be `spacing` behind the next."""
    queue = spacing * torch.arange(1, followers.shape[1] + 1).to(followers)
    furthest = (followers + queue).clamp(max=leader[:, None])
    return furthest.cummin(1).values - queue
