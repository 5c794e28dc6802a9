"""The README's chart: how many times longer than ours each peer takes."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

STYLES = {
    "jax": ("JAX", "o", "#0072b2"),
    "torch.compile": ("torch.compile", "s", "#e69f00"),
    "torchdiffeq": ("torchdiffeq", "D", "#cc79a7"),
    "warp": ("Warp", "^", "#009e73"),
}


def draw(report: dict[str, Any], file: Path) -> None:
    rows = report["rows"]
    cases = list(dict.fromkeys((row["workload"], row["size"]) for row in rows))
    figure = Figure(figsize=(9, 1.4 + 0.3 * len(cases)), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    drawn: dict[str, list[float]] = {}
    for row in rows:
        panel, y = panels[int(row["gradients"])], cases.index((row["workload"], row["size"]))
        ratios = {name: ms / row["ms"] for name, ms in row["peers_ms"].items() if name in STYLES}
        for name, ratio in ratios.items():
            panel.plot(ratio, y, STYLES[name][1], color=STYLES[name][2], markersize=6)
            drawn.setdefault(name, []).append(ratio)
        lead = f"{min(ratios.values()):.1f}\N{MULTIPLICATION SIGN}" if ratios else ""
        panel.text(1.01, y, lead, va="center", weight="bold", transform=panel.get_yaxis_transform())

    everything = [1.0, *(ratio for ratios in drawn.values() for ratio in ratios)]
    for panel, title in zip(panels, ("Forward", "With gradients"), strict=True):
        panel.set(xscale="log", xlim=(min(everything) / 1.5, max(10, 1.5 * max(everything))))
        panel.set_title(title, fontsize=11)
        panel.set_xlabel("Peer's time / pineugode's")
        panel.text(1.01, 1.01, "Lead", weight="bold", transform=panel.transAxes)
        panel.axvline(1, color="black", linewidth=1.2)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter("")
        panel.grid(color="0.9")
        panel.tick_params(axis="y", length=0)
        panel.spines[["top", "right", "left"]].set_visible(False)
    panels[0].set_yticks(range(len(cases)), [f"{name}, {size}" for name, size in cases])
    panels[0].set_ylim(len(cases) - 0.5, -0.5)

    handles = [Line2D([], [], color="black", label="pineugode")]
    for name, (label, marker, color) in STYLES.items():
        if name in drawn:
            handles.append(Line2D([], [], linestyle="", marker=marker, color=color, label=label))
    title = _machine(report)
    figure.legend(handles=handles, loc="outside lower center", ncols=5, frameon=False, title=title)
    # Text stays text, and the same figures give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig(file, dpi=110, metadata={"Date": None} if file.suffix == ".svg" else None)


def _machine(report: dict[str, Any]) -> str | None:
    if not (machine := report.get("machine")):
        return None
    on_cpu = report["rows"][0]["device"] == "cpu"
    return machine["name"] + (f", {machine['threads']} threads" if on_cpu else "")
