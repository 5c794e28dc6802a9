"""Retrains the shipped models and the five fold models in place, with the default settings."""

import argparse
from pathlib import Path

import pineugode
from pineugode.models import disk
from pineugode.training.records import RECORD

ROOT = Path(__file__).parents[1]
SCENES = ("eth", "hotel", "univ", "zara1", "zara2")
# Each model's data set and folder.
MODELS = {
    "crowd": ("eth-ucy/all", ROOT / "pineugode/weights/crowd"),
    "platoon": ("ngsim-i80", ROOT / "pineugode/weights/platoon"),
    **{scene: (f"eth-ucy/{scene}", ROOT / "benchmarks/weights" / scene) for scene in SCENES},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=MODELS, help="data comes from PINEUGODE_DATA")
    for name in parser.parse_args().names:
        dataset, folder = MODELS[name]
        record = pineugode.train(dataset, folder, overwrite=True)
        # Where the data lay means nothing to whoever gets the model.
        disk.write_together(folder, {RECORD: disk.as_json(record | {"data_folder": None})})
        print(f"{name}: {record['seconds']:.0f} s, validation {record['validation']}")


if __name__ == "__main__":
    main()
