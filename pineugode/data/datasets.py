"""Data sets, by name or from a file. A named set's files are read only when they are needed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pineugode.data import chains, eth_ucy, nba, ngsim, nuscenes, openacc, sdd, splits, synthetic
from pineugode.data.dataset import Dataset, Windows
from pineugode.data.files import read_file
from pineugode.data.folder import data_folder
from pineugode.data.following import Platoon
from pineugode.data.platoons import PlatoonWindows
from pineugode.data.protocols import Protocol, protocol_named
from pineugode.data.reading import Reading
from pineugode.data.tracks import Timing, Tracks
from pineugode.names import DATASETS, PROTOCOLS, SPLITS

# The steps from one window of a pair of cars to the next.
_STRIDE = 10


class _EthUcy(Dataset):
    def _names(self, split: str) -> list[str]:
        return eth_ucy.recordings_in(self.name.removeprefix("eth-ucy/"), split)

    def _files(self, split: str) -> list[Path]:
        eth_6frame = self.protocol.eth_6frame
        return [self._find(eth_ucy.file_of(name, eth_6frame)) for name in self._names(split)]

    def _read(self, split: str) -> Sequence[Tracks]:
        return [
            eth_ucy.read_eth_ucy(path, eth_ucy.frames_in(name, split))
            for name, path in zip(self._names(split), self._files(split), strict=True)
        ]


class _I80(Dataset):
    def _files(self, split: str) -> list[Path]:
        return [self._find("ngsim/i80_chains.csv")]

    def _read(self, split: str) -> Sequence[Tracks]:
        return [chain for k, chain in enumerate(self._chains) if chains.split_of_chain(k) == split]

    @cached_property
    def _chains(self) -> list[Platoon]:
        """All splits share one file."""
        return chains.read_chains(self._files("train")[0])


class _OpenAcc(Dataset):
    @property
    def notes(self) -> list[str]:
        return self._contents[1]

    def _files(self, split: str) -> list[Path]:
        names = openacc.RECORDINGS[self.name.removeprefix("openacc/")]
        return [self._find(f"openacc/{name}.csv") for name in names]

    def _read(self, split: str) -> Sequence[Tracks]:
        return [platoon for parts in self._contents[0] for platoon in parts[split]]

    def _cut(self, recordings: Sequence[Tracks]) -> Windows:
        return PlatoonWindows(recordings, self.timing, cars=2, stride=_STRIDE)

    @cached_property
    def _contents(self) -> tuple[list[splits.Splits], list[str]]:
        """Each file's splits, and the notes on all of them."""
        parts, notes, files = [], [], self._files("train")
        for path in files:
            name = path.name.partition(".")[0]
            own: list[str] = []
            platoons = openacc.read_openacc(path, own, f"{name}/" if len(files) > 1 else "")
            starts = [splits.window_starts(p, self.timing, True, _STRIDE) for p in platoons]
            if (cut := splits.by_time(platoons, starts, self.timing)) is None:
                raise _too_short(path, self.timing)
            parts.append(cut)
            notes += [f"{name}: {note}" for note in own]
        return parts, notes


class _File(Dataset):
    def __init__(self, path: Path, reading: Reading, timing: Timing | None) -> None:
        # The first timing places the cuts, so that every protocol has the same splits.
        contents = read_file(path, reading, timing)
        kind, self._own_timing, self._whole, self._paths, self._notes, self.movers = contents
        super().__init__(str(path), kind, self._own_timing, path.parent)
        self.reading = reading

    @property
    def notes(self) -> list[str]:
        return self._notes

    def calibration_recordings(self) -> Sequence[Tracks]:
        return self._whole

    def _files(self, split: str) -> list[Path]:
        return self._paths

    def _name_of(self, path: Path) -> str:
        return path.name if path == Path(self.name) else path.relative_to(self.name).as_posix()

    def _read(self, split: str) -> Sequence[Tracks]:
        return self._splits_and_stride[0][split]

    def _cut(self, recordings: Sequence[Tracks]) -> Windows:
        if self.kind == "crowd":
            return super()._cut(recordings)
        return PlatoonWindows(recordings, self.timing, cars=2, stride=self._splits_and_stride[1])

    @cached_property
    def _splits_and_stride(self) -> tuple[splits.Splits, int]:
        """A file that is too short for the usual stride gets a window at every step."""
        pairs, whole, timing = self.kind == "platoon", self._whole, self._own_timing
        for stride in (_STRIDE, 1) if pairs else (1,):
            starts = [splits.window_starts(tracks, timing, pairs, stride) for tracks in whole]
            if cut := splits.by_recording(whole, starts) or splits.by_time(whole, starts, timing):
                return cut, stride
        raise _too_short(Path(self.name), timing)


