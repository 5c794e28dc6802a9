"""Car following: the twin of csrc/fields/platoon.h and the laws that it takes."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pineugode.ops._fallback.integrate import Field
from pineugode.ops._fallback.scenes import scene_of_each

CONTACT_GAP = 1e-3

# From the state beyond position and speed, gap, speed and closing speed to each column's slope.
Slopes = Callable[[Tensor, Tensor, Tensor, Tensor], Sequence[Tensor]]


def idm(
    gap: Tensor, speed: Tensor, closing: Tensor, parameters: Tensor, max_braking: float
) -> Tensor:
    desired_speed, headway, jam_gap, acceleration, braking = parameters.unbind(-1)
    margin = speed * (headway + closing / (2 * torch.sqrt(acceleration * braking)))
    crowding = (jam_gap + margin.relu()) / gap.clamp(min=CONTACT_GAP)
    return capped(acceleration * (1 - (speed / desired_speed) ** 4 - crowding**2), gap, max_braking)


def capped(free: Tensor, gap: Tensor, max_braking: float) -> Tensor:
    return torch.where(gap <= CONTACT_GAP, -max_braking, free.clamp(min=-max_braking))


def driver_network(seen: Tensor, weights: Sequence[Tensor]) -> Tensor:
    input, input_bias, hidden, hidden_bias, output, output_bias = weights
    first = torch.tanh(seen @ input.T + input_bias)
    return torch.tanh(first @ hidden.T + hidden_bias) @ output.T + output_bias


def platoon_field(
    slopes: Slopes,
    leader: Tensor,
    leader_step: float,
    length: Tensor,
    sizes: list[int],
    floored_by_solver: bool,
) -> Field:
    platoon = scene_of_each(sizes, leader.device)
    car = torch.arange(len(platoon), device=leader.device)
    is_first = (car == 0) | (platoon != platoon.roll(1))
    ahead_row = torch.where(is_first, len(platoon) + platoon, car - 1)

    def field(time: float | Tensor, state: Tensor) -> Tensor:
        samples = time / leader_step
        sample = max(0, min(int(samples), len(leader) - 2))
        head = leader[sample] + (samples - sample) * (leader[sample + 1] - leader[sample])
        ahead = torch.cat([state[:, :2], head]).index_select(0, ahead_row)
        speed = state[:, 1].relu()
        gap, closing = ahead[:, 0] - state[:, 0] - length, speed - ahead[:, 1].relu()
        advance, acceleration, *others = slopes(state[:, 2:], gap, speed, closing)
        if not floored_by_solver:
            acceleration = torch.where(speed > 0, acceleration, acceleration.relu())
        return torch.stack([advance, acceleration, *others], 1)

    return field


def without_reversing(state: Tensor) -> Tensor:
    return torch.cat([state[..., :1], state[..., 1:2].relu(), state[..., 2:]], -1)
