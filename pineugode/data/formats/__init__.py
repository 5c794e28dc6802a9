"""Reads tracks in any known format. docs/tracks.md lists them."""

from pineugode.data.formats.sources import Source, read_tracks

__all__ = ["Source", "read_tracks"]
