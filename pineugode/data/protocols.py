"""The ways in which papers cut ETH/UCY into windows. Scores compare only under the same one."""

from dataclasses import dataclass, replace

from pineugode.data.tracks import Timing
from pineugode.names import PROTOCOLS


@dataclass(frozen=True)
class Protocol:
    """Which windows a data set has.

    Attributes:
        timing: Their shape.
        social_gan: Drop those in which only one agent is seen throughout.
        eth_6frame: Read the original `eth` recording, and not the usual resampled one.
    """

    timing: Timing
    social_gan: bool = False
    eth_6frame: bool = False

    @property
    def name(self) -> str:
        steps = f"{self.timing.observed}+{self.timing.horizon}"
        return steps + "/social-gan" * self.social_gan + "/eth-6frame" * self.eth_6frame


def protocol_named(name: str, timing: Timing) -> Protocol:
    """One of `PROTOCOLS`, on the clock of `timing`."""
    if name not in PROTOCOLS:
        raise ValueError(f"unknown protocol {name!r}; choose from {', '.join(PROTOCOLS)}")
    steps, *options = name.split("/")
    observed, horizon = map(int, steps.split("+"))
    timing = replace(timing, observed=observed, horizon=horizon)
    return Protocol(timing, "social-gan" in options, "eth-6frame" in options)
