"""The crowd model, and the way from a user's scene to its forecast."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from pineugode.data import CrowdBatch, Timing
from pineugode.data.history import is_seen
from pineugode.models.crowd import request
from pineugode.models.crowd.config import CrowdConfig
from pineugode.models.crowd.dynamics import Dynamics, Role, Worlds
from pineugode.models.crowd.encoder import Code, Encoder
from pineugode.models.crowd.futures import Plans, futures
from pineugode.models.crowd.intents import LEAST_SPREAD, Intents
from pineugode.models.crowd.loss import crowd_loss
from pineugode.models.crowd.samples import resampled
from pineugode.models.forecast import COVERAGE, Forecast, Region
from pineugode.models.forecaster import Forecaster, Positions
from pineugode.ops._solver import Times
from pineugode.physics import SocialForce


class CrowdModel(Forecaster):
    KIND = "pi-neugode/crowd"
    CONFIG = CrowdConfig

    def __init__(self, timing: Timing, config: CrowdConfig | None = None) -> None:
        config = config or CrowdConfig()
        super().__init__(timing, config, SocialForce(timing))
        self.encoder = Encoder(timing, config)
        self.intents = Intents(timing, config)
        self.dynamics = Dynamics(timing, config)

    def forward(self, batch: CrowdBatch, walls: Tensor | None = None) -> Tensor:
        return self.dynamics(*self._guess(batch), batch.sizes, walls)[0]

    def loss(
        self, batch: CrowdBatch, truth: Tensor, done: float = 1.0, direction: float = 0
    ) -> Tensor:
        code = self.encoder(batch, self.config.dropout if self.training else 0.0)
        return crowd_loss(code, self.intents, self.dynamics, truth, batch.sizes, done, direction)

    def predict(self, batch: CrowdBatch, samples: int = 1, joint: bool = False) -> Forecast:
        code, worlds, chances = self._worlds(batch, samples, joint)
        (paths,) = futures(self.dynamics, self._guess, batch, code, worlds, self.horizon)
        shape = self._ellipses(code, self.intents.spread(code), COVERAGE)
        return Forecast(paths[-samples:], chances, Region(paths[0], shape, COVERAGE))

    def forecast(
        self,
        history: Positions,
        samples: int = 1,
        *,
        joint: bool = False,
        times: Times | None = None,
        walls: Positions | None = None,
        plan: Mapping[int, Positions] | None = None,
        coverage: float = COVERAGE,
    ) -> Forecast:
        """Forecast one scene: `positions` is [samples, agents, times, 2], in m.

        Args:
            history: [agents, steps, 2], in m, oldest first and `dt` apart, with NaN where an agent
                was unseen. An agent unseen in all the steps that the model reads is forecast as
                NaN, and does not act on the others.
            samples: How many futures; 1 is the best single guess.
            joint: Make each sample one future of the whole scene. Otherwise the samples span each
                agent's own options.
            times: In s after the last step of the history; by default `horizon` steps of `dt`.
            walls: [walls, 2, 2]: the ends of segments that nobody crosses, in m.
            plan: For some rows of `history`, the positions that the agent will take, as [steps, 2]
                and `dt` apart. The others react to them. With [plans, steps, 2], every array of
                the result has a first axis for the plans.
            coverage: The chance that an agent is inside its `region`.
        """
        exact = self._observed_part(self._exact("history", history, "agents", "steps", 2))
        known, wanted = is_seen(exact).any(1), self._times(times)
        steps = self._steps_until(wanted)
        segments = None if walls is None else request.walls(self._float64(walls))
        paths = {row: self._float64(path) for row, path in request.rows(plan, known).items()}
        candidates = request.candidates(paths, steps)
        request.check(samples, coverage, len(exact), candidates or 1, len(wanted), steps)

        def predict() -> Forecast:
            past = exact if known.all() else exact[known]
            origin = past.detach().nanmean((0, 1)).nan_to_num()
            batch = CrowdBatch(self._local(past, origin), [len(past)])
            code, worlds, chances = self._worlds(batch, samples, joint)
            worlds = _with_strangers_still(worlds, code, batch)
            local = {int(known[:row].sum()): self._local(x, origin) for row, x in paths.items()}
            plans = request.plans(local, candidates or 1, code.position, steps, self.dt)
            near = None if segments is None else self._local(segments, origin)
            rolled = futures(self.dynamics, self._guess, batch, code, worlds, steps, near, plans)
            if times is not None:
                start = code.position[:, None].expand(*rolled.shape[:2], -1, -1, -1)
                rolled = self._at_times(torch.cat([start, rolled], 3), wanted, 3)
            positions = origin + rolled
            shape = self._ellipses(code, self._spread_at(code, wanted, plans), coverage)
            return Forecast(
                _for_all(positions[:, -samples:], 2, known, candidates),
                _for_all(chances[None], 2, known, candidates),
                Region(
                    _for_all(positions[:, 0], 1, known, candidates),
                    _for_all(shape[None], 1, known, candidates),
                    coverage,
                ),
            )

        return self._answer(predict, history, walls, *(plan or {}).values())

    def _local(self, positions: Tensor, origin: Tensor) -> Tensor:
        return (positions - origin).to(self.intents.cues.dtype)

    def _guess(self, batch: CrowdBatch) -> tuple[Code, Worlds]:
        return self._worlds(batch, 1, False)[:2]

    def _worlds(self, batch: CrowdBatch, samples: int, joint: bool) -> tuple[Code, Worlds, Tensor]:
        """The guess, then the samples if there are several; their chances as [samples, agents]."""
        code = self.encoder(batch)
        intent = self.intents.guess(code)
        guess = self.intents.velocities(intent)
        if samples == 1:
            return code, Worlds.of(code, guess, [Role.GUESS]), guess.new_ones(1, len(guess))
        options = self.intents.options(code, intent, joint)
        velocities, chances = resampled(options, samples, code.scene if joint else None)
        roles = [Role.GUESS] + [Role.JOINT if joint else Role.MODE] * samples
        return code, Worlds.of(code, torch.cat([guess, velocities], 1), roles), chances.T

    def _spread_at(self, code: Code, times: list[float], plans: Plans | None) -> Tensor:
        """It is least at time 0 and on a plan, and past the horizon it grows with the time."""
        end = (own_times := self.timing.forecast_times)[-1]
        spread = self.intents.spread(code)
        if times != own_times:
            spread = nn.functional.pad(spread, (0, 0, 0, 0, 1, 0), value=LEAST_SPREAD)
            growth = spread.new_tensor([max(1, time / end) for time in times])[:, None, None]
            spread = growth * self._at_times(spread, [min(time, end) for time in times], 0)
        return spread.masked_fill(plans.is_planned, LEAST_SPREAD) if plans else spread

    def _ellipses(self, code: Code, spread: Tensor, coverage: float) -> Tensor:
        """`Region.shape`, from the quantile of a bivariate Student t."""
        tail = self.intents.tail
        quantile = tail * (-2 * math.log1p(-coverage) / tail).expm1()
        cos, sin = code.heading.cos(), code.heading.sin()
        axes = torch.stack([cos, sin, -sin, cos]).view(2, 2, 1, 1, len(cos))
        along, across = (axes * axes.transpose(1, 2) * quantile).unbind()
        first, second = (spread * spread).unbind(1)
        return (along * first).addcmul(across, second).permute(3, 2, 0, 1)


def _with_strangers_still(worlds: Worlds, code: Code, batch: CrowdBatch) -> Worlds:
    """One seen once is guessed to go with the flow. If nobody near shows a flow, it stays."""
    if code.is_whole.all():
        return worlds
    is_new = is_seen(batch.history).sum(1) == 1
    stays = (worlds.roles == Role.GUESS) & is_new & is_new[code.neighbours].all(0)
    return worlds.with_plan(stays, torch.zeros_like(worlds.guides))


def _for_all(array: Tensor, axis: int, known: Tensor, candidates: int | None) -> Tensor:
    """NaN for the agents that are not `known`, along `axis`; a first axis only for `candidates`."""
    sizes = [candidates or 1, *array.shape[1:axis], len(known), *array.shape[axis + 1 :]]
    if array.shape[axis] == len(known):
        whole = array.expand(sizes).clone(memory_format=torch.contiguous_format)
    else:
        whole = array.new_full(sizes, torch.nan)
        whole.movedim(axis, 0)[known] = array.movedim(axis, 0)
    return whole if candidates else whole[0]
