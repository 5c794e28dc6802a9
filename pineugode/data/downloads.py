"""Public recordings: their terms, and those that can be fetched from a pinned address."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from pineugode.extras import require


class Offer(NamedTuple):
    name: str
    terms: str
    where: str
    # For each path in the data folder, its address and SHA-256. Empty: it must be got by hand.
    files: dict[str, tuple[str, str]]

    def missing_from(self, folder: Path) -> list[str]:
        return [x for x in self.files if not any((folder / (x + z)).exists() for z in ("", ".gz"))]

    def state_in(self, folder: Path) -> str:
        if not self.files:
            return "to be got by hand"
        return "can be fetched" if self.missing_from(folder) else "present"


def catalogue() -> dict[str, Offer]:
    entries = tomllib.loads(files("pineugode.data").joinpath("downloads.toml").read_text("utf-8"))
    return {name: _offer(name, entry) for name, entry in entries.items()}


def _offer(name: str, entry: dict[str, Any]) -> Offer:
    pinned = {
        f"{part['into']}/{file}": (part["address"] + quote(file), digest)
        for part in entry.get("parts", [])
        for file, digest in part["sha256"].items()
    }
    return Offer(name, entry["terms"], entry["where"], pinned)


def offer_named(name: str) -> Offer:
    """Also by the name of one of its sets, such as eth-ucy/zara1."""
    offers = catalogue()
    if (offer := offers.get(name.partition("/")[0].lower())) is None:
        raise ValueError(f"name one of {', '.join(offers)}, not {name!r}")
    return offer


def fetch(offer: Offer, folder: Path) -> None:
    """A file that is already there is left alone, and one with a wrong checksum is not kept."""
    if not offer.files:
        raise ValueError(f"{offer.name} cannot be fetched for you. {offer.where}")
    require("fetch", "fetching")
    import pooch

    for name in offer.missing_from(folder):
        (address, digest), path = offer.files[name], folder / name
        try:
            pooch.retrieve(address, f"sha256:{digest}", path.name, path.parent)
        except OSError as error:
            raise OSError(f"could not fetch {address}; run again to go on: {error}") from error
