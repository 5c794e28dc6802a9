"""The one file that a command writes."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pineugode.models.disk import write_together


def named_after(source: str | Path, ending: str) -> Path:
    """In the working directory."""
    return Path(f"{Path(Path(source).absolute().name.removesuffix('.gz')).stem}-{ending}")


def claim(out: Path, overwrite: bool, inputs: Iterable[str | Path | None] = ()) -> None:
    if out.exists() and any(x and Path(x).exists() and out.samefile(x) for x in inputs):
        raise FileExistsError(f"{out} is an input; write elsewhere")
    if out.exists() and not overwrite:
        raise FileExistsError(f"{out} already exists; write elsewhere, or give --overwrite")


def encoded(figure: Any, form: str) -> bytes:
    figure.savefig(file := io.BytesIO(), format=form)
    return file.getvalue()


def write(out: Path, content: bytes) -> str:
    write_together(out.parent, {out.name: content})
    return str(out)