def _too_short(path: Path, timing: Timing) -> ValueError:
    steps = timing.observed + timing.horizon
    return ValueError(
        f"{path} is too short to split: training, validation and testing each need a stretch of "
        f"their own in which someone is followed or tracked for {steps} steps "
        f"({steps * timing.dt:.1f} s) without a break"
    )


class _Simulated(Dataset):
    is_recorded = False

    def _read(self, split: str) -> Sequence[Tracks]:
        seed, scenes = SPLITS.index(split), 400 if split == "train" else 60
        noisy = self.name.endswith("/noisy")
        if self.kind == "crowd":
            return synthetic.simulate_crowds(scenes, seed=seed, noise=0.03 if noisy else 0)
        platoons = synthetic.simulate_platoons(scenes, seed=seed, noise=0.1 if noisy else 0)
        first = {"train": 0, "validation": 400, "test": 460}[split]
        return [
            Platoon(p.agent, p.step, p.position, {k: f"{n}.{k}" for k in range(p.agent.max() + 1)})
            for n, p in enumerate(platoons, first)
        ]


def open_dataset(
    name_or_path: str | Path,
    folder: str | Path | None = None,
    *,
    protocol: str | None = None,
    reading: Reading | None = None,
    timing: Timing | None = None,
) -> Dataset:
    """A data set by name, or a file or folder that `read_tracks` takes, with its `reading` options.

    A user's crowd is resampled to `timing`, by default 8 + 12 steps of 0.4 s.

    Named recordings are read from `folder`, PINEUGODE_DATA or the user's cache. So is a file that
    is not found from the working directory. For ETH/UCY, SDD and NBA, `protocol` chooses the
    windows: "8+12" or "8+8", to which "/social-gan" and then, for ETH/UCY, "/eth-6frame" may be
    added.
    """
    steps = Protocol(timing).name if timing else None
    if timing and steps in PROTOCOLS:  # All protocols share the first one's cuts.
        timing = replace(timing, horizon=eth_ucy.TIMING.horizon)
    dataset = _open(name_or_path, folder, reading or Reading(), timing)
    if isinstance(dataset, _File) and dataset.kind == "crowd":
        protocol = protocol or steps
    if protocol is None or protocol == dataset.protocol.name:
        return dataset
    chosen = protocol_named(protocol, dataset.timing)
    if dataset.protocol.name != PROTOCOLS[0]:
        raise ValueError(
            f"{protocol} is a protocol of ETH/UCY, SDD and NBA; "
            f"{dataset.name} has only {dataset.protocol.name}"
        )
    if chosen.eth_6frame and not isinstance(dataset, _EthUcy):
        raise ValueError(f"/eth-6frame chooses a file of the eth-ucy sets, not of {dataset.name}")
    dataset.protocol = chosen
    return dataset


def _open(
    name_or_path: str | Path, folder: str | Path | None, reading: Reading, timing: Timing | None
) -> Dataset:
    root = data_folder(folder)
    if isinstance(name_or_path, Path) or name_or_path not in DATASETS:
        given = Path(name_or_path).expanduser()
        for path in (given, root / given):
            if name_or_path and path.exists():
                return _File(path.absolute(), reading, timing)
        raise ValueError(
            f"unknown data set {str(name_or_path)!r} (no such file). Give a file or a folder of "
            f"tracks, or one of {', '.join(DATASETS)}"
        )
    if reading.given:
        raise ValueError(f"{min(reading.given)} is for your own files, not for {name_or_path}")

    name = name_or_path
    family, _, variant = name.partition("/")
    if family == "eth-ucy":
        return _EthUcy(name, "crowd", eth_ucy.TIMING, root)
    if family == "sdd":
        return sdd.Sdd(name, "crowd", sdd.TIMING, root)
    if family == "nba":
        return nba.Nba(name, "crowd", nba.TIMING, root)
    if family == "nuscenes":
        return nuscenes.NuScenes(name, "crowd", nuscenes.TIMING, root)
    if family == "ngsim-i80":
        return _I80(name, "platoon", ngsim.TIMING, root)
    if family == "openacc":
        return _OpenAcc(name, "platoon", ngsim.TIMING, root)
    if family == "idm":
        timing = Timing(synthetic.PLATOON_DT, 11, 50, speed_steps=10 if variant else 1)
        return _Simulated(name, "platoon", timing)
    timing = Timing(synthetic.CROWD_DT, 21, 10, speed_steps=2 if variant else 1)
    return _Simulated(name, "crowd", timing)
