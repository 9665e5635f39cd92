"""What long calls tell their progress callback."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    source: str  # the file or task at hand
    rows: int  # done so far; for an ingest, committed by this call
    fraction: float | None  # of the source, where its size is known


Report = Callable[[Progress], None]
