"""Results as plain text."""

from typing import Any

from pineugode.cli.laws_text import notes_of, of_found_law
from pineugode.cli.scores_text import aligned, of_scores, of_validation


def of_training(record: dict[str, Any]) -> str:
    steps = record["settings"]["steps"]
    lines = [
        f"Trained on {record['dataset']} in {record['seconds']:.0f} s, on the {record['backend']} "
        f"back end, and kept step {record['best']['step']} of {steps}.",
        "",
        of_validation({record["model"]: record["validation"]}),
        *(["", _law(law, {"learnt": law["constants"]})] if (law := record["law"]) else []),
    ]
    found = [of_found_law(record["found_law"])] if record["found_law"] else []
    return "\n\n".join(["\n".join(lines), *found, *notes_of(record)])


def of_evaluation(report: dict[str, Any]) -> str:
    tables = of_scores(labelled_scores(report), report["kind"])
    return "\n\n".join([heading_of(report), *notes_of(report), *tables, *laws_of(report)])


def of_file(result: dict[str, Any]) -> str:
    return "\n\n".join([f"Wrote {result['written']}", *notes_of(result)])


def labelled_scores(report: dict[str, Any]) -> dict[str, dict[str, Any]]:
    scores, law = report["scores"], report["calibrated_law"]
    labels = {
        "model": report["model"],
        "learnt_law": "its law",
        "calibrated_physics": f"calibrated {law['name']}",
        "constant_velocity": "constant velocity",
        "codebook": "20-path codebook",
    }
    return {label: scores[key] for key, label in labels.items() if key in scores}


def laws_of(report: dict[str, Any]) -> list[str]:
    learnt, law = report["learnt_law"], report["calibrated_law"]
    constants, laws = {"calibrated": law["constants"]}, []
    if learnt and learnt["name"] == law["name"]:
        constants = {"learnt": learnt["constants"], **constants}
    elif learnt:
        laws.append(_law(learnt, {"learnt": learnt["constants"]}))
    if found := report.get("found_law"):
        laws.append(of_found_law(found))
        constants["found"] = found["constants"]
    if "true_constants" in report:
        constants["true"] = report["true_constants"]
    return [*laws, _law(law, constants)]


def heading_of(report: dict[str, Any]) -> str:
    return (
        f"{report['dataset']}, {report['split']} split, {report['protocol']} at {report['dt']} s "
        f"a step: {report['agents']:,} agents in {report['windows']:,} windows"
    )


def of_demo(result: dict[str, Any]) -> str:
    note = "These data come from the laws themselves, so a calibrated law is hard to beat here."
    pictures = "\n  ".join(["Pictures:", *result["pictures"]])
    return "\n\n\n".join([*map(of_evaluation, result["reports"]), f"{note}\n{pictures}"])


def _law(law: dict[str, Any], rows: dict[str, dict[str, float]]) -> str:
    units = law["units"]
    table = [["", *(f"{name} ({unit})" for name, unit in units.items())]]
    for label, values in rows.items():
        table.append([label, *(f"{values[name]:.3g}" if name in values else "" for name in units)])
    return "\n".join([f"{law['name']}: {law['equation']}", *[aligned(table)] * bool(units)])
