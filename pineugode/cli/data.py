"""`pineugode data list` and `pineugode data fetch`."""

import sys
import textwrap
from pathlib import Path
from typing import Any

from pineugode.data import downloads
from pineugode.data.folder import data_folder
from pineugode.names import FETCHED


def data(action: str, name: str | None = None, data: Path | None = None) -> dict[str, Any]:
    folder, offers = data_folder(data), downloads.catalogue()
    if action == "fetch" and name is None:
        raise ValueError(f"say what to fetch: {', '.join(FETCHED)}")
    if name is not None:
        offer = downloads.offer_named(name)
        offers = {offer.name: offer}
    if action == "fetch":
        print(_wrapped(f"Terms of {offer.name}: {offer.terms}"), file=sys.stderr)
        downloads.fetch(offer, folder)
    sets = [
        {"name": x.name, "state": x.state_in(folder), "terms": x.terms, "where": x.where}
        for x in offers.values()
    ]
    return {"folder": str(folder), "sets": sets}


def of_data(result: dict[str, Any]) -> str:
    blocks = [
        "\n".join([f"{own['name']}: {own['state']}", *map(_wrapped, (own["where"], own["terms"]))])
        for own in result["sets"]
    ]
    return "\n\n".join([f"The data folder is {result['folder']}.", *blocks])


def _wrapped(text: str) -> str:
    return textwrap.indent(
        textwrap.fill(text, 98, break_long_words=False, break_on_hyphens=False), "  "
    )
