"""Social-GAN (Gupta et al., 2018): LSTMs around a max over neighbours, noise, and a critic."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import softplus

from pineugode.data import Timing
from pineugode.models import shares
from pineugode.models.stepwise import FEATURES, StepConfig, StepModel, Truth, View
from pineugode.models.stepwise.parts import head, mlp


@dataclass(frozen=True)
class SocialGanConfig(StepConfig):
    width: int = 32
    embedding: int = 16
    pool_width: int = 64
    critic_width: int = 32
    noise: int = 8
    variety: int = 20  # samples of a crowd, of which the closest learns
    adversarial: float = 0.002  # the weight of the critic's verdict


class _Reader(nn.Module):
    def __init__(self, embedding: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(FEATURES, embedding)
        self.lstm = nn.LSTM(embedding, width, batch_first=True)

    def forward(self, features: Tensor) -> Tensor:
        return self.lstm(self.embed(features))[0][:, -1]


class SocialGan(StepModel):
    KIND, CONFIG, DRIVES = "social-gan", SocialGanConfig, True
    SELECTS_BY_BEST = True
    PAPER: ClassVar = {"pool_width": 512, "critic_width": 64, "learning_rate": 1e-3}

    def __init__(self, timing: Timing, config: SocialGanConfig) -> None:
        super().__init__(timing, config)
        width, critic = config.width, config.critic_width
        self.reader = _Reader(config.embedding, width)
        self.pool = mlp(4 + width, config.pool_width, width)
        self.context = mlp(2 * width, config.pool_width, width)
        self.noise = nn.Linear(config.noise, width, bias=False)
        self.embed = nn.Linear(FEATURES, config.embedding)
        self.cell = nn.LSTMCell(config.embedding, width)
        self.head = head(width, 2)
        self.critic = nn.Sequential(_Reader(config.embedding, critic), mlp(critic, critic, 1))

    def encode(self, view: View) -> Tensor:
        return self._pooled(view, self.reader(view.past), view.track[:, -2:])

    def decode(self, view: View, code: Tensor, samples: int | None) -> Tensor:
        noise = self._noise(code, samples) if samples else code.new_zeros(1, 1, self.config.noise)
        return self._generate(view, code, noise)

    def objective(self, view: View, truth: Truth) -> tuple[Tensor, Tensor]:
        """Generator and critic take their steps at once, each on its own loss."""
        code = self.encode(view)
        noise = self._noise(code, 1 if view.on_road else self.config.variety)
        if len(noise) > 1:
            with torch.no_grad():
                best = truth.closest(truth.distances(self._generate(view, code, noise)))
            noise = torch.stack([noise[best, torch.arange(len(view))], noise[0]])
        changes = self._generate(view, code, noise)

        known = truth.weight[..., None] > 0
        real, fake = (
            torch.cat([view.past, view.features(future) * known], 1)
            for future in (truth.changes, changes[-1])
        )
        frozen = {name: weight.detach() for name, weight in self.critic.named_parameters()}
        fooling = softplus(-functional_call(self.critic, frozen, (fake,)))
        of_real, of_fake = self.critic(torch.cat([real, fake.detach()])).chunk(2)
        game = truth.mean(fooling + softplus(-of_real) + softplus(of_fake))
        return truth.mean(truth.distances(changes[0])) + self.config.adversarial * game, changes[0]

    def _noise(self, code: Tensor, samples: int) -> Tensor:
        shape = samples, len(code), self.config.noise
        return shares.noise(torch.randn, *shape, device=code.device, axis=1).to(code)

    def _pooled(self, view: View, hidden: Tensor, ends: Tensor) -> Tensor:
        pairs = self.pool(torch.cat([view.encounters(ends), view.of_neighbours(hidden, -2)], -1))
        strongest = (pairs.relu() * view.is_near[..., None]).amax(-2)
        return self.context(torch.cat([hidden, strongest], -1)).tanh()

    def _generate(self, view: View, code: Tensor, noise: Tensor) -> Tensor:
        hidden = code + self.noise(noise)
        memory, shape = torch.zeros_like(hidden).flatten(0, 1), hidden.shape[:2]
        features, ends = view.past[:, -1:].expand(*shape, -1, -1), view.track[:, -2:]
        changes = []
        for step in range(view.horizon):
            given = self.embed(features).flatten(0, 2)
            hidden, memory = self.cell(given, (hidden.flatten(0, 1), memory))
            hidden = hidden.unflatten(0, shape)
            changes.append(view.with_leaders(self.head(hidden)[:, :, None], step))
            features = view.features(changes[-1])
            if view.on_road:  # Pooling only once would hide what the leader does.
                ends = view.onwards(ends, changes[-1])
                hidden = self._pooled(view, hidden, ends)
        return torch.cat(changes, 2)
