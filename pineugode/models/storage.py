"""A model on disk: a folder with model.json and model.safetensors. Loading runs no stored code."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor

from pineugode.memory import expect_room
from pineugode.models.description import FORMAT, SEAL, built, described, seal_of
from pineugode.models.disk import as_json, read_json, settle, write_together
from pineugode.models.registry import Model
from pineugode.names import SHIPPED

DESCRIPTION, WEIGHTS = "model.json", "model.safetensors"


def files_of(model: Model) -> dict[str, bytes]:
    tensors = {name: x.cpu().contiguous() for name, x in model.state_dict().items()}
    _expect_finite(tensors, "cannot save the model")
    weights = safetensors.torch.save(tensors)
    description = described(model) | {"weights_sha256": hashlib.sha256(weights).hexdigest()}
    return {WEIGHTS: weights, DESCRIPTION: as_json(description | {SEAL: seal_of(description)})}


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
    path = folder / DESCRIPTION
    description = read_json(path, FORMAT)
    if description["format"] < FORMAT:
        raise ValueError(f"{path} has the old format {description['format']}; train it again")
    if SEAL in description and description[SEAL] != seal_of(description):
        raise ValueError(f"{path} was changed after saving; if on purpose, delete its {SEAL}")
    tensors = _weights(folder / WEIGHTS, description.get("weights_sha256"))
    try:
        model = built(description)
        model.load_state_dict(tensors, assign=True)
    # Torch's modules refuse sizes with any of these, and Python refuses values of another type.
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"{path} does not describe its weights: {reason[:400]}") from error
    return model.eval()


def _weights(path: Path, digest: object) -> dict[str, Tensor]:
    if not path.is_file():
        raise FileNotFoundError(f"{path.parent} has no {path.name}; copy the model's whole folder")
    expect_room(2 * path.stat().st_size, str(path), "check that it is the right file")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != digest:
        raise ValueError(f"{path} is damaged, or belongs to another {DESCRIPTION}")
    try:
        tensors = safetensors.torch.load(content)
    except (safetensors.SafetensorError, KeyError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    _expect_finite(tensors, f"{path} is damaged")
    return tensors


def _expect_finite(tensors: Mapping[str, Tensor], problem: str) -> None:
    for name, tensor in tensors.items():
        if not (tensor.is_floating_point() and tensor.float().isfinite().all()):
            raise ValueError(f"{problem}: {name} must hold finite floating-point numbers")
