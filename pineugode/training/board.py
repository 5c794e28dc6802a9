"""Training's curves as TensorBoard's event files."""

from pathlib import Path
from typing import Any

FOLDER = "tensorboard"


class Board:
    """Whatever an earlier attempt logged from `first_step` on is superseded."""

    def __init__(self, run: Path, first_step: int) -> None:
        from torch.utils.tensorboard import SummaryWriter  # Here, as it is an extra.

        self._writer = SummaryWriter(run / FOLDER, purge_step=first_step)

    def log(self, step: int, values: dict[str, Any]) -> None:
        for tag, value in values.items():
            add = self._writer.add_text if isinstance(value, str) else self._writer.add_scalar
            add(tag, value, step)

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
