"""Scores as tables of plain text."""

from typing import Any

Rows = dict[str, dict[str, Any]]
# For each key, its heading and its format.
Columns = dict[str, tuple[str, str]]


def _in_units(**headings: str) -> Columns:
    """In metres, and in the units of the sets that have their own."""
    units = (("", "m", ".3f"), ("_px", "px", ".2f"), ("_ft", "ft", ".3f"))
    return {
        key + suffix: (f"{heading} ({unit})", form)
        for suffix, unit, form in units
        for key, heading in headings.items()
    }


SINGLE_GUESS: Columns = {
    "mse": ("MSE (m^2)", ".3f"),
    "mae": ("MAE (m)", ".3f"),
    **_in_units(ade="ADE", fde="FDE"),
}
BEST_OF_K: Columns = {
    "samples": ("K", "d"),
    **_in_units(min_ade="minADE", min_fde="minFDE"),
    "jade": ("JADE (m)", ".3f"),
    "jfde": ("JFDE (m)", ".3f"),
    "miss_rate": ("missed", ".1%"),
}
SPREAD: Columns = {
    "kde_nll": ("KDE-NLL", ".2f"),
    "region": ("region", "s"),
    "nominal_coverage": ("nominal", ".0%"),
    "coverage": ("covered", ".1%"),
    "final_coverage": ("at the end", ".1%"),
    "area": ("area (m^2)", ".2f"),
}
COLLISIONS: Columns = {
    "collisions": ("guess", ".1%"),
    "sample_collisions": ("samples", ".1%"),
    "joint_collisions": ("joint", ".1%"),
}
WALKER_COLLISIONS: Columns = COLLISIONS | {
    key.replace("collisions", "segment_collisions"): (f"{heading}*", form)
    for key, (heading, form) in COLLISIONS.items()
}
CAR_COLLISIONS: Columns = COLLISIONS | {
    "new_collisions": ("new*", "d"),
    "new_collisions_from_overlap": ("of those**", "d"),
}


def of_validation(rows: Rows) -> str:
    columns = SINGLE_GUESS | {"collisions": ("collisions", ".1%")}
    return aligned(_table("validation", _with_recording(rows), columns))


def of_scores(rows: Rows, kind: str) -> list[str]:
    return [f"{aligned(cells)}\n{legend}".rstrip() for cells, legend in tables_of(rows, kind)]


def tables_of(rows: Rows, kind: str) -> list[tuple[list[list[str]], str]]:
    """Each table's cells, and its legend."""
    if kind == "crowd":
        spread, collisions = SPREAD, WALKER_COLLISIONS
        legend = "* between steps too"
    else:
        spread, collisions = SPREAD | {"area": ("length (m)", ".2f")}, CAR_COLLISIONS
        legend = "* windows in which the recording has none  ** overlapping when last observed"
    return [
        (_table("single guess", rows, SINGLE_GUESS), ""),
        (_table("best of K", rows, BEST_OF_K), ""),
        (_table("spread", rows, spread), ""),
        (_table("collisions", _with_recording(rows), collisions), legend),
    ]


def aligned(table: list[list[str]]) -> str:
    width = max(24, *(len(row[0]) + 1 for row in table))
    lines = (f"{label:{width}}" + "".join(f"{x:>12}" for x in cells) for label, *cells in table)
    return "\n".join(line.rstrip() for line in lines)


def _with_recording(rows: Rows) -> Rows:
    first = next(iter(rows.values()))
    keys = ("collisions", "segment_collisions")
    return rows | {"the data": {key: first.get(f"recorded_{key}") for key in keys}}


def _table(title: str, rows: Rows, columns: Columns) -> list[list[str]]:
    """Rows and columns that would be empty are left out."""
    used = {k: c for k, c in columns.items() if any(r.get(k) is not None for r in rows.values())}
    table = [[title, *(heading for heading, _ in used.values())]]
    for name, row in rows.items():
        cells = ["" if row.get(k) is None else format(row[k], c[1]) for k, c in used.items()]
        if any(cells):
            table.append([name, *cells])
    return table
