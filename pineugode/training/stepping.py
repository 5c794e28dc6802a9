"""One training step: draw windows, take both losses, and move the network and its law."""

import torch
from torch import Tensor

from pineugode.data import Batch, Windows
from pineugode.models import Forecaster
from pineugode.physics import Law
from pineugode.physics.fitting import forecast_loss
from pineugode.training.optimisers import clip, law_optimiser, network_optimisers, take_step
from pineugode.training.sampling import augmented, collocation_near, moved, to_draw_from
from pineugode.training.settings import Settings

# As shares of the run. Until the first, the law only listens: it knows no more than the network.
PHYSICS_STARTS, PHYSICS_IS_FULL = 0.2, 0.5


class Stepper:
    """Readies `model` for training. Steps count from 1, and draw from torch's global generator."""

    def __init__(
        self, model: Forecaster, training: Windows, settings: Settings, is_trained: bool = False
    ) -> None:
        self.model, self.settings = model.to(settings.device).train(), settings
        self.pool = to_draw_from(training)
        if not is_trained:  # Its weights would not suit other scales.
            model.adapt(moved(self._draw(1024)[0], settings.device))
        self.network = [p for name, p in model.named_parameters() if not name.startswith("law.")]
        self._optimisers = [law_optimiser(model.law), *network_optimisers(model, settings)]

    def take(self, step: int) -> Tensor | None:
        """Both losses' values, or None if the gradient was not finite and nothing has moved."""
        law = list(self.model.law.parameters())
        for parameter in (*self.network, *law):
            parameter.grad = None
        loss, parts = self.loss(step)
        loss.backward()
        if not clip([self.network, law]):
            return None
        take_step(self._optimisers, step - 1, self.settings.steps)
        return parts

    def replace_law(self, law: Law) -> None:
        self.model.law, self._optimisers[0] = law, law_optimiser(law)

    def loss(self, step: int) -> tuple[Tensor, Tensor]:
        """What to differentiate, and the values of the observation loss and the physics loss."""
        model, settings, device = self.model, self.settings, self.settings.device
        batch, truth = self._draw(settings.batch)
        given, wanted = augmented(batch, truth, self.pool) if settings.augment else (batch, truth)
        done = step / settings.steps
        observation = model.loss(moved(given, device), wanted.to(device), done, settings.direction)
        loss = settings.alpha * observation
        if not model.config.physics or (settings.steps - step) % settings.physics_every:
            return loss, torch.stack([observation, torch.nan * observation]).detach()
        if settings.gamma:
            by_law = model.law(moved(batch, device))
            loss = loss + settings.gamma * forecast_loss(by_law, truth.to(device))

        unlabelled = collocation_near(self._draw(settings.collocation)[0], model.timing)
        unlabelled = moved(unlabelled, device)
        ramp = min(max((done - PHYSICS_STARTS) / (PHYSICS_IS_FULL - PHYSICS_STARTS), 0), 1)
        beta = ramp * settings.beta * settings.physics_every
        with torch.set_grad_enabled(beta > 0):
            by_network = model(unlabelled)
        # Only the network's side is weighted, so the law still learns while beta is small or zero.
        by_network = by_network.detach() + beta * (by_network - by_network.detach())
        physics = forecast_loss(by_network, model.law(unlabelled))
        return loss + physics, torch.stack([observation, physics]).detach()

    def _draw(self, count: int) -> tuple[Batch, Tensor]:
        """On the host, where the many small steps that change a batch cost least."""
        return self.pool.batch(torch.randint(len(self.pool), (count,)).numpy())
