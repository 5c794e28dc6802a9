"""How the network's weights and the law's constants follow their gradients."""

import math

import torch
from torch import nn
from torch.optim import Optimizer

from pineugode.models import Forecaster
from pineugode.physics import Law
from pineugode.training.muon import Muon
from pineugode.training.settings import Settings

LAW_LEARNING_RATE = 0.03
_LEAST_HIDDEN = 16


def network_optimisers(model: Forecaster, settings: Settings) -> list[Optimizer]:
    """Only matrices decay. Muon takes those of the layers that are neither thin nor an output."""
    hidden: list[nn.Parameter] = []
    other, rest = [], []
    for name, module in model.named_modules():
        for parameter in () if name.split(".")[0] == "law" else module.parameters(recurse=False):
            if not isinstance(module, nn.Linear) or parameter.dim() == 1:
                rest.append(parameter)
            elif min(parameter.shape) < _LEAST_HIDDEN or name.endswith(("head", "output")):
                other.append(parameter)
            else:
                (hidden if settings.muon else other).append(parameter)
    rate, decay = settings.learning_rate, settings.weight_decay
    groups = [{"params": other, "weight_decay": decay}, {"params": rest, "weight_decay": 0}]
    adam = torch.optim.AdamW(groups, rate, fused=True)
    return [adam, Muon(hidden, rate, decay)] if hidden else [adam]


def law_optimiser(law: Law) -> Optimizer:
    # A formula's numbers have no bounds, and often nearly cancel each other.
    groups = [
        {"params": parameter, "lr": LAW_LEARNING_RATE / (1 if parameter is law.unbounded else 10)}
        for parameter in law.parameters()
    ]
    return torch.optim.Adam(groups, fused=True)


def clip(groups: list[list[nn.Parameter]]) -> bool:
    """Limit each group's gradient to a norm of 1. Return whether all of them are finite."""
    gradients = [[p.grad for p in group if p.grad is not None] for group in groups]
    gradients = [own for own in gradients if own]
    norms = torch.stack(
        [torch.stack(torch._foreach_norm(own)).norm() for own in gradients]
    ).tolist()
    for own, norm in zip(gradients, norms, strict=True):
        if norm > 1:
            torch._foreach_div_(own, norm)
    return math.isfinite(sum(norms))


def take_step(optimisers: list[Optimizer], step: int, steps: int) -> None:
    """A linear warm-up over a tenth of the run, under a cosine decay.

    The schedule is applied here, so that a new law's optimiser joins it where it stands.
    """
    rate = min(1, 10 * (step + 1) / steps) * (1 + math.cos(math.pi * step / steps)) / 2
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"] = rate * group.setdefault("initial_lr", group["lr"])
        optimiser.step()
