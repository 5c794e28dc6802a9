"""The crowd model, and the way from a user's scene to its forecast."""

from collections.abc import Mapping

import torch
from torch import Tensor

from pineugode import ops
from pineugode.data import CrowdBatch, Timing
from pineugode.data.history import filled, is_seen
from pineugode.models.crowd import request
from pineugode.models.crowd.config import CrowdConfig
from pineugode.models.crowd.dynamics import Dynamics, Role, Worlds
from pineugode.models.crowd.encoder import Code, Encoder
from pineugode.models.crowd.intents import LEAST_SPREAD, Intents
from pineugode.models.crowd.loss import crowd_loss
from pineugode.models.crowd.samples import resampled
from pineugode.models.forecast import Forecast, Region
from pineugode.models.forecaster import Forecaster, Positions
from pineugode.ops._solver import Times
from pineugode.physics import SocialForce

COVERAGE = 0.9
# Bounds the memory of what is thrown away: latent paths, and the features of pairs.
_AGENTS_AT_ONCE = 16_384


class CrowdModel(Forecaster):
    KIND = "pi-neugode/crowd"
    CONFIG = CrowdConfig

    def __init__(self, timing: Timing, config: CrowdConfig = CrowdConfig()) -> None:
        super().__init__(timing, config, SocialForce(timing))
        self.encoder = Encoder(timing, config)
        self.intents = Intents(timing, config)
        self.dynamics = Dynamics(timing, config)

    def forward(self, batch: CrowdBatch, walls: Tensor | None = None) -> Tensor:
        code = self.encoder(batch)
        return self.dynamics(code, self._worlds(code)[0], batch.sizes, walls)[0]

    def loss(self, batch: CrowdBatch, truth: Tensor, done: float = 1.0) -> Tensor:
        code = self.encoder(batch)
        return crowd_loss(code, self.intents, self.dynamics, truth, batch.sizes, done)

    def predict(self, batch: CrowdBatch, samples: int = 1, joint: bool = False) -> Forecast:
        code = self.encoder(batch)
        worlds, chances = self._worlds(code, samples, joint)
        paths = self._roll_out(batch, code, worlds, self.horizon, None)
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
        plans = request.candidates(paths, steps)
        request.check(samples, coverage, len(exact) * (plans or 1), max(steps, len(wanted)), steps)

        def predict() -> Forecast:
            origin = filled(exact[known])[:, -1].mean(0).nan_to_num()
            batch = CrowdBatch(self._local(exact[known], origin), [int(known.sum())])
            code = self.encoder(batch)
            worlds, chances = self._worlds(code, samples, joint)
            local = {int(known[:row].sum()): self._local(x, origin) for row, x in paths.items()}
            is_planned, velocities = request.planned(local, code.position, steps, self.dt)
            rolled = self._roll_out(
                batch,
                code,
                worlds,
                steps,
                None if segments is None else self._local(segments, origin),
                (is_planned, velocities) if paths else None,
            ).unflatten(0, (plans or 1, len(worlds.guides)))
            start = code.position[:, None].expand(*rolled.shape[:2], -1, -1, -1)
            positions = origin + self._at_times(torch.cat([start, rolled], 3), wanted, 3)
            spread = self._spread_at(code, wanted).masked_fill(
                is_planned[:, None, None], LEAST_SPREAD
            )
            shape = self._ellipses(code, spread, coverage)

            def for_all(array: Tensor, axis: int) -> Tensor:
                """From [1 or plans, ...] with the known agents along `axis`."""
                sizes = [plans or 1, *array.shape[1:axis], len(known), *array.shape[axis + 1 :]]
                whole = array.new_full(sizes, torch.nan)
                whole.movedim(axis, 0)[known] = array.movedim(axis, 0)
                return whole if plans else whole[0]

            region = Region(for_all(positions[:, 0], 1), for_all(shape[None], 1), coverage)
            return Forecast(for_all(positions[:, -samples:], 2), for_all(chances[None], 2), region)

        return self._answer(predict, history, walls, *(plan or {}).values())

    def _local(self, positions: Tensor, origin: Tensor) -> Tensor:
        return (positions - origin).to(self.intents.cues.dtype)

    def _worlds(self, code: Code, samples: int = 1, joint: bool = False) -> tuple[Worlds, Tensor]:
        """The guess, then the samples if there are several; their chances as [samples, agents]."""
        guess = self.intents.guess(code)
        if samples == 1:
            return Worlds.of(code, guess, [Role.GUESS]), guess.new_ones(1, len(guess))
        options = (self.intents.scenes if joint else self.intents.modes)(code, guess)
        velocities, chances = resampled(options, samples, code.scene if joint else None)
        roles = [Role.GUESS] + [Role.JOINT if joint else Role.MODE] * samples
        return Worlds.of(code, torch.cat([guess, velocities], 1), roles), chances.T

    def _roll_out(
        self,
        batch: CrowdBatch,
        code: Code,
        worlds: Worlds,
        steps: int,
        walls: Tensor | None,
        plans: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """[plans x worlds, agents, steps, 2]. `plans` is as `request.planned` returns it.

        Past the horizon, each world is its own history, and goes on by its best guess.
        """
        count, agents = worlds.roles.shape
        runs = torch.arange(count * (len(plans[1]) if plans else 1), device=code.pace.device)
        results = []
        for run in runs.split(max(1, _AGENTS_AT_ONCE // max(1, agents))):
            own, legs = Worlds(*(x[run % count] for x in worlds)), []
            now, sizes, history = code, batch.sizes, batch.history.expand(len(run), -1, -1, -1)
            for first in range(0, steps, self.horizon):
                if legs:
                    history = torch.cat([history, legs[-1]], 2)[:, :, -self.timing.observed :]
                    sizes = batch.sizes * len(run)
                    now = self.encoder(CrowdBatch(history.flatten(0, 1), sizes))
                    own = self._worlds(now)[0]
                own = own._replace(guides=own.guides[:, :, : steps - first])
                if plans:
                    velocities = plans[1][run // count, :, first : first + self.horizon]
                    is_planned = plans[0].repeat(len(run)).view_as(own.roles)
                    own = own.with_plan(is_planned, velocities.reshape(own.guides.shape))
                leg = self.dynamics(now, own, sizes, walls)
                legs.append(leg.view(len(run), agents, *leg.shape[2:]))
            results.append(torch.cat(legs, 2))
        return torch.cat(results)

    def _spread_at(self, code: Code, times: list[float]) -> Tensor:
        """It is least at time 0, and goes on growing past the horizon as it did at its end."""
        spread = torch.nn.functional.pad(self.intents.spread(code), (0, 0, 1, 0))
        at_times = self._at_times(spread, times, 1)
        is_beyond = spread.new_tensor(times)[:, None] > self.timing.forecast_times[-1]
        return at_times.maximum(torch.where(is_beyond, spread[:, -1:], LEAST_SPREAD))

    def _ellipses(self, code: Code, spread: Tensor, coverage: float) -> Tensor:
        """`Region.shape`, from the quantile of a bivariate Student t."""
        tail = self.intents.tail
        radius = (tail * ((1 - coverage) ** (-2 / tail) - 1)).sqrt()
        axes = ops.into_frame(torch.diag_embed(radius * spread), -code.heading[:, None, None])
        return (axes[..., :, None] * axes[..., None, :]).sum(-3)
