"""Scores the five fold models on ETH/UCY, and prints each scene and the means over the scenes."""

import argparse
import json
from pathlib import Path

import pandas as pd
from retrain import MODELS, SCENES

import pineugode
from pineugode.names import PROTOCOLS, SPLITS

MEASURES = [
    *("min_ade", "min_fde", "ade", "fde", "jade", "jfde", "kde_nll", "miss_rate"),
    *("collisions", "joint_collisions", "joint_segment_collisions", "recorded_collisions"),
    *("coverage", "area"),
]
SETTINGS = ("protocol", "files", "windows", "exposure", "settings")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS[1:], default="validation")
    parser.add_argument("--protocol", choices=PROTOCOLS, default=PROTOCOLS[0])
    parser.add_argument("--json", type=Path, help="where to write every score")
    given = parser.parse_args()
    reports = {
        scene: pineugode.evaluate(MODELS[scene][1], split=given.split, protocol=given.protocol)
        for scene in SCENES
    }
    rows = {
        (name, scene): scores
        for scene, report in reports.items()
        for name, scores in report["scores"].items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index")[MEASURES]
    for part in (table.loc["model"], table.groupby(level=0).mean()):
        print(part.round(4).T.to_string(), end="\n\n")
    if given.json:
        kept = {
            scene: {key: report[key] for key in (*SETTINGS, "scores")}
            for scene, report in reports.items()
        }
        given.json.write_text(json.dumps({"split": given.split, **kept}, indent=1) + "\n")


if __name__ == "__main__":
    main()
