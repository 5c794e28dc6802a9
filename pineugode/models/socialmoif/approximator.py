"""The trajectory distribution approximator (Eq. 9 to 13): a CVAE with a latent for each step."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from pineugode.models.socialmoif.config import SocialMoifConfig
from pineugode.models.stepwise import Truth
from pineugode.models.stepwise.parts import Latent, head, mlp


class Approximator(nn.Module):
    def __init__(self, config: SocialMoifConfig) -> None:
        super().__init__()
        self.config, state = config, config.state
        latent = config.latent * config.approximator
        if config.approximator:
            self.prior = mlp(state, state, state, 2 * latent, activation=nn.ReLU6)
        if config.approximator and config.posterior:
            self.future = nn.GRU(5, state // 2, batch_first=True)
            self.posterior = mlp(state + state // 2, state, state, 2 * latent, activation=nn.ReLU6)
        self.decoder = nn.Sequential(
            mlp(latent + state, state, state, activation=nn.ReLU6), nn.ReLU6()
        )
        self.head = head(state, 2)
        self.cell = nn.GRUCell(latent + 4, state)

    def forward(self, intention: Tensor, steps: int, is_random: bool) -> Tensor:
        """Changes [paths, steps, 2] under the prior, or under its mean."""

        def latent(state: Tensor, step: int) -> Tensor:
            if not self.config.approximator:
                return state[:, :0]
            prior = Latent.of(self.prior(state))
            return prior.draw() if is_random else prior.mean

        return self._roll_out(intention, steps, latent)[0]

    def reconstruct(self, intention: Tensor, truth: Truth) -> tuple[Tensor, Tensor]:
        """Changes under the posterior, and its divergence from the prior as [agents, steps]."""
        steps, known = truth.changes.shape[1], (truth.weight[..., None] > 0).to(intention)
        if not (self.config.approximator and self.config.posterior):
            return self(intention, steps, True), torch.zeros_like(truth.weight)
        future = torch.cat([truth.changes, truth.changes.cumsum(1) / steps, known], 2) * known
        # Read backwards, so that each step knows all that follow it.
        bounds, outputs = self.future(future.flip(1))[0].flip(1).unbind(1), []

        def latent(state: Tensor, step: int) -> Tensor:
            outputs.append(self.posterior(torch.cat([state, bounds[step]], 1)))
            return Latent.of(outputs[-1]).draw()

        changes, states = self._roll_out(intention, steps, latent)
        prior = Latent.of(self.prior(torch.stack(states, 1)))
        return changes, Latent.of(torch.stack(outputs, 1)).divergence(prior)

    def _roll_out(
        self, state: Tensor, steps: int, latent: Callable[[Tensor, int], Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """The changes, and the state before each step."""
        point, changes, states = state.new_zeros(len(state), 2), [], []
        for step in range(steps):
            states.append(state)
            drawn = latent(state, step)
            changes.append(self.head(self.decoder(torch.cat([drawn, state], 1))))
            if step < steps - 1:
                point = point.add(changes[-1], alpha=1 / steps)
                state = self.cell(torch.cat([drawn, changes[-1], point], 1), state)
        return torch.stack(changes, 1), states
