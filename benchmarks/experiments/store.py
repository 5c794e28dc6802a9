"""A folder of finished results, from which an interrupted run goes on."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from pineugode.models import disk

Result = dict[str, Any]
_RESULT = "result.json"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def once(self, name: str, compute: Callable[[], Result]) -> Result:
        """What `compute` gives, or gave. Of workers that want the same result, one computes it."""
        (folder := self.folder / name).mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (folder / _RESULT).exists():
                disk.write_together(folder, {_RESULT: disk.as_json(compute())})
        return json.loads((folder / _RESULT).read_bytes())

    def finished(self) -> dict[str, Result]:
        paths = sorted(self.folder.glob(f"*/{_RESULT}"))
        return {path.parent.name: json.loads(path.read_bytes()) for path in paths}
