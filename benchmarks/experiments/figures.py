"""PI-NeuGODE's figures: training size, the ablation, and forecasts."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from experiments import plan
from experiments.measures import test_windows
from experiments.plan import OURS, Job
from experiments.store import Store
from experiments.tables import Tables
from pineugode import load
from pineugode.data import CrowdWindows
from pineugode.plots import crowd_figure, platoon_figure

_DRAWN = [
    *(Job(model, data) for data in ("ngsim-i80", "social-force") for model in ("social-gan", OURS)),
    *(Job(OURS, data) for data in ("eth-ucy/hotel", "eth-ucy/zara1")),
]


def figures(store: Store) -> Iterator[tuple[str, Figure]]:
    results = store.finished()
    yield "training-size", _training_size(Tables(results))
    yield "ablation", _ablation(Tables(results))
    for job in _DRAWN:
        if job.name in results:
            model, windows = load(store.folder / job.name), test_windows(job.dataset, None)
            if isinstance(windows, CrowdWindows):
                yield job.name, crowd_figure(model, windows)
            else:
                yield job.name, platoon_figure(model, windows)


def _training_size(tables: Tables) -> Figure:
    figure, shares = Figure(figsize=(9, 3.4), layout="constrained"), (*plan.SHARES, 1.0)
    for axes, data in zip(figure.subplots(1, 2), plan.SIZE_SETS, strict=True):
        for model in plan.SIZE_MODELS:
            errors = [tables.values([Job(model, data, share=x)], ["mse"])[0] for x in shares]
            axes.plot(shares, errors, "o-", label=model)
        axes.set(
            title=data, xscale="log", xlim=(0.015, 1.3), ylabel="test MSE (m²)", ylim=(0, None)
        )
        axes.set_xticks(shares, [f"{share:.0%}" for share in shares])
        axes.set_xlabel("share of the training windows")
        axes.legend(frameon=False)
    return figure


def _ablation(tables: Tables) -> Figure:
    figure = Figure(figsize=(7, 2.2), layout="constrained")
    axes, names = figure.subplots(), [OURS, *plan.PHYSICS_ABLATION, "pi-lstm"]
    errors = [tables.values([job], ["mse"])[0] for job in plan.EXPERIMENTS["physics-ablation"]]
    axes.bar_label(axes.barh(names, errors), fmt="%.4f", padding=3)
    axes.set(xlabel="test MSE (m²) on synthetic crowds", xmargin=0.15)
    axes.invert_yaxis()
    return figure
