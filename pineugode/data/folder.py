"""Where the named sets' files are."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def data_folder(given: str | Path | None = None) -> Path:
    folder = given or os.environ.get("PINEUGODE_DATA") or user_cache_path("pineugode") / "data"
    return Path(folder).expanduser().resolve()
