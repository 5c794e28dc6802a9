"""Which network a run trains."""

from dataclasses import dataclass, replace

from pineugode.data import Dataset
from pineugode.models import CrowdConfig, CrowdModel, PlatoonConfig, PlatoonModel, storage

# Enough for a simulation, and for showing the search a law.
SMALL_CROWD = CrowdConfig(
    encoder_width=64, blocks=1, dropout=0, neighbours=4, pair_width=32, radius=1.5
)


@dataclass(frozen=True)
class Form:
    """`small` is for crowds, and holds for simulated ones in any case."""

    encoder: bool = True
    physics: bool = True
    small: bool = False

    def check(self, source: Dataset) -> None:
        if source.kind == "crowd" and not self.encoder:
            raise ValueError("only the platoon model can do without its encoder")

    def new_model(self, source: Dataset) -> storage.Model:
        if source.kind == "crowd":
            config = SMALL_CROWD if self.small or not source.is_recorded else CrowdConfig()
            return CrowdModel(source.timing, replace(config, physics=self.physics))
        config_of_cars = PlatoonConfig(encoder=self.encoder, physics=self.physics)
        return PlatoonModel(source.timing, config_of_cars)


DEFAULT_FORM = Form()
