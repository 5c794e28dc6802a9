"""A model on disk: a folder with model.json and model.safetensors. Loading runs no stored code."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from pineugode.data import Timing
from pineugode.formulas import Formula
from pineugode.models.disk import settle, write_together
from pineugode.models.registry import Model, class_of
from pineugode.names import SHIPPED
from pineugode.physics import CarLaw, PairLaw, law_of

FORMAT = 3
DESCRIPTION, WEIGHTS = "model.json", "model.safetensors"


def as_json(content: dict[str, Any]) -> bytes:
    return json.dumps(content, indent=1).encode() + b"\n"


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    settle(path.parent)
    if not path.is_file():
        raise FileNotFoundError(
            f"{path.parent} has no {path.name}; give the folder of a training run"
        )
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = content["format"] > newest_format
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from error
    if is_newer:
        raise ValueError(f"{path} has the newer format {content['format']}; upgrade pineugode")
    return content


def files_of(model: Model) -> dict[str, bytes]:
    weights = safetensors.torch.save(
        {k: v.cpu().contiguous() for k, v in model.state_dict().items()}
    )
    law = model.law
    description = {
        "format": FORMAT,
        "kind": model.KIND,
        "timing": asdict(model.timing),
        "config": asdict(model.config),
        "formula": law.formula.source() if isinstance(law, CarLaw | PairLaw) else None,
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
    }
    return {WEIGHTS: weights, DESCRIPTION: as_json(description)}


def save(model: Model, folder: str | Path) -> None:
    """Write a model into `folder`, replacing any that is there."""
    write_together(Path(folder), files_of(model))


def folder_of(name_or_path: str | Path) -> Path:
    """A shipped model's folder, unless the working directory has a model of that name."""
    settle(Path(name_or_path))
    is_shipped = name_or_path in SHIPPED and not Path(name_or_path, DESCRIPTION).exists()
    return (
        Path(__file__).parents[1] / "weights" / name_or_path if is_shipped else Path(name_or_path)
    )


def load(name_or_path: str | Path) -> Model:
    """Open "crowd", "platoon", a saved model or a training run, on the CPU."""
    folder = folder_of(name_or_path)
    description = read_json(folder / DESCRIPTION, FORMAT)
    weights = (folder / WEIGHTS).read_bytes()
    if hashlib.sha256(weights).hexdigest() != description.get("weights_sha256"):
        raise ValueError(f"{folder / WEIGHTS} is damaged, or belongs to another {DESCRIPTION}")
    try:
        kind: Any = class_of(description["kind"])
        # Built without memory, so that sizes in the description are not trusted.
        with torch.device("meta"):
            model: Model = kind(
                Timing(**description["timing"]), kind.CONFIG(**description["config"])
            )
        if formula := description.get("formula"):
            model.law = law_of(Formula(**formula), model.timing)
        model.load_state_dict(safetensors.torch.load(weights), assign=True)
    except (
        KeyError,
        TypeError,
        AttributeError,
        RuntimeError,
        safetensors.SafetensorError,
    ) as error:
        raise ValueError(
            f"{folder / DESCRIPTION} does not describe its weights: {error!r}"
        ) from error
    return model.eval()
