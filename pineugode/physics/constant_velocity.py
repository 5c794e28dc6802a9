"""The baseline that every forecast must beat."""

from torch import Tensor, nn

from pineugode.data import Batch, Timing
from pineugode.data.history import filled, last_velocity


class ConstantVelocity(nn.Module):
    def __init__(self, timing: Timing) -> None:
        super().__init__()
        self.timing = timing

    def forward(self, batch: Batch) -> Tensor:
        history = filled(batch.targets)
        times = history.new_tensor(self.timing.forecast_times)[:, None]
        return history[:, -1:] + times * last_velocity(history, self.timing)[:, None]
