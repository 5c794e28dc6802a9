"""The way from a user's platoon to a batch and back, for every model of cars."""

from torch import Tensor

from pineugode.data import PlatoonBatch
from pineugode.data.history import filled, is_seen
from pineugode.data.platoons import CAR_LENGTH
from pineugode.models.crowd import request
from pineugode.models.forecast import COVERAGE, Forecast
from pineugode.models.forecaster import Forecaster, Positions
from pineugode.ops._solver import Times


class PlatoonCalls(Forecaster):
    @property
    def on_road(self) -> bool:
        return getattr(self.config, "on_road", True)  # A baseline may be for either.

    def _platoon_paths(self, batch: PlatoonBatch, steps: int, samples: int) -> Tensor:
        """[samples, followers, 1 + steps]: positions from the start on."""
        raise NotImplementedError

    def _forecast_platoon(
        self,
        history: Positions,
        samples: int,
        leader: Positions,
        lengths: Positions | None,
        times: Times | None,
    ) -> Forecast:
        wanted = self._times(times)
        steps = self._steps_until(wanted)
        past = self._checked_history(history)
        path = self._checked_leader(leader, past, self.horizon if times is None else None, steps)
        plans = path.reshape(-1, path.shape[-1])
        request.check(samples, COVERAGE, len(past), len(plans), len(wanted), 1)
        # Moved up by what the cars ahead exceed the usual length, all keep their gaps.
        excess = self._checked_lengths(lengths, len(past)) - CAR_LENGTH
        origins = past[0, -1] - (excess.cumsum(0) - excess)[:, None]

        def predict() -> Forecast:
            if len(past) == 1:
                return Forecast(past.new_zeros(*path.shape[:-1], samples, 0, len(wanted)))
            like = self.law.unbounded
            local = (past - origins).to(like)[None, ..., None].expand(len(plans), -1, -1, -1)
            batch = PlatoonBatch(local, (plans - origins[0]).to(like))
            paths = self._at_times(self._platoon_paths(batch, steps, samples).double(), wanted, 2)
            paths = paths.unflatten(1, (len(plans), len(past) - 1)).transpose(0, 1)
            return Forecast(origins[1:] + paths.reshape(*path.shape[:-1], *paths.shape[1:]))

        return self._answer(predict, history, leader, lengths)

    def _checked_history(self, history: Positions) -> Tensor:
        """[cars, observed], with its gaps filled."""
        past = self._observed_part(self._exact("history", history, "cars", "steps")[..., None])
        if len(past) == 0 or (is_seen(past).sum(1) < 2).any():
            steps = self.timing.observed
            raise ValueError(f"each car must be seen in at least two of the last {steps} steps")
        past = filled(past)[..., 0]
        if (past[:, -1].diff() > 0).any():
            raise ValueError("cars must be ordered leader first, and positions must grow forwards")
        return past

    def _checked_leader(
        self, leader: Positions, past: Tensor, exactly: int | None, at_least: int
    ) -> Tensor:
        path = self._float64(leader)
        path = self._exact("leader", path, *(("plans", "steps") if path.dim() > 1 else ("steps",)))
        if exactly and path.shape[-1] != exactly:
            raise ValueError(
                f"leader must have shape [{exactly}] or [plans, {exactly}], not "
                f"{list(path.shape)}; for a path of another length, give `times`"
            )
        if path.shape[-1] < at_least:
            lasts = self.dt * path.shape[-1]
            raise ValueError(f"the leader's path lasts {lasts:g} s, and ends before the last time")
        if path.isnan().any():
            raise ValueError("the leader's path must be known at every step, but holds NaN")
        if len(past) > 1 and (path < past[1, -1]).any():
            raise ValueError("the leader's path runs behind its follower; it must continue history")
        return path

    def _checked_lengths(self, lengths: Positions | None, cars: int) -> Tensor:
        given = self._float64(CAR_LENGTH if lengths is None else lengths)
        exact = self._exact("lengths", given if given.dim() else given.expand(cars), cars)
        if not (exact >= 0).all():
            raise ValueError("lengths must be zero or more, in m")
        return exact
