"""The finished results as one JSON file, tables and figures, and their copies in the docs."""

import re
import shutil
from pathlib import Path

from experiments.figures import figures
from experiments.store import Store
from experiments.tables import Tables
from pineugode.models import disk

RESULTS, TABLES = "papers.json", "tables.md"


def write(store: Store, seconds: float | None) -> None:
    results = store.finished()
    runs = {name: result for name, result in results.items() if not name.startswith("pace_")}
    text = "\n\n".join(f"## {name}\n\n{table}" for name, table in Tables(results).all().items())
    everything = disk.as_json({"budget_seconds": seconds, "runs": runs})
    disk.write_together(store.folder, {RESULTS: everything, TABLES: f"{text}\n".encode()})
    for name, figure in figures(store):
        figure.savefig(store.folder / f"{name}.png", dpi=80)


def publish(store: Store, root: Path) -> None:
    """In docs/papers.md, the table after each ``<!-- name -->`` is replaced."""
    shutil.copy(store.folder / RESULTS, root / "benchmarks/results")
    (root / "docs/papers").mkdir(exist_ok=True)
    for picture in store.folder.glob("*.png"):
        shutil.copy(picture, root / "docs/papers")
    page, tables = root / "docs/papers.md", Tables(store.finished()).all()
    text = re.sub(
        r"<!-- (\w+) -->\n(\n(\|.*\n)+)?",
        lambda match: f"<!-- {match[1]} -->\n\n{tables[match[1]]}\n",
        page.read_text("utf-8"),
    )
    page.write_text(text, "utf-8")
