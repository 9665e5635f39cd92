"""Checksums of stored bytes."""

from typing import Any

import xxhash

from minicolumn.errors import DamageError


def checksum(*pieces: Any) -> int:
    """XXH3-64 of the pieces (text or buffers) joined, as a signed 64-bit integer."""
    state = xxhash.xxh3_64()
    for piece in pieces:
        state.update(piece.encode() if isinstance(piece, str) else piece)
    return int.from_bytes(state.digest(), signed=True)


def verify(what: str, expected: int, *pieces: Any) -> None:
    actual = checksum(*(str(piece) if isinstance(piece, int | float) else piece for piece in pieces))
    if actual != expected:
        raise DamageError(f"{what} should have checksum {expected} but has {actual}")
