"""Results as plain text."""

from typing import Any

from pineugode.cli.laws_text import notes_of, of_found_law

MEASURES = {"mse": "MSE (m^2)", "mae": "MAE (m)", "ade": "ADE (m)", "fde": "FDE (m)"}


def of_training(record: dict[str, Any]) -> str:
    steps, skipped = record["settings"]["steps"], record["skipped_steps"]
    lines = [
        f"Trained on {record['dataset']} in {record['seconds']:.0f} s, on the {record['backend']} "
        f"back end, and kept step {record['best']['step']} of {steps}.",
        *([f"{skipped} steps had no finite gradient and were skipped."] if skipped else []),
        "",
        _scores("validation", {record["model"]: record["validation"]}),
        "",
        _law(record["law"], {"learnt": record["law"]["constants"]}),
    ]
    found = [of_found_law(record["found_law"])] if record["found_law"] else []
    return "\n\n".join(["\n".join(lines), *found, *notes_of(record)])


def of_evaluation(report: dict[str, Any]) -> str:
    scores, learnt, law = report["scores"], report["learnt_law"], report["calibrated_law"]
    rows = {
        report["model"]: scores["model"],
        "its law": scores["learnt_law"],
        f"calibrated {law['name']}": scores["calibrated_physics"],
        "constant velocity": scores["constant_velocity"],
    }
    constants, laws = {"calibrated": law["constants"]}, []
    if learnt["name"] == law["name"]:
        constants = {"learnt": learnt["constants"], **constants}
    else:
        laws.append(_law(learnt, {"learnt": learnt["constants"]}))
    if found := report.get("found_law"):
        laws.append(of_found_law(found))
        constants["found"] = found["constants"]
    if "true_constants" in report:
        constants["true"] = report["true_constants"]
    heading = (
        f"{report['dataset']}: single guesses for {scores['model']['agents']:,} agents in "
        f"{report['windows']:,} windows, {report['horizon']} steps of {report['dt']} s ahead"
    )
    return "\n\n".join([heading, _scores(report["split"], rows), *laws, _law(law, constants)])


def of_demo(result: dict[str, Any]) -> str:
    note = "These data come from the laws themselves, so a calibrated law is hard to beat here."
    pictures = "\n  ".join(["Pictures:", *result["pictures"]])
    return "\n\n\n".join([*map(of_evaluation, result["reports"]), f"{note}\n{pictures}"])


def _scores(split: str, rows: dict[str, dict[str, float]]) -> str:
    first = next(iter(rows.values()))
    table = [[split, *MEASURES.values()]]
    table += [[name, *(f"{row[key]:.3f}" for key in MEASURES)] for name, row in rows.items()]
    if "collisions" in first:
        shares = ["collisions", *(f"{row['collisions']:.1%}" for row in rows.values())]
        table = [[*cells, share] for cells, share in zip(table, shares, strict=True)]
        table.append(["the data", *[""] * len(MEASURES), f"{first['recorded_collisions']:.1%}"])
    return _aligned(table)


def _law(law: dict[str, Any], rows: dict[str, dict[str, float]]) -> str:
    units = law["units"]
    table = [["", *(f"{name} ({unit})" for name, unit in units.items())]]
    for label, values in rows.items():
        table.append([label, *(f"{values[name]:.3g}" if name in values else "" for name in units)])
    return "\n".join([f"{law['name']}: {law['equation']}", *[_aligned(table)] * bool(units)])


def _aligned(table: list[list[str]]) -> str:
    lines = (f"{label:24}" + "".join(f"{cell:>12}" for cell in cells) for label, *cells in table)
    return "\n".join(line.rstrip() for line in lines)
