"""Transformer TF (Giuliari et al., 2020): an encoder and a decoder over each agent alone."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from pineugode.data import Timing
from pineugode.models.stepwise import FEATURES, StepConfig, StepModel, Truth, View
from pineugode.models.stepwise.parts import head, time_codes


@dataclass(frozen=True)
class TransformerConfig(StepConfig):
    neighbours: int = 1  # None is read, but the scales are measured with one.
    width: int = 32
    layers: int = 1
    heads: int = 2
    dropout: float = 0.0


class Transformer(StepModel):
    KIND, CONFIG = "transformer", TransformerConfig
    PAPER: ClassVar = {"width": 512, "layers": 6, "heads": 8, "dropout": 0.1, "learning_rate": 1e-4}

    def __init__(self, timing: Timing, config: TransformerConfig) -> None:
        super().__init__(timing, config)
        width, layers = config.width, config.layers
        self.source, self.target = nn.Linear(FEATURES, width), nn.Linear(FEATURES, width)
        self.transformer = nn.Transformer(
            width, config.heads, layers, layers, 2 * width, config.dropout, batch_first=True
        )
        self.head = head(width, 2)

    @property
    def is_random(self) -> bool:
        return False

    def encode(self, view: View) -> Tensor:
        tokens = self.source(view.past)
        return self.transformer.encoder(tokens + time_codes(tokens.shape[1], tokens))

    def decode(self, view: View, code: Tensor, samples: int | None) -> Tensor:
        changes = code.new_zeros(len(view), 0, 2)
        for _ in range(view.horizon):
            changes = torch.cat([changes, self._next(view, code, changes)[:, -1:]], 1)
        return changes[None]

    def objective(self, view: View, truth: Truth) -> tuple[Tensor, Tensor]:
        # Fed the true steps of interpolated tracks, it would only learn to repeat the last one.
        code = self.encode(view)
        with torch.no_grad():
            own = self.decode(view, code, None)[0]
        changes = self._next(view, code, own[:, :-1])
        return truth.mean(truth.distances(changes)), changes

    def _next(self, view: View, code: Tensor, changes: Tensor) -> Tensor:
        """The step after the start token, which is all zeros, and after each of `changes`."""
        tokens = self.target(nn.functional.pad(view.features(changes), (0, 0, 1, 0)))
        steps = tokens.shape[1]
        mask = nn.Transformer.generate_square_subsequent_mask(steps, tokens.device, tokens.dtype)
        tokens = tokens + time_codes(steps, tokens)
        return self.head(self.transformer.decoder(tokens, code, mask, tgt_is_causal=True))
