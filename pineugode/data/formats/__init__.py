"""Reads tracks in any known format. docs/tracks.md lists them."""

from pineugode.data.formats.options import Reading
from pineugode.data.formats.sources import Source, read_tracks

__all__ = ["Reading", "Source", "read_tracks"]
