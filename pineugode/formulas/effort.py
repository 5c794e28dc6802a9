"""A limit on SymPy's work, which no limit on a formula's size could give.

To simplify the likes of sqrt(1/log((s + v + 1)**32)), it multiplies everything out, for hours.
"""

import inspect
import itertools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from sympy import Integer, Rational

MAX_CALLS = 2_000_000
# An exact power is one call, however long it takes, and SymPy derives exponents in many ways.
MAX_POWER_BITS = 1_000_000
_POWERS = (Integer._eval_power.__code__, Rational._eval_power.__code__)


class _Exhausted(BaseException):
    """No Exception, as SymPy catches several kinds."""


@contextmanager
def limited_effort() -> Iterator[None]:
    """Raise a ValueError once this thread has made `MAX_CALLS` calls, or begins a huge power."""
    calls, previous = itertools.count(), sys.gettrace()

    def count(frame: FrameType, *_: object) -> None:
        # Python would ignore the exception in a generator that it is closing.
        if next(calls) > MAX_CALLS and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            raise _Exhausted
        if frame.f_code in _POWERS and _is_huge(frame.f_locals["self"], frame.f_locals["expt"]):
            raise _Exhausted

    sys.settrace(count)
    try:
        yield
    except (_Exhausted, RecursionError):
        raise ValueError("the formula is too involved; nest fewer functions and powers") from None
    finally:
        sys.settrace(previous)


def _is_huge(base: Rational, exponent: object) -> bool:
    if not isinstance(exponent, Rational):
        return False
    size, power = (max(abs(x.p), x.q) for x in (base, exponent))
    return bool(size.bit_length() * power > MAX_POWER_BITS)
