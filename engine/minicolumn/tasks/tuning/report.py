"""The answer of `tune`."""

from dataclasses import asdict, dataclass

import pyarrow as pa

from minicolumn.index.settings import MeasureName, VoteBy
from minicolumn.results import Result, counted
from minicolumn.tasks.options import Metric


@dataclass(frozen=True, repr=False)
class Tuning(Result):
    """What `tune` measured, and the defaults that follow."""

    protocol: str  # how rows were held out
    rows: int  # how many were tested
    duplicates: float  # the share of those that equal another stored row
    plain_accuracy: float | None  # under the plain defaults; None for a target
    tuned_accuracy: float | None  # under settings that were chosen without the tested row
    standard_error: float  # of the difference between `tuned_score` and `plain_score`
    improved: bool  # if not, the settings below are the plain ones
    radius: float  # in spreads, for the measure "votes"
    voters: int  # how many of the best rows take part
    vote_by: VoteBy  # how they are weighed, unless there is a blend
    weights: dict[str, float]  # of each feature
    measure: MeasureName  # by which rows are ranked
    adjustments: list[str]  # any of "curves", "ratio curves", "trend" and "blend"
    metric: Metric  # by which settings were judged
    plain_score: float  # that metric under the plain defaults
    tuned_score: float  # and under settings that were chosen without the tested row

    def to_arrow(self) -> pa.Table:
        """Give the fields as one record."""
        return pa.Table.from_pylist([asdict(self)])

    def _title(self) -> str:
        return (
            f"{self.metric}: {self.plain_score:.4g} plain and {self.tuned_score:.4g} tuned, "
            f"on {counted(self.rows, 'row')} ({self.protocol})"
        )

    def _shown(self) -> pa.Table:
        return self.to_arrow().select(["improved", "measure", "radius", "voters", "vote_by", "adjustments"])
