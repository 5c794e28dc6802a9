"""AgentFormer (Yuan et al., 2021): a CVAE whose attention spans agents and time at once.

Tokens are [agents, samples, steps, width].
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from pineugode.data import Timing
from pineugode.models import shares
from pineugode.models.stepwise import FEATURES, StepConfig, StepModel, Truth, View
from pineugode.models.stepwise.parts import Latent, head, mlp, time_codes

_LEAST_DIVERGENCE = 2.0


@dataclass(frozen=True)
class AgentFormerConfig(StepConfig):
    neighbours: int = 3
    width: int = 32
    layers: int = 1
    heads: int = 2
    latent: int = 8
    variety: int = 4  # samples of the prior, of which the closest learns


class Memory(NamedTuple):
    """[agents, samples, heads, steps x (1 + neighbours), ...]: the agent's own comes first."""

    keys: Tensor
    values: Tensor

    def then(self, later: "Memory") -> "Memory":
        return Memory(*(torch.cat(pair, 3) for pair in zip(self, later, strict=True)))


class AgentAwareAttention(nn.Module):
    """One pair of queries and keys serves an agent's own tokens, and another those of others."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.queries, self.sources = nn.Linear(width, 2 * width), nn.Linear(width, 3 * width)
        self.pose = nn.Linear(4, 2 * width)
        self.mix, self.norm = nn.Linear(width, width), nn.LayerNorm(width)

    def memory(self, view: View, tokens: Tensor) -> Memory:
        # [agents, samples, heads, steps, 3, size]: the two keys and the value
        sources = self.sources(tokens).unflatten(3, (self.heads, 3, -1)).transpose(2, 3)
        pose = self.pose(view.poses).unflatten(2, (1, self.heads, 1, 2, -1))
        others = (view.of_neighbours(sources[..., 1:, :]) + pose).movedim(1, 4)
        own, pad, size = sources[:, :, :, :, None], nn.functional.pad, sources.shape[-1]
        # Each key meets only its half of a query.
        keys = torch.cat([pad(own[..., 0, :], (0, size)), pad(others[..., 0, :], (size, 0))], 4)
        values = torch.cat([own[..., 2, :], others[..., 1, :]], 4)
        return Memory(keys.flatten(3, 4), values.flatten(3, 4))

    def forward(self, view: View, tokens: Tensor, memory: Memory) -> Tensor:
        """Samples that share a memory are taken as its steps, so that it is not copied."""
        shape = len(view), memory.keys.shape[1], -1, self.heads, memory.keys.shape[-1]
        queries = self.queries(tokens).reshape(shape).transpose(2, 3)
        logits = (queries * memory.values.shape[-1] ** -0.5) @ memory.keys.mT
        absent = nn.functional.pad(~view.is_near, (1, 0))
        absent = absent.repeat(1, logits.shape[-1] // absent.shape[1])[:, None, None, None]
        heard = logits.masked_fill(absent, -torch.inf).softmax(-1) @ memory.values
        return self.norm(tokens + self.mix(heard.transpose(2, 3).reshape(tokens.shape)))


class Layer(nn.Module):
    def __init__(self, config: AgentFormerConfig, reads_past: bool) -> None:
        super().__init__()
        width = config.width
        self.own = AgentAwareAttention(width, config.heads)
        if reads_past:
            self.past = AgentAwareAttention(width, config.heads)
        self.feed, self.norm = mlp(width, 2 * width, width), nn.LayerNorm(width)

    def forward(self, view: View, tokens: Tensor, own: Memory, past: Memory | None) -> Tensor:
        tokens = self.own(view, tokens, own)
        if past:
            tokens = self.past(view, tokens, past)
        return self.norm(tokens + self.feed(tokens))


class AgentFormer(StepModel):
    KIND, CONFIG = "agentformer", AgentFormerConfig
    SELECTS_BY_BEST = True
    PAPER: ClassVar = {
        **{"width": 256, "layers": 2, "heads": 8, "latent": 32, "variety": 20, "neighbours": 16},
        "learning_rate": 1e-4,
    }

    def __init__(self, timing: Timing, config: AgentFormerConfig) -> None:
        super().__init__(timing, config)
        width = config.width
        self.embed, self.intent = nn.Linear(FEATURES, width), nn.Linear(config.latent, width)
        self.past_encoder, self.future_encoder, self.decoder = (
            nn.ModuleList(Layer(config, reads_past) for _ in range(config.layers))
            for reads_past in (False, True, True)
        )
        self.prior, self.posterior = (mlp(width, width, 2 * config.latent) for _ in range(2))
        self.head = head(width, 2)

    def encode(self, view: View) -> Tensor:
        return self._encoded(view, self.past_encoder, view.past, None)

    def decode(self, view: View, code: Tensor, samples: int | None) -> Tensor:
        return self._generate(view, code, self._prior(code).draws(samples))

    def objective(self, view: View, truth: Truth) -> tuple[Tensor, Tensor]:
        code = self.encode(view)
        known = view.features(truth.changes) * (truth.weight[..., None] > 0)
        future = self._encoded(view, self.future_encoder, known, code)
        prior, posterior = self._prior(code), Latent.of(self.posterior(future.mean((1, 2))))
        latents = torch.cat([posterior.draw(1), prior.draw(self.config.variety)])
        changes = self._generate(view, code, latents)
        errors = view.horizon * truth.squared_distances(changes)
        closest = errors[1 + truth.closest(errors[1:]), torch.arange(len(view))]
        divergence = truth.mean(posterior.divergence(prior)[:, None])
        is_free = shares.whole_mean(divergence) < _LEAST_DIVERGENCE
        divergence = torch.where(is_free, _LEAST_DIVERGENCE, divergence)
        return truth.mean(errors[0] + closest) + divergence, changes[0]

    def _prior(self, code: Tensor) -> Latent:
        return Latent.of(self.prior(code.mean((1, 2))))

    def _encoded(
        self, view: View, layers: nn.ModuleList, features: Tensor, past: Tensor | None
    ) -> Tensor:
        tokens = self.embed(features)[:, None]
        tokens = tokens + time_codes(tokens.shape[2], tokens)
        for layer in _each(layers):
            memory = None if past is None else layer.past.memory(view, past)
            tokens = layer(view, tokens, layer.own.memory(view, tokens), memory)
        return tokens

    def _generate(self, view: View, code: Tensor, latents: Tensor) -> Tensor:
        """Each step is fed the last one's output, and attends to all that came before."""
        layers, intent = _each(self.decoder), self.intent(latents).transpose(0, 1)[:, :, None]
        pasts, times = [x.past.memory(view, code) for x in layers], time_codes(view.horizon, code)
        features = view.past[None, :, -1:]
        changes: list[Tensor] = []
        earlier: dict[Layer, Memory] = {}
        for time in times:
            tokens = self.embed(features).transpose(0, 1) + time + intent
            for layer, past in zip(layers, pasts, strict=True):
                newest = layer.own.memory(view, tokens)
                earlier[layer] = earlier[layer].then(newest) if changes else newest
                tokens = layer(view, tokens, earlier[layer], past)
            changes.append(self.head(tokens).transpose(0, 1))
            features = view.features(changes[-1])
        return torch.cat(changes, 2)


def _each(layers: nn.ModuleList) -> list[Layer]:
    return [layer for layer in layers if isinstance(layer, Layer)]
