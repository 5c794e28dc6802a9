"""What all models share, and the way from users' arrays to a batch and back."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pineugode.data import Timing
from pineugode.models.forecast import Forecast
from pineugode.ops._checks import expect_dimensions
from pineugode.physics import Law
from pineugode.physics.fitting import forecast_loss

Positions = Tensor | ArrayLike


class Forecaster(nn.Module):
    """A network from a batch to [targets, horizon, dimensions], and the law that trains with it."""

    KIND: ClassVar[str]
    CONFIG: ClassVar[type]

    def __init__(self, timing: Timing, config: Any, law: Law) -> None:
        super().__init__()
        self.timing, self.config, self.law = timing, config, law

    @property
    def dt(self) -> float:
        """The time between two samples, in s."""
        return self.timing.dt

    @property
    def horizon(self) -> int:
        """How many samples a forecast has."""
        return self.timing.horizon

    def adapt(self, batch: Any) -> None:
        """Take any fixed input scales from a training batch."""

    def loss(self, batch: Any, truth: Tensor) -> Tensor:
        """The observation loss."""
        return forecast_loss(self(batch), truth)

    def predict(self, batch: Any, samples: int = 1, joint: bool = False) -> Forecast:
        """A whole batch's forecast, whose positions are [samples, targets, horizon, dimensions]."""
        return Forecast(self(batch)[None])

    def _exact(self, name: str, positions: Positions, *shape: str | int) -> Tensor:
        """A user's array in float64, so that a far origin can be subtracted without loss."""
        if not isinstance(positions, Tensor):
            array = np.ma.array(positions, dtype=np.float64).filled(np.nan)
            positions = torch.from_numpy(array.copy())
        positions = positions.to(self.law.unbounded.device, torch.float64)
        expect_dimensions(name, positions, *shape)
        if positions.isinf().any():
            raise ValueError(f"{name} holds an infinity; mark unseen steps with NaN")
        return positions

    def _observed_part(self, history: Tensor) -> Tensor:
        """The last `observed` of [agents, steps, dimensions]; missing ones count as unseen."""
        missing = self.timing.observed - history.shape[1]
        return nn.functional.pad(history, (0, 0, missing, 0), value=torch.nan)

    def _answer(
        self, predict: Callable[[], Tensor], samples: int, history: Positions, *others: Positions
    ) -> Forecast:
        """Run `predict`, and return its positions as the kind of array that `history` is."""
        if samples != 1:
            raise ValueError(f"this model makes one best guess: samples must be 1, not {samples}")
        wants_grad = any(isinstance(x, Tensor) and x.requires_grad for x in (history, *others))
        with torch.set_grad_enabled(wants_grad and torch.is_grad_enabled()):
            positions = predict()[None]
        if isinstance(history, Tensor):
            dtype = history.dtype if history.is_floating_point() else torch.float64
            return Forecast(positions.to(history.device, dtype))
        is_single = getattr(history, "dtype", None) == np.float32
        return Forecast((positions.float() if is_single else positions).numpy(force=True))
