"""A user's function of one scene, made to look like a model of batches."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pineugode.data import Batch, PlatoonBatch, Timing
from pineugode.data.history import is_seen
from pineugode.models import Forecast, Region


class SceneByScene:
    """Calls a function in the shape of `model.forecast` on each window, and checks its answers.

    Args:
        function: Takes a NumPy history, and those of `samples`, `joint` and `leader` that it names.
        timing: The windows' shape.
        samples: The most that a function without a `samples` argument may return.
    """

    def __init__(self, function: Callable[..., Any], timing: Timing, samples: int) -> None:
        self._function, self._horizon, self._most = function, timing.horizon, samples
        self.name: str = getattr(function, "__qualname__", type(function).__name__)
        # A torch module's own signature accepts anything.
        called = function.forward if isinstance(function, torch.nn.Module) else function
        self._signature = inspect.signature(called)
        self._last: tuple[Batch, dict[str, Any], Forecast] | None = None

    def __call__(self, batch: Batch) -> Tensor:
        """From a function that gives several samples unasked, the likeliest or else the first."""
        forecast = self.predict(batch)
        if forecast.probabilities is None:
            return forecast.positions[0]
        likeliest = forecast.probabilities.argmax(0)
        return forecast.positions[likeliest, torch.arange(len(likeliest))]

    def predict(self, batch: Batch, samples: int = 1, joint: bool = False) -> Forecast:
        options = self._accepted(samples=samples)
        if not isinstance(batch, PlatoonBatch):  # A platoon's sample is always of all its cars.
            options |= self._accepted(joint=joint)
        if self._last is None or self._last[0] is not batch or self._last[1] != options:
            scenes = [self._scene(*scene, options) for scene in _scenes(batch)]
            self._last = batch, options, self._joined(scenes)
        return self._last[2]

    def _accepted(self, **options: Any) -> dict[str, Any]:
        parameters = self._signature.parameters
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        return {name: x for name, x in options.items() if takes_any or name in parameters}

    def _scene(self, history: Tensor, leader: Tensor | None, options: dict[str, Any]) -> Forecast:
        on_road = leader is not None
        if leader is not None:
            options = options | self._accepted(leader=_copied(leader))
        given = _copied(history[..., 0] if on_road else history)
        try:
            self._signature.bind(given, **options)
        except TypeError as error:
            call = ", ".join(["history", *(f"{name}=..." for name in options)])
            raise ValueError(f"cannot call {self.name}({call}): {error}") from error
        with torch.enable_grad():  # It may optimise its forecast.
            answer = self._function(given, **options)
        targets = history[1:] if on_road else history
        return self._checked(answer, targets, options.get("samples", self._most))

    def _checked(self, answer: Any, targets: Tensor, most: int) -> Forecast:
        """Agents that were not seen throughout are never scored, and may be forecast as NaN."""
        (agents, _, dimensions), needed = targets.shape, is_seen(targets).all(1)
        point = (2,) if dimensions == 2 else ()
        positions = self._array("positions", getattr(answer, "positions", answer))
        shape = list(positions.shape)
        if positions.dim() == 2 + len(point):
            positions = positions[None]
        if not self._fits(positions.shape[1:], agents, point) or not len(positions):
            raise ValueError(
                f"{self.name} returned positions of shape {shape}, where "
                f"{[agents, self._horizon, *point]} is needed, with or without samples in front: "
                f"a path for each {'agent' if point else 'car but the leader'}"
            )
        if len(positions) > most:
            raise ValueError(f"{self.name} returned {len(positions)} samples, for samples={most}")
        positions = (positions if point else positions[..., None])[:, :, : self._horizon]
        self._expect_finite("positions", positions[:, needed])

        if (chances := getattr(answer, "probabilities", None)) is not None:
            chances = self._array("probabilities", chances)
            if chances.shape != positions.shape[:2] or not _are_chances(chances[:, needed]):
                raise ValueError(
                    f"{self.name} must return probabilities of shape {list(positions.shape[:2])}, "
                    "samples by agents, that are not negative and sum to 1 over the samples"
                )
        region = getattr(answer, "region", None)
        return Forecast(positions, chances, region and self._region(region, needed, dimensions))

    def _region(self, region: Region, needed: Tensor, dimensions: int) -> Region:
        parts = []
        for name, tail in (("centre", (dimensions,)), ("shape", (dimensions, dimensions))):
            part = self._array(f"region.{name}", getattr(region, name))
            if not self._fits(part.shape, len(needed), tail):
                raise ValueError(
                    f"{self.name} returned a region.{name} of shape {list(part.shape)}, "
                    f"where {[len(needed), self._horizon, *tail]} is needed"
                )
            parts.append(part[:, : self._horizon])
            self._expect_finite(f"region.{name}", parts[-1][needed])
        return Region(parts[0], parts[1], float(region.coverage))

    def _fits(self, shape: torch.Size, agents: int, tail: tuple[int, ...]) -> bool:
        return (
            len(shape) > 1
            and (shape[0], *shape[2:]) == (agents, *tail)
            and shape[1] >= self._horizon
        )

    def _array(self, name: str, values: Any) -> Tensor:
        array = values.detach().cpu().double() if isinstance(values, Tensor) else values
        try:
            return torch.from_numpy(np.asarray(array).astype(np.float64, "C", "same_kind"))
        except (TypeError, ValueError) as error:
            kind = type(values).__name__
            raise ValueError(f"{self.name} returned {name} that are no array: {kind}") from error

    def _expect_finite(self, name: str, values: Tensor) -> None:
        if not values.isfinite().all():
            raise ValueError(
                f"{self.name} returned NaN or an infinity in the {name} of an agent whose history "
                "is whole; its neighbours' histories hold NaN where they were unseen"
            )

    def _joined(self, scenes: list[Forecast]) -> Forecast:
        forms = {
            (len(s.positions), s.probabilities is None, s.region and s.region.coverage)
            for s in scenes
        }
        if len(forms) > 1:
            raise ValueError(
                f"{self.name} must give every scene the same number of samples, "
                "and probabilities or a region to all scenes or to none"
            )
        chances = [s.probabilities for s in scenes if s.probabilities is not None]
        regions, region = [s.region for s in scenes if s.region], None
        if regions:
            centres, shapes = [r.centre for r in regions], [r.shape for r in regions]
            region = Region(torch.cat(centres), torch.cat(shapes), regions[0].coverage)
        positions = torch.cat([s.positions for s in scenes], 1)
        return Forecast(positions, torch.cat(chances, 1) if chances else None, region)


def _scenes(batch: Batch) -> Iterator[tuple[Tensor, Tensor | None]]:
    """Each window's history, and its leader's path if it has one."""
    if isinstance(batch, PlatoonBatch):
        return zip(batch.history, batch.leader, strict=True)
    return ((history, None) for history in batch.history.split(batch.sizes))


def _copied(positions: Tensor) -> Any:
    # A batch's history is a view of the same memory as its future.
    return positions.numpy(force=True).astype(np.float64)


def _are_chances(values: Tensor) -> bool:
    return bool((values >= 0).all() and ((values.sum(0) - 1).abs() < 1e-3).all())
