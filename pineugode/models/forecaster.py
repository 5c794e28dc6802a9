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
from pineugode.ops._solver import Times, checked_times, steps_before
from pineugode.physics import Law
from pineugode.physics.fitting import forecast_loss

Positions = Tensor | ArrayLike


class Forecaster(nn.Module):
    """A network from a batch to [targets, horizon, dimensions], and the law that trains with it."""

    KIND: ClassVar[str]
    CONFIG: ClassVar[type]
    # Whether a crowd's checkpoint is chosen by its best sample, and not by its single guess.
    SELECTS_BY_BEST: ClassVar[bool] = False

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

    @property
    def on_road(self) -> bool:
        """Whether it forecasts platoons, and not crowds."""
        return False

    @property
    def has_law(self) -> bool:
        """Whether `law` was learnt, and says something about the network."""
        return True

    @property
    def clusters(self) -> bool:
        """Whether its samples are cluster centres, so that only joint ones show its density."""
        return False

    def unguarded(self, batch: Any) -> Tensor:
        """The network's own forecast, from which a law is read."""
        return self(batch)

    def adapt(self, batch: Any) -> None:
        """Take any fixed input scales from a training batch."""

    def loss(self, batch: Any, truth: Tensor, done: float = 1.0, direction: float = 0) -> Tensor:
        """The observation loss, when the share `done` of training has passed.

        `direction` is the weight of SocialMOIF's direction term, for a crowd.
        """
        return forecast_loss(self(batch), truth)

    def predict(self, batch: Any, samples: int = 1, joint: bool = False) -> Forecast:
        """A whole batch's forecast, whose positions are [samples, targets, horizon, dimensions]."""
        return Forecast(self(batch)[None])

    def _float64(self, positions: Positions) -> Tensor:
        """A user's array in float64, so that a far origin can be subtracted without loss."""
        if not isinstance(positions, Tensor):
            if type(positions) is not np.ndarray:  # It may be masked, or a list of such.
                positions = np.ma.array(positions, dtype=np.float64).filled(np.nan)
            positions = torch.from_numpy(np.array(positions, np.float64, order="C"))
        return positions.to(self.law.unbounded.device, torch.float64)

    def _exact(self, name: str, positions: Positions, *shape: str | int) -> Tensor:
        positions = self._float64(positions)
        expect_dimensions(name, positions, *shape)
        if positions.isinf().any():
            raise ValueError(f"{name} holds an infinity; mark unseen steps with NaN")
        return positions

    def _observed_part(self, history: Tensor) -> Tensor:
        """The last `observed` of [agents, steps, dimensions]; missing ones count as unseen."""
        missing = self.timing.observed - history.shape[1]
        if not missing:
            return history
        return nn.functional.pad(history, (0, 0, missing, 0), value=torch.nan)

    def _times(self, times: Times | None) -> list[float]:
        """The times asked for, in s after the last observation; by default the model's own."""
        return self.timing.forecast_times if times is None else checked_times(times)

    def _steps_until(self, times: list[float]) -> int:
        """How many steps of `dt` reach the last of the times."""
        return max(1, steps_before(times[-1:], self.dt)[0])

    def _at_times(self, path: Tensor, times: list[float], dim: int) -> Tensor:
        """Along `dim`, `path` has the start and each step. Euler's steps are straight lines."""
        steps = torch.tensor(times, dtype=torch.float64, device=path.device) / self.dt
        before = steps.floor().clamp(max=path.shape[dim] - 2).long()
        path = path.movedim(dim, -1)
        share = (steps - before).to(path.dtype)
        return torch.lerp(path[..., before], path[..., before + 1], share).movedim(-1, dim)

    def _answer(self, predict: Callable[[], Forecast], history: Positions, *given: Any) -> Forecast:
        """Run `predict`, and return its arrays as the kind of array that `history` is."""
        if isinstance(history, Tensor):
            wants_grad = any(isinstance(x, Tensor) and x.requires_grad for x in (history, *given))
            with torch.set_grad_enabled(wants_grad and torch.is_grad_enabled()):
                forecast = predict()
            dtype = history.dtype if history.is_floating_point() else torch.float64
            return forecast.converted(lambda array: array.to(history.device, dtype))
        with torch.inference_mode():
            forecast = predict()
        dtype = torch.float32 if getattr(history, "dtype", None) == np.float32 else torch.float64
        return forecast.converted(lambda array: array.to(dtype).numpy(force=True))
