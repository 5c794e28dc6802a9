"""`pineugode report`: a run as one page that needs no other file."""

import base64
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from pineugode import plots
from pineugode.cli import outputs
from pineugode.cli.laws_text import of_found_law
from pineugode.cli.scores_text import tables_of
from pineugode.cli.text import heading_of, labelled_scores, laws_of
from pineugode.models import disk, storage
from pineugode.names import SHIPPED
from pineugode.training.evaluating import evaluation
from pineugode.training.records import FORMAT, RECORD


def report(
    run: str, out: Path | None = None, overwrite: bool = False, **options: Any
) -> dict[str, Any]:
    folder = storage.folder_of(run)
    record = disk.read_json(folder / RECORD, FORMAT)
    is_shipped = run in SHIPPED and folder != Path(run)
    out = out or (Path(f"{run}-report.html") if is_shipped else folder / "report.html")
    outputs.claim(out, overwrite)
    scores, model, source = evaluation(run, **options)
    figures = plots.run_figures(model, source.windows(scores["split"]), record)
    found = record["found_law"]
    template = files("pineugode.cli").joinpath("report.html").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        name=folder.absolute().name,
        record=record,
        report=scores,
        heading=heading_of(scores),
        tables=tables_of(labelled_scores(scores), scores["kind"]),
        laws=[*([of_found_law(found)] if found else []), *laws_of(scores)],
        pictures={
            k: base64.b64encode(outputs.encoded(x, "png")).decode() for k, x in figures.items()
        },
    )
    return {"written": outputs.write(out, page.encode()), "notes": scores["notes"]}
