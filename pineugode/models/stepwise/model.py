"""The base of SocialMOIF and the baselines: from a model's changes to losses and forecasts."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from pineugode.data import Batch, CrowdBatch, PlatoonBatch, Timing
from pineugode.data.history import filled, is_seen
from pineugode.models.crowd import request
from pineugode.models.direction import direction_errors
from pineugode.models.forecast import COVERAGE, Forecast
from pineugode.models.forecaster import Positions
from pineugode.models.platoon_calls import PlatoonCalls
from pineugode.models.stepwise.view import Scales, Truth, View, measured_scales
from pineugode.ops._solver import Times
from pineugode.physics import IDM, SocialForce

# So many paths' hidden layers stay in the cache.
PATHS_AT_ONCE = 4096
_BYTES_AN_AGENT = 80_000  # at the peak of the hungriest model, in its default sizes


@dataclass(frozen=True)
class StepConfig:
    """
    Attributes:
        physics: Train with the physics loss, and so learn a law.
        on_road: Forecast platoons, and not crowds. The data set decides it.
        neighbours: How many of its nearest others an agent of a crowd sees.
        radius: How far it sees, in m.
    """

    physics: bool = False
    on_road: bool = False
    neighbours: int = 8
    radius: float = 100.0

    def __post_init__(self) -> None:
        width, heads = getattr(self, "width", 1), getattr(self, "heads", 1)
        if width % heads:
            raise ValueError(f"width must be a multiple of the {heads} heads, not {width}")


class StepModel(PlatoonCalls):
    """A subclass has `encode`, `decode` and `objective`, and one line in `pineugode.names`."""

    DRIVES: ClassVar[bool] = False  # whether it can forecast platoons
    # Changes to the default settings, and the paper's sizes and learning rate.
    TRAINING: ClassVar[dict[str, Any]] = {}
    PAPER: ClassVar[dict[str, Any]] = {}

    scales: Tensor

    def __init__(self, timing: Timing, config: StepConfig) -> None:
        if config.on_road and not self.DRIVES:
            raise ValueError(f"{self.KIND} forecasts crowds, and cannot be trained on platoons")
        super().__init__(timing, config, (IDM if config.on_road else SocialForce)(timing))
        self.register_buffer("scales", torch.ones(len(Scales._fields)))

    def encode(self, view: View) -> Any:
        """All that the samples share."""
        raise NotImplementedError

    def decode(self, view: View, code: Any, samples: int | None) -> Tensor:
        """Changes as [samples, agents, horizon, 2]. None asks for the one best guess."""
        raise NotImplementedError

    def objective(self, view: View, truth: Truth) -> tuple[Tensor, Tensor]:
        """The model's own loss, and the changes [agents, horizon, 2] that it pulls to the truth."""
        raise NotImplementedError

    @classmethod
    def paper(cls, dataset: str) -> dict[str, Any]:
        """The options and settings of the preset "paper" for a data set."""
        return cls.PAPER

    @property
    def is_random(self) -> bool:
        """If not, all samples are the one guess."""
        return True

    @property
    def has_law(self) -> bool:
        return self.config.physics

    def adapt(self, batch: Batch) -> None:
        self.scales = torch.ones_like(self.scales)
        self.scales = measured_scales(self.view(batch))

    def view(self, batch: Batch) -> View:
        config = self.config
        if isinstance(batch, PlatoonBatch) != config.on_road:
            kind = "platoons" if config.on_road else "crowds"
            raise ValueError(f"this {self.KIND} was trained on {kind}, and forecasts nothing else")
        return View(batch, self.timing, Scales(*self.scales), config.neighbours, config.radius)

    def forward(self, batch: Batch) -> Tensor:
        return self.predict(batch).positions[0]

    def loss(self, batch: Batch, truth: Tensor, done: float = 1.0, direction: float = 0) -> Tensor:
        view = self.view(batch)
        wanted = Truth(view, truth)
        loss, changes = self.objective(view, wanted)
        if not direction:
            return loss
        moves, true_moves = (torch.view_as_real(view.moves(x)) for x in (changes, wanted.changes))
        return loss + direction * wanted.mean(direction_errors(moves, true_moves))

    def predict(self, batch: Batch, samples: int = 1, joint: bool = False) -> Forecast:
        view = self.view(batch)
        code = self.encode(view)
        if samples == 1 or not self.is_random:
            return Forecast(view.positions(self.decode(view, code, None)))
        most = max(1, PATHS_AT_ONCE // len(view))
        counts = [min(most, samples - first) for first in range(0, samples, most)]
        return Forecast(torch.cat([view.positions(self.decode(view, code, n)) for n in counts]))

    def forecast(
        self,
        history: Positions,
        samples: int = 1,
        *,
        joint: bool = False,
        times: Times | None = None,
        leader: Positions | None = None,
        lengths: Positions | None = None,
        walls: None = None,
        plan: None = None,
    ) -> Forecast:
        """Forecast one scene, with the arguments of `CrowdModel.forecast` or `PlatoonModel`'s.

        Several samples are drawn from torch's generator. A crowd's `times` must lie within the
        horizon, and its forecast has no `region`.
        """
        if walls is not None or plan is not None:
            raise ValueError(f"{self.KIND} knows no walls or plans; pi-neugode does")
        if self.config.on_road:
            if leader is None:
                raise ValueError("this model forecasts platoons, and needs the `leader`'s path")
            return self._forecast_platoon(history, samples, leader, lengths, times)
        if leader is not None or lengths is not None:
            raise ValueError("this model forecasts crowds, which have no `leader` or `lengths`")
        return self._forecast_crowd(history, samples, joint, times)

    def _platoon_paths(self, batch: PlatoonBatch, steps: int, samples: int) -> Tensor:
        batch = PlatoonBatch(batch.history, batch.leader[:, :steps])
        return _from_start(batch.targets[:, -1], self.predict(batch, samples).positions)[..., 0]

    def _forecast_crowd(
        self, history: Positions, samples: int, joint: bool, times: Times | None
    ) -> Forecast:
        exact = self._observed_part(self._exact("history", history, "agents", "steps", 2))
        known, wanted = is_seen(exact).any(1), self._times(times)
        if self._steps_until(wanted) > self.horizon:
            raise ValueError(f"{self.KIND} forecasts at most {self.horizon * self.dt:g} s ahead")
        request.check(samples, COVERAGE, len(exact), 1, len(wanted), self.horizon, _BYTES_AN_AGENT)

        def predict() -> Forecast:
            positions = exact.new_full((samples, len(exact), len(wanted), 2), torch.nan)
            chances = exact.new_full((samples, len(exact)), torch.nan)
            if known.any():
                now = filled(exact[known])[:, -1]
                origin = now.mean(0)
                batch = CrowdBatch((exact[known] - origin).to(self.scales), [len(now)])
                own = self.predict(batch, samples, joint)
                paths = _from_start(now, origin + own.positions)
                positions[:, known] = self._at_times(paths, wanted, 2)
                given = own.probabilities
                chances[:, known] = 1 / samples if given is None else given.to(chances)
            return Forecast(positions, chances)

        return self._answer(predict, history)


def _from_start(now: Tensor, paths: Tensor) -> Tensor:
    return torch.cat([now[:, None].expand(len(paths), -1, -1, -1), paths], 2)
