"""How a run's losses and validation error fell."""

from typing import Any

from matplotlib.figure import Figure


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
    axes.set(xlabel="step", title=record["dataset"])
    axes.legend(frameon=False)
    return figure
