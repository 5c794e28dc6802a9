"""A baseline with no network and no neighbours: typical departures from constant velocity."""

import torch
from torch import Tensor

from pineugode.data import Batch, CrowdWindows, Windows
from pineugode.data.history import filled, last_velocity
from pineugode.evaluation.chunks import chunks
from pineugode.models import Forecast
from pineugode.physics import ConstantVelocity

PATHS = 20
# In m/s. The walkers' are 0.02, 0.1, 0.25 and 0.4 m a step, the players' 0.15, 0.35, 0.6 and 1 ft.
SPEED_EDGES = {
    **dict.fromkeys(("walkers", "campus"), (0.05, 0.25, 0.625, 1.0)),
    "players": (0.381, 0.889, 1.524, 2.54),
    "vehicles": (2.0, 5.0, 10.0, 15.0),
}
_MOST_PER_BIN, _ROUNDS = 5000, 25


class Codebook:
    """For each range of speeds, the k-medians of the training futures in the heading frame.

    Its single guess is their median, and a path's probability is the share that lies nearest to it.
    """

    def __init__(self, training: Windows, seed: int = 0) -> None:
        self.timing, self._steady = training.timing, ConstantVelocity(training.timing)
        movers = training.movers.name if isinstance(training, CrowdWindows) else "vehicles"
        self._edges = SPEED_EDGES[movers]
        random, residual_parts, bin_parts = torch.Generator().manual_seed(seed), [], []
        for chunk in chunks(training):
            steady, heading, speed_bin = (x[chunk.scored] for x in self._motion(chunk.batch))
            residual_parts.append((_complex(chunk.truth) - steady) * heading.conj())
            bin_parts.append(speed_bin)
        residuals, bins = torch.cat(residual_parts), torch.cat(bin_parts)
        self._dimensions = chunk.truth.shape[-1]
        fits = []
        for index in range(len(self._edges) + 1):
            # Speeds that training hardly has borrow from all the others.
            own = residuals[bins == index] if (bins == index).sum() >= PATHS else residuals
            own = own[torch.randperm(len(own), generator=random)[:_MOST_PER_BIN]]
            fits.append((k_medians(own, 1, random)[0], *k_medians(own, PATHS, random)))
        self._median, self._paths, self._shares = (
            torch.stack(x, 1) for x in zip(*fits, strict=True)
        )

    def __call__(self, batch: Batch) -> Tensor:
        return self._placed(self._median, batch)[0][0]

    def predict(self, batch: Batch, samples: int = PATHS, joint: bool = False) -> Forecast:
        """The likeliest paths first. It knows no neighbours, so `joint` changes nothing."""
        positions, speed_bin = self._placed(self._paths[:samples], batch)
        shares = self._shares[:samples, speed_bin]
        return Forecast(positions, shares / shares.sum(0))

    def _placed(self, paths: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        steady, heading, speed_bin = self._motion(batch)
        positions = torch.view_as_real(steady + paths[:, speed_bin] * heading)
        return positions[..., : self._dimensions], speed_bin

    def _motion(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Each agent's path at constant velocity, its heading as a unit number, and its bin."""
        velocity = last_velocity(filled(batch.targets), self.timing)
        speed = velocity.norm(dim=-1)
        # A car whose position jitters backwards still faces along the road.
        turns = (speed > 0) & (velocity.shape[-1] == 2)
        heading = torch.where(turns, _complex(velocity).sgn(), 1)[:, None]
        speed_bin = torch.bucketize(speed, speed.new_tensor(self._edges))
        return _complex(self._steady(batch)), heading, speed_bin


def k_medians(paths: Tensor, count: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """Centres with a low ADE to the nearest of complex [paths, steps], and their falling shares."""
    # [2, steps, paths], as torch's loops vectorise along a long last axis only.
    points = torch.view_as_real(paths).permute(2, 1, 0).contiguous()
    centres = points[..., torch.randint(len(paths), (1,), generator=random)]
    nearest = torch.full((len(paths),), torch.inf)
    for _ in range(count - 1):  # seeded like k-means++
        nearest = nearest.minimum(_lengths(points - centres[..., -1:]).mean(0))
        seed = points[..., (nearest + 1e-9).multinomial(1, generator=random)]
        centres = torch.cat([centres, seed], 2)
    for _ in range(_ROUNDS):
        distances = [_lengths(points - centre).sum(0) for centre in centres.split(1, 2)]
        owner = torch.stack(distances).min(0).indices
        members = (owner[:, None] == torch.arange(count)).to(points)
        for _ in range(3):  # Weiszfeld's steps towards the geometric median at each time
            offset = points - centres.gather(2, owner.expand(points.shape))
            pull = _lengths(offset).clamp_(min=1e-3).reciprocal_()
            centres = centres + (pull * offset) @ members / (pull @ members).clamp(min=1e-9)
    shares, order = members.mean(0).sort(descending=True, stable=True)
    return torch.complex(*centres).T[order], shares


def _complex(points: Tensor) -> Tensor:
    """A plane's or a road's points as complex numbers, so that turning is a product."""
    return torch.complex(points[..., 0], points[..., 1:].sum(-1))


def _lengths(offsets: Tensor) -> Tensor:
    x, y = offsets
    return (x * x).addcmul_(y, y).sqrt_()
