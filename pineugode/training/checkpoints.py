"""Unfinished training as one file: JSON beside tensors, so that reading it runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from pineugode.models.disk import write_together

FORMAT = 1
CHECKPOINT = "checkpoint.safetensors"
_JSON, _DIGEST, _TENSOR = "json", "sha256", "$tensor"

State = dict[str, Any]


def write(path: Path, state: State) -> None:
    """`state` is whatever JSON holds, with tensors anywhere in it."""
    tensors: dict[str, Tensor] = {}

    def set_aside(tensor: Tensor) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        return {_TENSOR: name}

    text = json.dumps({"format": FORMAT, **state}, default=set_aside)
    content = safetensors.torch.save(tensors, {_JSON: text, _DIGEST: _digest(text, tensors)})
    write_together(path.parent, {path.name: content})


def read(path: Path) -> State:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header, names = file.metadata(), file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
        written_as = json.loads(header[_JSON])["format"]
        if written_as == FORMAT and _digest(header[_JSON], tensors) != header[_DIGEST]:
            raise ValueError("its content does not match its hash")
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged ({error}); overwrite to start afresh") from error
    if written_as != FORMAT:
        raise ValueError(
            f"{path} has the format {written_as}, and this pineugode reads {FORMAT}; go on with "
            "the release that wrote it, or overwrite to start afresh"
        )
    return json.loads(
        header[_JSON], object_hook=lambda own: tensors[own[_TENSOR]] if _TENSOR in own else own
    )


def _digest(text: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(tensors):
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
