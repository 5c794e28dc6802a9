"""Compare forms of the crowd field in plain PyTorch, on the validation split of eth-ucy/zara1.

Each form differs from the fused one in one way. All take Euler steps, to keep this affordable.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from pineugode import ops
from pineugode.data import Timing, open_dataset
from pineugode.evaluation import score
from pineugode.models import CrowdConfig, CrowdModel
from pineugode.training import default_settings, fit


@dataclass(frozen=True)
class Form:
    activation: Callable[[Tensor], Tensor] = ops.ramp
    radius: float = CrowdConfig.radius
    # Of relative position (2), relative velocity (2) and distance.
    edge_features: tuple[int, ...] = (1, 1, 1, 1, 1)
    with_sender: bool = True
    normalised: bool = True


FORMS = {
    "as fused": Form(),
    "no interaction": Form(radius=1e-6),
    "distance only": Form(edge_features=(0, 0, 0, 0, 1)),
    "no sender term": Form(with_sender=False),
    "plain sum": Form(normalised=False),
    "radius 6 m": Form(radius=6.0),
    "tanh": Form(activation=torch.tanh),
    "ReLU": Form(activation=torch.relu),
}


class Field(nn.Module):
    def __init__(self, model: CrowdModel, form: Form, heading: Tensor, sizes: list[int]) -> None:
        super().__init__()
        self.model, self.form, self.heading = model, form, heading
        same_scene = torch.block_diag(*(torch.ones(n, n, dtype=torch.bool) for n in sizes))
        self.pairs = same_scene.fill_diagonal_(False).nonzero().T

    def forward(self, _: Tensor, state: Tensor) -> Tensor:
        model, form, heading, motion = self.model, self.form, self.heading, state[:, :4]
        apart = state.detach()[self.pairs, :2].diff(dim=0)[0].norm(dim=1)
        to, source = self.pairs[:, apart < form.radius]
        relative = motion.index_select(0, source) - motion.index_select(0, to)
        squared = relative[:, :2].square().sum(1, keepdim=True)
        seen = ops.into_frame(relative.unflatten(1, (2, 2)), heading[to, None]).flatten(1)
        edge = torch.cat([seen, (squared + 1e-4).sqrt()], 1) * torch.tensor(form.edge_features)
        features = torch.cat([ops.into_frame(state[:, 2:4], heading), state[:, 4:]], 1)
        signal = model.receiver(features).index_select(0, to) + model.edge(edge)
        if form.with_sender:
            signal = signal + model.sender(features).index_select(0, source)
        weight = (1 - squared / form.radius**2).square()
        inbox = torch.zeros(len(state), signal.shape[1])
        inbox = inbox.index_add(0, to, weight * form.activation(signal))
        if form.normalised:
            inbox = inbox / torch.ones(len(state), 1).index_add(0, to, weight)
        slope = model.output(form.activation(model.hidden(torch.cat([features, inbox], 1))))
        return torch.cat([state[:, 2:4], ops.into_frame(slope[:, :2], -heading), slope[:, 2:]], 1)


class Variant(CrowdModel):
    def __init__(self, timing: Timing, form: Form) -> None:
        super().__init__(timing, CrowdConfig(method="euler"))
        self.form = form

    def roll_out(self, start: Tensor, heading: Tensor, sizes: list[int]) -> Tensor:
        field = Field(self, self.form, heading, sizes)
        return ops.field_rollout(start, field, self.timing.forecast_times, solver=self.solver)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows here")
    args = parser.parse_args()

    dataset = open_dataset("eth-ucy/zara1")
    training, validation = dataset.windows("train"), dataset.windows("validation")
    settings = default_settings(dataset, steps=args.steps, beta=0.0, collocation=1)
    rows = []
    for name, form in FORMS.items():
        torch.manual_seed(0)
        model = Variant(dataset.timing, form)
        fit(model, training, validation, settings, progress=False)
        scores = score(model, validation)
        print(f"{name:16} ADE {scores['ade']:.3f}  FDE {scores['fde']:.3f}", flush=True)
        rows.append({"form": name, "ade": round(scores["ade"], 4), "fde": round(scores["fde"], 4)})
    if args.json:
        args.json.write_text(json.dumps({"steps": args.steps, "rows": rows}, indent=1) + "\n")


if __name__ == "__main__":
    main()
