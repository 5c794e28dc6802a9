"""The trajectory distribution approximator (Eq. 9 to 13): a CVAE with a latent for each step."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from pineugode.models.socialmoif.config import SocialMoifConfig
from pineugode.models.stepwise import Truth
from pineugode.models.stepwise.parts import Latent, head, mlp

# From the state, the step, and a function that says how far an agent would coast past a point.
Chooser = Callable[[Tensor, int, Callable[[Tensor], Tensor]], Tensor]


class Approximator(nn.Module):
    """The decoder gives pushes, in a unit that it chooses for each agent."""

    def __init__(self, config: SocialMoifConfig) -> None:
        super().__init__()
        self.config, state = config, config.state
        latent = config.latent * config.approximator
        if config.approximator:
            self.prior = mlp(state, state, state, 2 * latent, activation=nn.ReLU6)
        if config.approximator and config.posterior:
            self.future = nn.GRU(5, state // 2, batch_first=True)
            self.posterior = mlp(
                state + state // 2 + 2, state, state, 2 * latent, activation=nn.ReLU6
            )
        self.decoder = nn.Sequential(
            mlp(latent + state, state, state, activation=nn.ReLU6), nn.ReLU6()
        )
        self.head = head(state, 2)
        self.gain_head = head(state, 1)
        self.cell = nn.GRUCell(latent + 4, state)

    def forward(self, intention: Tensor, steps: int, is_random: bool) -> Tensor:
        """Changes [paths, steps, 2] under the prior, or under its mean."""

        def from_prior(state: Tensor, *_: object) -> Tensor:
            if not self.config.approximator:
                return state[:, :0]
            prior = Latent.of(self.prior(state))
            return prior.draw() if is_random else prior.mean

        return self._roll_out(intention, steps, from_prior)[0]

    def reconstruct(self, intention: Tensor, truth: Truth) -> tuple[Tensor, Tensor]:
        """Changes under the posterior, and its divergence from the prior as [agents, steps]."""
        steps, known = truth.changes.shape[1], (truth.weight[..., None] > 0).to(intention)
        if not (self.config.approximator and self.config.posterior):
            return self(intention, steps, True), torch.zeros_like(truth.weight)
        points = truth.changes.cumsum(1)
        future = torch.cat([truth.changes, points / steps, known], 2) * known
        # Read backwards, so that each step knows all that follow it.
        bounds, outputs = self.future(future.flip(1))[0].flip(1).unbind(1), []

        def from_posterior(state: Tensor, step: int, miss: Callable[[Tensor], Tensor]) -> Tensor:
            outputs.append(
                self.posterior(torch.cat([state, bounds[step], miss(points[:, step])], 1))
            )
            return Latent.of(outputs[-1]).draw()

        changes, states = self._roll_out(intention, steps, from_posterior)
        prior = Latent.of(self.prior(torch.stack(states, 1)))
        return changes, Latent.of(torch.stack(outputs, 1)).divergence(prior)

    def _roll_out(self, state: Tensor, steps: int, choose: Chooser) -> tuple[Tensor, list[Tensor]]:
        """The changes, and the state before each step."""
        gain = self.gain_head(state).mul(3).clamp(-6, 3).exp() / 2
        point = change = state.new_zeros(len(state), 2)
        changes, states = [], []

        def miss(goal: Tensor) -> Tensor:
            return ((goal - point - change) / gain).asinh()

        for step in range(steps):
            states.append(state)
            latent = choose(state, step, miss)
            push = self.head(self.decoder(torch.cat([latent, state], 1)))
            change = change + gain * push
            point = point + change
            changes.append(change)
            if step < steps - 1:
                state = self.cell(torch.cat([latent, push, change], 1), state)
        return torch.stack(changes, 1), states
