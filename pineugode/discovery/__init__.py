"""Finding a law: engines propose formulas, and the library refits, prunes and selects them."""

from pineugode.discovery.finder import Finder
from pineugode.discovery.options import SearchOptions

__all__ = ["Finder", "SearchOptions"]
