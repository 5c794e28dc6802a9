"""What a search for a law can be told."""

import math
from dataclasses import dataclass

from pineugode.names import ENGINES, FORMS, OPERATORS


@dataclass(frozen=True)
class SearchOptions:
    """
    Attributes:
        searches: How many times during training the law's structure is searched. With 0, the law
            stays IDM or the social force.
        engine: "pysr" or "operon"; by default PySR wherever it is set up.
        form: "term" is the textbook law plus a found term, and "free" any formula. With "both",
            they compete.
        operators: "paper" is + - * / sqrt and one power of 2, 3 or 4. "wide" has any powers, and
            exp, log, tanh, max and min too.
        effort: Scales the number of formulas tried, and the share of large data that is used.
        timeout: Seconds that one run of the engine may take.
    """

    searches: int = 2
    engine: str | None = None
    form: str = "both"
    operators: str = "wide"
    effort: float = 1.0
    timeout: float = 120.0

    def __post_init__(self) -> None:
        for name, choices in (("engine", ENGINES), ("form", FORMS), ("operators", OPERATORS)):
            if (value := getattr(self, name)) not in choices and (value or name != "engine"):
                raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
        if self.searches < 0:
            raise ValueError(f"searches must be zero or more, not {self.searches}")
        for name in ("effort", "timeout"):
            if not 0 < getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be positive, not {getattr(self, name)}")
