"""One training step: draw windows, take both losses, and move the network and its law."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from pineugode.data import Batch, Windows
from pineugode.data.history import is_seen
from pineugode.models import Forecaster, shares
from pineugode.physics import Law
from pineugode.physics.fitting import forecast_loss
from pineugode.training.balancing import part_of, share_of
from pineugode.training.checkpoints import State
from pineugode.training.law_states import law_from, state_of
from pineugode.training.optimisers import clip, law_optimiser, network_optimisers, take_step
from pineugode.training.ranks import ALONE, Ranks
from pineugode.training.sampling import augmented, collocation_near, moved, to_draw_from
from pineugode.training.settings import Settings

# As shares of the run. Until the first, the law only listens: it knows no more than the network.
PHYSICS_STARTS, PHYSICS_IS_FULL = 0.2, 0.5

Loss = Callable[[int], tuple[Tensor, Tensor]]


class Stepper:
    """Readies `model` for training. Steps count from 1, and draw from torch's global generator.

    All of the `ranks` draw the same batch, and each takes a share of its scenes.
    """

    def __init__(
        self,
        model: Forecaster,
        training: Windows,
        settings: Settings,
        is_trained: bool = False,
        ranks: Ranks = ALONE,
    ) -> None:
        self.model, self.settings, self._ranks = model.to(settings.device).train(), settings, ranks
        self.pool = to_draw_from(training)
        if not is_trained:  # Its weights would not suit other scales.
            model.adapt(moved(self._draw(1024)[0], settings.device))
        self.network = [p for name, p in model.named_parameters() if not name.startswith("law.")]
        self._optimisers = [law_optimiser(model.law), *network_optimisers(model, settings)]
        self._parallel: Loss | None = None

    def take(self, step: int) -> Tensor | None:
        """Both losses' values, or None if they or the gradient were not finite: nothing moved."""
        law = list(self.model.law.parameters())
        for parameter in (*self.network, *law):
            parameter.grad = None
        if self.settings.device.startswith("cuda"):  # So its generator has no state to save.
            with torch.cuda.device(self.settings.device):
                torch.cuda.manual_seed(self._own_seed(step))
        loss, parts = self._shared_loss()(step)
        loss.backward()
        values = self._ranks.mean(torch.cat([loss.detach()[None], parts]))
        if not (clip([self.network, law]) and values[0].isfinite()):
            return None
        take_step(self._optimisers, step - 1, self.settings.steps)
        return values[1:]

    def replace_law(self, law: Law) -> None:
        self.model.law, self._optimisers[0], self._parallel = law, law_optimiser(law), None

    def state(self) -> State:
        return {
            "law": state_of(self.model.law),
            "weights": self.model.state_dict(),
            "optimisers": [list(x.state_dict()["state"].items()) for x in self._optimisers],
            "generator": torch.get_rng_state(),
        }

    def restore(self, state: State) -> None:
        self.replace_law(law_from(state["law"], self.model))
        self.model.load_state_dict(state["weights"])
        for optimiser, own in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(own)})
        torch.set_rng_state(state["generator"])

    def loss(self, step: int) -> tuple[Tensor, Tensor]:
        """What to differentiate, and the values of the observation loss and the physics loss.

        Their means over the ranks are those of the whole batch.
        """
        model, settings, device = self.model, self.settings, self.settings.device
        batch, truth = self._draw(settings.batch)
        given, wanted = augmented(batch, truth, self.pool) if settings.augment else (batch, truth)
        done = step / settings.steps
        with self._share(given, step, 1) as (own, rows, weight):
            observation = weight * model.loss(
                own, wanted[rows].to(device), done, settings.direction
            )
        loss = settings.alpha * observation
        if not model.config.physics or (settings.steps - step) % settings.physics_every:
            return loss, torch.stack([observation, torch.nan * observation]).detach()
        if settings.gamma:
            with self._share(batch, step, 2) as (own, rows, weight):
                by_law = _forecast_loss(model.law(own), truth[rows].to(device))
            loss = loss + settings.gamma * (weight * by_law)

        unlabelled = collocation_near(self._draw(settings.collocation)[0], model.timing)
        ramp = min(max((done - PHYSICS_STARTS) / (PHYSICS_IS_FULL - PHYSICS_STARTS), 0), 1)
        beta = ramp * settings.beta * settings.physics_every
        with self._share(unlabelled, step, 3) as (own, _, weight):
            with torch.set_grad_enabled(beta > 0):
                by_network = model(own)
            # Only the network's side is weighted, so the law still learns while beta is small.
            by_network = by_network.detach() + beta * (by_network - by_network.detach())
            physics = weight * _forecast_loss(by_network, model.law(own))
        return loss + physics, torch.stack([observation, physics]).detach()

    def _draw(self, count: int) -> tuple[Batch, Tensor]:
        """On the host, where the many small steps that change a batch cost least."""
        return self.pool.batch(torch.randint(len(self.pool), (count,)).numpy())

    @contextmanager
    def _share(self, batch: Batch, *key: int) -> Iterator[tuple[Batch, Tensor | slice, float]]:
        """This process's scenes on the device, their rows of the truth, and their loss's weight."""
        if self._ranks.size == 1:
            yield moved(batch, self.settings.device), slice(None), 1.0
            return
        share = share_of(batch, *self._ranks)
        own, rows = part_of(batch, share)
        with shares.taking(share, self._own_seed(*key)):
            yield moved(own, self.settings.device), rows, share.fraction * self._ranks.size

    def _own_seed(self, *key: int) -> int:
        return hash((self.settings.seed, self._ranks.own, *key))

    def _shared_loss(self) -> Loss:
        """With several processes, its gradients are their mean."""
        if self._ranks.size == 1:
            return self.loss
        # Most steps leave the law unused. Looking for that also fixes the order of the sums.
        self._parallel = self._parallel or DistributedDataParallel(
            _LossOf(self.model, self.loss), find_unused_parameters=True
        )
        return self._parallel


class _LossOf(nn.Module):
    """DistributedDataParallel only follows what a module's `forward` does."""

    def __init__(self, model: Forecaster, loss: Loss) -> None:
        super().__init__()
        self.model, self.forward = model, loss
        # Otherwise it warns, if the first step has a physics loss, that nothing is ever unused.
        self.unused = nn.Parameter(model.law.unbounded.new_zeros(1))


def _forecast_loss(forecast: Tensor, truth: Tensor) -> Tensor:
    """A share counts by its seen steps."""
    seen = is_seen(truth).sum()
    return forecast_loss(forecast, truth) * (seen / shares.normaliser(seen))
