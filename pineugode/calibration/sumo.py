"""A calibrated IDM as SUMO's vehicle types."""

import re
from typing import Any
from xml.etree import ElementTree

from pineugode.data.platoons import CAR_LENGTH
from pineugode.ops._platoon import MAX_BRAKING

_ATTRIBUTES = {"v0": "maxSpeed", "T": "tau", "s0": "minGap", "a": "accel", "b": "decel"}


def sumo_vtypes(report: dict[str, Any]) -> str:
    """An additional file with the type "idm", and one for each driver of a per-driver `calibrate`.

    SUMO aims at the lower of `maxSpeed` and the lane's limit.
    """
    if report["kind"] != "platoon":
        raise ValueError("only IDM exports to SUMO, but these data are of a crowd")
    root = ElementTree.Element("additional")
    types = [("idm", report)]
    # SUMO refuses most punctuation in an id; the count keeps ids apart without it.
    for k, driver in enumerate(report.get("drivers", []), 1):
        types.append((f"driver{k}_{re.sub(r'[^A-Za-z0-9.-]', '_', driver['name'])}", driver))
    for name, fit in types:
        numbers = {attribute: fit["constants"][key] for key, attribute in _ATTRIBUTES.items()}
        numbers |= {"delta": 4, "length": CAR_LENGTH, "speedFactor": 1, "speedDev": 0}
        numbers["emergencyDecel"] = max(MAX_BRAKING, numbers["decel"])
        attributes = {key: f"{number:.5g}" for key, number in numbers.items()}
        ElementTree.SubElement(root, "vType", {"id": name, "carFollowModel": "IDM", **attributes})
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"
