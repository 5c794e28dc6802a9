"""All that surrounds the steps of a run: its processes, signals, folder, and logs."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from tqdm.auto import tqdm

from pineugode import extras
from pineugode.training.board import Board
from pineugode.training.checkpoints import State
from pineugode.training.folder import RunFolder
from pineugode.training.identity import Identity, differences
from pineugode.training.interrupts import Interrupts
from pineugode.training.ranks import ALONE, Ranks


class Keeper:
    """Without `out`, it writes nothing. What `begin` takes is let go with the `with` block.

    Attributes:
        earlier: The state of an interrupted run to go on from.
    """

    def __init__(
        self,
        out: str | Path | None = None,
        overwrite: bool = False,
        tensorboard: bool = False,
        ranks: Ranks = ALONE,
    ) -> None:
        if tensorboard:
            extras.require("tensorboard", "logging to TensorBoard")
            if ranks.is_writer and not out:
                raise ValueError("TensorBoard's files go into the run's folder; give `out`")
        self._out, self._overwrite, self._wants_board = out, overwrite, tensorboard
        self.ranks, self.interrupts = ranks, Interrupts(ranks)
        self.earlier: State | None = None
        self._folder: RunFolder | None = None
        self._board: Board | None = None
        self._held, self._has_failed = ExitStack(), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        if self._folder and isinstance(error, KeyboardInterrupt):
            error.add_note(self._folder.way_on())
        self._held.__exit__(kind, error, trace)

    def begin(self, identity: Identity, engine: str | None) -> None:
        """`engine` is the one that the writer has opened."""
        if different := differences(self.ranks.by_writer(lambda: identity), identity):
            raise ValueError(f"process 0 was given another run: {different}")
        self.earlier = self.ranks.by_writer(lambda: self._open(identity | {"engine": engine}))
        if self._out or self.ranks.size > 1:
            self._held.enter_context(self.interrupts.held())

    def say(self, sentence: str) -> None:
        if self.ranks.is_writer:
            tqdm.write(sentence, sys.stderr)

    def log(self, step: int, values: Callable[[], dict[str, Any]]) -> None:
        self._on_board(lambda board: board.log(step, values()))

    def keep(self, state: Callable[[], State], only_if_due: bool = False) -> None:
        """A full disk ends nothing: it may have room again before training ends."""
        if not self._folder or (only_if_due and not self._folder.is_due):
            return
        self._on_board(Board.flush)
        try:
            self._folder.keep(state())
        except OSError as error:
            if not self._has_failed:
                self.say(
                    f"Cannot write a checkpoint in {self._folder.path}: {error.strerror}. The last "
                    "one is kept, and training goes on; make room before it ends."
                )
            self._has_failed = True
        else:
            self._has_failed = False

    def finish(self, files: Callable[[], dict[str, bytes]]) -> None:
        self.ranks.by_writer(lambda: self._folder.finish(files()) if self._folder else None)

    def give_up(self) -> None:
        """For a run that has ended with nothing to save: going on would only fail again."""
        if self._folder:
            self._folder.drop_checkpoint()

    def _on_board(self, action: Callable[[Board], None]) -> None:
        try:
            if self._board:
                action(self._board)
        except OSError as error:
            self._board = None
            self.say(f"Cannot log to TensorBoard: {error.strerror}. Training goes on without.")

    def _open(self, identity: Identity) -> State | None:
        if not self._out:
            return None
        self._folder = RunFolder(Path(self._out), self._overwrite, identity)
        earlier = self._held.enter_context(self._folder.claimed())
        if self._wants_board:
            self._board = Board(self._folder.path, earlier["step"] + 1 if earlier else 0)
            self._held.callback(self._on_board, Board.close)
        return earlier
