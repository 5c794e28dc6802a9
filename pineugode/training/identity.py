"""All that decides what a run learns, so that only the same run goes on from a checkpoint."""

import json
from dataclasses import asdict
from typing import Any

from pineugode.data import Dataset
from pineugode.names import DATASETS
from pineugode.training.forms import Form

Identity = dict[str, Any]


def identity_of(source: Dataset, form: Form) -> Identity:
    """Users' files count by their content, as another machine may keep them elsewhere."""
    files = source.hashes("train") | source.hashes("validation")
    identity = {
        "dataset": source.name if source.name in DATASETS else "a file",
        **{f"the hash of {name}": digest for name, digest in files.items()},
        **source.reading.given,
        "protocol": source.protocol.name,
        **asdict(source.timing),
        "model": form.name,
        "the hash of the model to start from": form.start and form.lineage[0]["weights_sha256"],
        **asdict(form.config),
        **asdict(form.settings),
        **asdict(form.search),
    }
    # A run may move to another device, or be given more time.
    del identity["device"], identity["timeout"]
    return json.loads(json.dumps(identity))


def differences(theirs: Identity, ours: Identity) -> str:
    """Empty if there are none. Another model or data set differs in much that follows from it."""
    names = [name for name in theirs | ours if theirs.get(name) != ours.get(name)]
    names = [name for name in names if name in ("dataset", "model")] or names
    return "; ".join(
        f"{name} is {_short(theirs.get(name))} there and {_short(ours.get(name))} here"
        for name in names
    )


def _short(value: Any) -> str:
    return "absent" if value is None else f"{value!s:.40}"
