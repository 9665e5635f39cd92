"""What long calls tell their progress callback."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """How far a long call has got. Its `progress` function is called with one of these."""

    source: str  # the file or task at hand
    rows: int  # how many rows are done, or for an ingest committed
    fraction: float | None  # the share of the source that is done, if its size is known


Report = Callable[[Progress], None]
