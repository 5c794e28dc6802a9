"""Time IDM and the social force as typed formulas, beside their built-in kernels."""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from solvers.timing import medians_ms
from torch import Tensor

from pineugode import ops
from pineugode.data.synthetic import IDM_TRUTH
from pineugode.physics import IDM, SocialForce

Rollout = Callable[[], Tensor]


def platoons(count: int, device: str) -> tuple[Rollout, Rollout]:
    """Of 8 cars, for 600 Euler steps."""
    clock = 0.1 * torch.arange(601.0, device=device)[:, None].expand(-1, count)
    leader = torch.stack([15 * clock - 4 * torch.cos(clock / 2), 15 + 2 * torch.sin(clock / 2)], -1)
    position = -25 * torch.arange(1.0, 9).repeat(count) + 4 * torch.rand(8 * count)
    state = torch.stack([position, 14 + torch.rand(8 * count)], 1).to(device)
    settings = {"times": [1.0 * k for k in range(1, 61)], "leader_step": 0.1, "length": 4.5}
    settings |= {"sizes": [8] * count, "solver": ops.Solver("euler", 0.1)}
    constants = torch.tensor(IDM_TRUTH, device=device, requires_grad=True)
    law = IDM.formula_with(dict(zip(IDM.CONSTANTS, IDM_TRUTH, strict=True))).to(device)
    return (
        lambda: ops.idm_rollout(state, leader, constants, **settings),
        lambda: ops.formula_platoon_rollout(state, leader, law.program, law.values(), **settings),
    )


def crowds(count: int, device: str) -> tuple[Rollout, Rollout]:
    """Of 32 walkers, for 48 RK4 steps."""
    grid = 1.5 * torch.cartesian_prod(torch.arange(4.0), torch.arange(8.0)).repeat(count, 1)
    state = torch.cat([grid + 0.3 * torch.rand(grid.shape), torch.zeros_like(grid)], 1).to(device)
    goal = state[:, :2] + 30
    settings = {"times": [0.4 * k for k in range(1, 13)], "sizes": [32] * count}
    constants = torch.tensor([1.3, 0.5, 3.0, 0.4, 1.0, 1.0], device=device, requires_grad=True)
    drive = constants.detach()[[0, 1, 4, 5]]
    law = SocialForce.formula_with({"A": 3.0, "B": 0.4}).to(device)
    return (
        lambda: ops.social_force_rollout(state, goal, constants, **settings),
        lambda: ops.formula_crowd_rollout(
            state, goal, drive, law.program, law.values(), **settings
        ),
    )


def call(rollout: Rollout, with_gradients: bool) -> None:
    with torch.set_grad_enabled(with_gradients):
        path = rollout()
    if with_gradients:
        path.backward(path.detach())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    torch.manual_seed(0)
    print(f"{'median ms':28}{'built-in':>10}{'formula':>10}{'ratio':>7}")
    for make in (platoons, crowds):
        for count in (1, 32, 512):
            both = make(count, device)
            torch.testing.assert_close(both[0](), both[1](), atol=0.01, rtol=1e-4)
            for with_gradients in (False, True):
                built_in, typed = medians_ms(
                    [partial(call, f, with_gradients) for f in both], device
                )
                label = f"{count} {make.__name__}" + ", gradients" * with_gradients
                print(f"{label:28}{built_in:10.3f}{typed:10.3f}{typed / built_in:7.2f}", flush=True)


if __name__ == "__main__":
    main()
