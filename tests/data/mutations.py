"""Seeded damage to a sample file."""

import os
import random
import re
from collections.abc import Iterator

# For a long campaign: PINEUGODE_FUZZ=3000 pytest tests/data/test_fuzz.py
ROUNDS = int(os.environ.get("PINEUGODE_FUZZ", 12))
_WORD = re.compile(rb'[^\s,;"<>{}\[\]():=]+')
_ODD = (
    b"0 -0 -1 7.5 1e999 -1e999 1e308 1e-320 1e15 nan NaN inf Infinity null true False 1,234 1.2.3 "
    b'9223372036854775808 17592186044415 0x10 1_0 [] {} [1] {"a":1} " \' # \\ & <a> $x$ id x time '
    b"frame 2026-02-30T00:00:00 0001-01-01T00:00:00 9999-12-31T23:59:59Z 12:00:00 999999999:00:00 "
    b"EMPTY \0 \xff \xef\xbb\xbf \xd9\xa3 \xc2\xb2"
)
_WORDS = [*_ODD.split(), b"", b" ", b"\t", b"\r", b"\n", b"9" * 400, b"[" * 3000]


def mutated(content: bytes, seed: int) -> bytes:
    draw = random.Random(seed)
    for _ in range(draw.choice((1, 1, 2, 4))):
        content = draw.choice((_word, _word, _word, _column, _line, _bytes))(content, draw)
    return content


def mutants(content: bytes) -> Iterator[tuple[int, bytes]]:
    return ((seed, mutated(content, seed)) for seed in range(ROUNDS))


def _word(content: bytes, draw: random.Random) -> bytes:
    start, end = draw.choice([x.span() for x in _WORD.finditer(content)] or [(0, 0)])
    return content[:start] + draw.choice(_WORDS) + content[end:]


def _column(content: bytes, draw: random.Random) -> bytes:
    """One word in each line, but perhaps for the first."""
    lines, place, word = content.split(b"\n"), draw.randrange(8), draw.choice(_WORDS)
    for k in range(draw.randrange(2), len(lines)):
        for found in list(_WORD.finditer(lines[k]))[place : place + 1]:
            lines[k] = lines[k][: found.start()] + word + lines[k][found.end() :]
    return b"\n".join(lines)


def _line(content: bytes, draw: random.Random) -> bytes:
    lines = content.split(b"\n")
    k = draw.randrange(len(lines))
    lines[k : k + 1] = draw.choice(([], [lines[k], draw.choice(lines)], [lines[k] * 2]))
    return b"\n".join(lines)


def _bytes(content: bytes, draw: random.Random) -> bytes:
    k = draw.randrange(len(content) + 1)
    rest = draw.choice((b"", content[k:], content[k + 1 :], content[k + 1 :], content[k + 9 :]))
    return content[:k] + draw.randbytes(draw.randrange(2)) + rest
