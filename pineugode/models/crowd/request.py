"""What a user may ask of a crowd forecast: checks of samples, walls and plans."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from pineugode.memory import expect_room
from pineugode.models.crowd.futures import Plans
from pineugode.ops._checks import expect_dimensions

MAX_SAMPLES, MAX_STEPS = 10_000, 10_000
# Only a call that passes both is refused, so a scene of any size can be forecast.
MAX_POSITIONS, MAX_POSITIONS_EACH = 50_000_000, 1_000
# At the crowd model's peak, with the copies that are made on the way.
_BYTES_A_POSITION, BYTES_AN_AGENT = 96, 6000


def check(
    samples: Any,
    coverage: float,
    agents: int,
    plans: int,
    times: int,
    steps: int,
    bytes_an_agent: int = BYTES_AN_AGENT,
) -> None:
    if not isinstance(samples, Integral) or not 1 <= int(samples) <= MAX_SAMPLES:
        raise ValueError(f"samples must be a whole number, 1 to {MAX_SAMPLES:,}, not {samples!r}")
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must be between 0 and 1, such as 0.9, not {coverage}")
    if steps > MAX_STEPS:
        raise ValueError(f"times reach {steps:,} steps ahead, and the limit is {MAX_STEPS:,}")
    most = max(MAX_POSITIONS, MAX_POSITIONS_EACH * agents)
    if (positions := plans * int(samples) * agents * max(times, steps)) > most:
        raise ValueError(
            f"plans x samples x agents x times is {positions:,}, and the limit is "
            f"{most:,}; ask for fewer at a time"
        )
    need = _BYTES_A_POSITION * positions + bytes_an_agent * agents
    expect_room(need, "the forecast", "ask for fewer samples, plans or times at once")


def walls(segments: Tensor) -> Tensor | None:
    if not segments.numel():
        return None
    expect_dimensions("walls", segments, "walls", 2, 2)
    if not segments.isfinite().all():
        raise ValueError("walls must be finite")
    return segments


def rows(plan: Mapping[int, Any] | None, known: Tensor) -> dict[int, Any]:
    """The plans by rows that count from the first, each of an agent that is `known`."""
    if plan is None:
        return {}
    if not isinstance(plan, Mapping):
        raise TypeError("plan must map an agent's row in history to its path, such as {0: path}")
    for row in plan:
        if not isinstance(row, Integral) or not -len(known) <= row < len(known):
            raise ValueError(f"plan names agent {row!r}, but history has {len(known)} rows")
        if not known[row]:
            raise ValueError(f"agent {row} has a plan, but no position in history to start from")
    by_row = {int(row) % len(known): path for row, path in plan.items()}
    if len(by_row) < len(plan):
        raise ValueError("plan names one agent twice")
    return by_row


def candidates(paths: Mapping[int, Tensor], steps: int) -> int | None:
    """How many plans there are, if any path has an axis for them."""
    for row, path in paths.items():
        name = f"the plan of agent {row}"
        expect_dimensions(name, path, *["plans"] * (path.dim() > 2), "steps", 2)
        if path.shape[-2] < steps:
            raise ValueError(f"{name} has {path.shape[-2]} steps, but the forecast takes {steps}")
        if not path.numel() or not path[..., :steps, :].isfinite().all():
            raise ValueError(f"{name} must have a finite position at every step")
    counts = {len(path) for path in paths.values() if path.dim() == 3}
    if len(counts) > 1:
        raise ValueError(f"the agents have different numbers of plans: {sorted(counts)}")
    return max(counts, default=None)


def plans(
    paths: Mapping[int, Tensor], count: int, start: Tensor, steps: int, dt: float
) -> Plans | None:
    """The velocities that take some agents from `start` along their paths."""
    if not paths:
        return None
    is_planned = torch.zeros(len(start), dtype=torch.bool, device=start.device)
    velocities = start.new_zeros(count, len(start), steps, 2)
    for row, path in paths.items():
        is_planned[row], first = True, start[row].expand(*path.shape[:-2], 1, 2)
        velocities[:, row] = path[..., :steps, :].diff(dim=-2, prepend=first) / dt
    return Plans(is_planned, velocities)
