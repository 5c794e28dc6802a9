"""A simulation's report as plain text."""

import textwrap
from typing import Any

Report = dict[str, Any]
Rows = dict[str, str]

BROKEN_RULES = {
    "brakes_when_closing": "does not always brake when closing in",
    "keeps_gap": "does not keep its gap",
    "has_equilibrium": "lacks a steady gap that grows with speed",
}


def of_simulation(report: Report) -> str:
    blocks = [_law(report["law"])]
    if report["scenario"] == "scene":
        blocks.append(_scene(report))
    else:
        blocks.append(_ring(report) if report["scenario"] == "ring" else _platoon(report))
        blocks.append(_block("In steady traffic", _steady(report)))
    blocks += [textwrap.fill(note, 100) for note in report["notes"]]
    if report["files"]:
        blocks.append("\n  ".join(["Files:", *report["files"]]))
    return "\n\n".join(blocks)


def _block(heading: str, rows: Rows) -> str:
    return "\n".join([heading, *(f"  {label:22}{value}" for label, value in rows.items())])


def _law(law: Report) -> str:
    if "formula" in law:
        heading = f"{law['name']}: dv/dt = {law['formula']}"
    elif "pair_force" in law:
        heading = f"{law['name']}: push = {law['pair_force']}"
    else:
        heading = law["name"]
    constants = ", ".join(f"{name} = {x:.4g}" for name, x in law.get("constants", {}).items())
    return f"{heading}\n  {constants}".rstrip()


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def _both_units(speed: float) -> str:
    return f"{speed:.2f} m/s ({3.6 * speed:.1f} km/h)"


def _lane(report: Report) -> Rows:
    setup, first = report["setup"], report["first_collision"]
    collisions = "none"
    if first:
        collisions = (
            f"{report['collisions']:,}; the first by car {first['id']} at {first['time']:g} s"
        )
    return {
        "start": f"{setup['speed']:.2f} m/s, at gaps of {setup['gap']:.2f} m",
        "collisions": collisions,
        "smallest gap": f"{report['smallest_gap']:.2f} m",
        "speeds": f"{report['lowest_speed']:.2f} to {report['highest_speed']:.2f} m/s",
        "hardest braking": f"{report['hardest_braking']:.2f} m/s^2",
    }


def _platoon(report: Report) -> str:
    setup, swing = report["setup"], report["speed_swing"]
    swings = f"{swing['leader']:.2f} m/s for the leader, {swing['last_car']:.2f} for the last car"
    heading = f"{_count(setup['cars'], 'car')} behind a leader, for {setup['duration']:g} s"
    return _block(heading, {**_lane(report), "swing in speed": swings})


def _ring(report: Report) -> str:
    setup, waves = report["setup"], report["waves"]
    rows = {**_lane(report), "flow at the end": f"{report['flow']:,.0f} cars/h"}
    if waves["speed"] is None:
        rows["stop-and-go waves"] = f"none measured: {waves['reason']}"
    else:
        low, high = waves["quartiles"]
        rows["jams at the end"] = str(waves["jams"])
        rows["wave speed"] = (
            f"{_both_units(waves['speed'])}; quartiles {low:.2f} and {high:.2f} m/s, "
            f"of {waves['passages']:,} passages"
        )
    heading = (
        f"{_count(setup['cars'], 'car')} on a ring of {setup['ring_length']:,.0f} m "
        f"({setup['density']:.1f} cars/km), for {setup['duration']:g} s"
    )
    return _block(heading, rows)


def _steady(report: Report) -> Rows:
    diagram = report["fundamental_diagram"]
    flows, rows = diagram["curve"]["flow"], {}
    if not flows:
        rows["fundamental diagram"] = "none: no gap has a steady speed above zero"
    else:
        rows["capacity"] = f"none: flow has no peak, and ends at {max(flows):,.0f} cars/h"
        rows["jam density"] = "none: cars do not come to a stop"
    if diagram["capacity"]:
        rows["capacity"] = (
            f"{diagram['capacity']:,.0f} cars/h, at {diagram['critical_density']:.1f} cars/km "
            f"and {diagram['critical_speed']:.1f} m/s"
        )
    if diagram["jam_density"]:
        rows["jam density"] = f"{diagram['jam_density']:.1f} cars/km"
    if diagram["congested_slope"] is not None:
        rows["congested slope"] = _both_units(diagram["congested_slope"])
    return rows | verdicts(report["assessment"])


def verdicts(assessment: Report) -> Rows:
    rows = {}
    broken = [words for rule, words in BROKEN_RULES.items() if not assessment[rule]]
    if assessment["fastest_steady_speed"] is None:  # so there was nowhere to judge its braking
        broken = ["has no steady gap at any speed"]
    rows["rational"] = f"no: it {', and '.join(broken)}" if broken else "yes"
    if ranges := [f"{low:.1f} to {high:.1f}" for low, high in assessment["unstable_speeds"]]:
        rows["string-stable"] = f"not from {' or '.join(ranges)} m/s"
    elif assessment["string_stable"]:
        rows["string-stable"] = f"yes, up to {assessment['fastest_steady_speed']:.1f} m/s"
    return rows


def _scene(report: Report) -> str:
    setup = report["setup"]
    times = [time for time in report["arrival_times"] if time is not None]
    span = f", after {min(times):g} to {max(times):g} s" if times else ""
    close = (
        f"{report['collisions']} walkers came within {report['collision_distance']} m of another"
    )
    rows = {
        "arrived": f"{report['arrived']:,} of {setup['walkers']:,}{span}",
        "highest speed": f"{report['highest_speed']:.2f} m/s",
        "collisions": close if report["collisions"] else "none",
    }
    if report["smallest_distance"] is not None:
        rows["smallest distance"] = f"{report['smallest_distance']:.2f} m between centres"
    if setup["walls"]:
        rows["nearest to a wall"] = f"{report['smallest_wall_distance']:.2f} m"
        rows["through a wall"] = _count(report["through_walls"], "walker")
    heading = _count(setup["walkers"], "walker") + " among walls" * bool(setup["walls"])
    return _block(f"{heading}, for {setup['duration']:g} s", rows)
