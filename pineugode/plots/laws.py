"""A found law beside the textbook's, and the front that it was chosen from."""

from typing import Any

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pineugode.formulas import Formula

_LABELS = {
    "s": ("gap", "m"),
    "d": ("distance", "m"),
    "v": ("speed", "m/s"),
    "dv": ("closing speed", "m/s"),
}


def law_figure(law: dict[str, Any]) -> Figure:
    """Draw what `pineugode.discover` returns, or a training record's "found_law"."""
    ranges = law["ranges"]
    figure = Figure(figsize=(3.6 * (len(ranges) + 1), 3.9), dpi=130, layout="constrained")
    *panels, front = figure.subplots(1, len(ranges) + 1)
    for axes, name in zip(panels, ranges, strict=True):
        _draw_slice(axes, law, name)
        axes.update_datalim([(ranges[name][1], 0)])  # so that a level line looks level
    panels[0].set_ylabel("push (m/s²)" if "pair_force" in law else "acceleration (m/s²)")
    panels[0].legend(frameon=False)
    _draw_front(front, law)
    text = law.get("pair_force", law["formula"])
    figure.suptitle(str(Formula(text, variables=list(ranges)).rounded(3)), fontsize=11)
    return figure


@torch.no_grad()
def _draw_slice(axes: Axes, law: dict[str, Any], name: str) -> None:
    """Along one variable, a little beyond the data's range, with the others at their medians."""
    ranges, (low, _, high) = law["ranges"], law["ranges"][name]
    margin = 0.15 * (high - low)
    along = torch.linspace(low - margin if name == "dv" else 0.7 * low, high + margin, 200)
    # Half of all pairs are too far apart to push.
    held = {key: 2 * x[0] if key == "d" else x[1] for key, x in ranges.items()}
    for label, entry, style in (("found", law, "C0-"), (None, law["textbook"], "k--")):
        formula = Formula(entry.get("pair_force", entry["formula"]), variables=list(ranges))
        values = formula(*(along if key == name else held[key] for key in ranges))
        axes.plot(along, values.clamp(min=-9), style, label=label or entry["physics"])
    axes.axvspan(low, high, facecolor="0.93", edgecolor="0.8", zorder=0, label="99% of the data")
    others = [f"{key} = {x:.2f} {_LABELS[key][1]}" for key, x in held.items() if key != name]
    axes.set_xlabel("{} ({})".format(*_LABELS[name]))
    axes.set_title(", ".join(others), fontsize=9)


def _draw_front(axes: Axes, law: dict[str, Any]) -> None:
    sizes, errors = ([entry[key] for entry in law["front"]] for key in ("size", "validation_mse"))
    axes.semilogy(sizes, errors, "o-", color="0.5", drawstyle="steps-post", label="front")
    axes.plot(law["size"], law["validation_mse"], "C0*", markersize=16, label="found")
    textbook = law["textbook"]
    axes.plot(textbook["size"], textbook["validation_mse"], "kx", label=textbook["physics"])
    axes.set(xlabel="size (operations)", ylabel="validation MSE (m²)")
    axes.locator_params("x", integer=True)
    axes.legend(frameon=False)
