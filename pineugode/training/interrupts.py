"""Ctrl-C and SIGTERM, held back until training can save."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pineugode.training.ranks import Ranks


class Interrupted(KeyboardInterrupt):
    """By the signal `number`. Its notes say what was saved."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


class Interrupts:
    """A second Ctrl-C is not held back. SIGTERM may come twice: from a cluster and torchrun."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks, self._launcher = ranks, os.getppid()
        self._number, self._is_prompt = 0, False

    @contextmanager
    def held(self) -> Iterator[None]:
        is_main = threading.current_thread() is threading.main_thread()  # Only it gets signals.
        numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
        before = {number: signal.signal(number, self._note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        if self._number:
            late = Interrupted(self._number)
            late.add_note("The run had just ended, and is saved.")
            raise late

    @contextmanager
    def prompt(self) -> Iterator[None]:
        """For long work that has nothing to save."""
        self._is_prompt = True
        try:
            self._raise_any()
            yield
        finally:
            self._is_prompt = False

    def agreed(self) -> int:
        """The signal that any of the processes has got, or 0."""
        # A torchrun that is killed outright cannot end its processes.
        is_orphan = self._ranks.size > 1 and os.getppid() != self._launcher
        return self._ranks.largest(self._number or signal.SIGTERM * is_orphan)

    def _note(self, number: int, _: object) -> None:
        is_second, self._number = self._number == number == signal.SIGINT, number
        if is_second or self._is_prompt:
            self._raise_any()

    def _raise_any(self) -> None:
        if self._number:
            raise Interrupted(self._number)
