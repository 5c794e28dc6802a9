"""How a run's losses and validation error fell."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from pineugode.names import DATASETS
from pineugode.plots.words import shown


def training_figure(record: dict[str, Any]) -> Figure:
    """Draw the record that `pineugode.train` returns and stores as run.json."""
    figure = Figure(figsize=(6, 4), dpi=130, layout="constrained")
    axes = figure.subplots()
    measure = record["selected_by"].upper()
    steps = [point["step"] for point in record["curve"]]
    for key, label in (
        ("observation_loss", "observation loss"),
        ("physics_loss", "physics loss"),
        ("validation", f"validation {measure} ({'m²' if measure == 'MSE' else 'm'})"),
    ):
        axes.semilogy(steps, [point[key] for point in record["curve"]], label=label)
    axes.plot(record["best"]["step"], record["best"]["validation"], "k*", label="kept")
    axes.set_xlabel("step")
    name = record["dataset"] if record["dataset"] in DATASETS else Path(record["dataset"]).name
    axes.set_title(shown(name), parse_math=False)
    axes.legend(frameon=False)
    return figure
