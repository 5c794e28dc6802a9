"""Platoons from CommonRoad's cuts of US-101, which are too short to train on."""

import tarfile
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd
from matplotlib.path import Path as Outline

from pineugode.data import Dataset, PlatoonWindows, Tracks
from pineugode.data.tracks import Floats


def windows(i80: Dataset) -> PlatoonWindows:
    """Under I-80's protocol, and from its data folder."""
    assert i80.folder
    with tarfile.open(i80.folder / "ngsim/us101_commonroad.tar.xz") as archive:
        scenes = [
            ElementTree.parse(file).getroot() for file in map(archive.extractfile, archive) if file
        ]
    return PlatoonWindows([lane for scene in scenes for lane in lanes_of(scene)], i80.timing)


def lanes_of(scene: Element) -> list[Tracks]:
    """A car counts in a lane while its centre is there, so no window spans a lane change."""
    cars, lanes = _cars(scene), []
    for bounds in _lane_bounds(scene):
        outlines = [Outline(np.concatenate([left, right[::-1]])) for left, right in bounds]
        inside = np.any([outline.contains_points(cars[["x", "y"]]) for outline in outlines], 0)
        # The road bends by a few degrees at most, so its chord measures distances well.
        chord = bounds[-1][0][-1] - bounds[0][0][0]
        lane = cars[inside].assign(along=lambda x, to=chord: x[["x", "y"]] @ to / np.hypot(*to))
        if len(lane) and (ranks := _ranks(lane)):
            fronts = (lane["along"] + lane["length"] / 2).to_numpy()[:, None]
            lanes.append(Tracks(lane["car"].map(ranks).to_numpy(), lane["step"].to_numpy(), fronts))
    return lanes


def _points(element: Element, path: str) -> Floats:
    points = element.findall(f"{path}/point")
    return np.array([[float(point.findtext(axis, "nan")) for axis in "xy"] for point in points])


def _cars(scene: Element) -> pd.DataFrame:
    """The planning problem's car has no track. Its one row keeps any platoon from spanning it."""
    rows = []
    for number, car in enumerate([*scene.iter("dynamicObstacle"), *scene.iter("planningProblem")]):
        length = float(car.findtext("shape/rectangle/length", "0"))
        for state in [*car.findall("initialState"), *car.findall("trajectory/state")]:
            step = int(state.findtext("time/exact", "0"))
            rows.append((number, step, *_points(state, "position")[0], length))
    return pd.DataFrame(rows, columns=["car", "step", "x", "y", "length"])


def _lane_bounds(scene: Element) -> list[list[tuple[Floats, Floats]]]:
    """For each lane, the left and right bounds of its lanelets, in driving order."""
    lanelets = {lanelet.get("id"): lanelet for lanelet in scene.findall("lanelet")}
    lanes = []
    for lanelet in lanelets.values():
        if lanelet.find("predecessor") is None:
            chain = [lanelet]
            while (successor := chain[-1].find("successor")) is not None:
                chain.append(lanelets[successor.get("ref")])
            lanes.append([(_points(x, "leftBound"), _points(x, "rightBound")) for x in chain])
    return lanes


def _ranks(lane: pd.DataFrame) -> dict[int, int] | None:
    """Each car's place from the front, or None if cars overtake each other."""
    ahead: dict[int, set[int]] = defaultdict(set, {car: set() for car in lane["car"]})
    for _, cars in lane.sort_values("along", ascending=False).groupby("step")["car"]:
        for leader, follower in pairwise(cars):
            ahead[follower].add(leader)
    try:
        return {car: rank for rank, car in enumerate(TopologicalSorter(ahead).static_order())}
    except CycleError:
        return None
