"""Estimating a number for each of some rows, from the best stored rows that have one."""

from collections.abc import Iterator
from typing import cast

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Reals
from minicolumn.index.adjustments import ErrorRange
from minicolumn.results import Result, counted
from minicolumn.search.hits import listed_names
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.asking.questions import Questions
from minicolumn.tasks.options import Estimating, Voting
from minicolumn.tasks.predicting import error_ranges
from minicolumn.tasks.predicting.estimating import Appraisal, Estimator


class Estimates(Result):
    """A number for each query, with the range that holds four of five true values.

    `values`, `low` and `high` are arrays. They are NaN where no stored row matches, and `low` and `high` also
    where no range was asked for.
    """

    def __init__(self, target: str, names: pa.Array, values: Reals, low: Reals, high: Reals) -> None:
        self.target, self._names = target, names
        self.values, self.low, self.high = values, low, high

    @classmethod
    def of(cls, target: str, names: pa.Array, appraisal: Appraisal, errors: ErrorRange | None) -> "Estimates":
        ends = np.full((2, len(names)), np.nan) if errors is None else error_ranges.bounds(errors, appraisal)
        return cls(target, names, appraisal.values, *ends)

    @classmethod
    def joined(cls, parts: list["Estimates"]) -> "Estimates":
        numbers = np.concatenate([(part.values, part.low, part.high) for part in parts], axis=1)
        return cls(parts[0].target, pa.concat_arrays([part._names for part in parts]), *numbers)

    def __len__(self) -> int:
        return len(self.values)

    def to_arrow(self) -> pa.Table:
        """Give one record for each query: `query`, `value`, `low` and `high`."""
        numbers = {"value": self.values, "low": self.low, "high": self.high}
        fields = {name: pa.array(values, from_pandas=True) for name, values in numbers.items()}
        return pa.table({"query": self._names, **fields})

    def _title(self) -> str:
        return f"Estimates of {self.target} for {counted(len(self), 'query', 'queries')}"


def predict(
    searcher: Searcher, questions: Questions, voting: Voting, options: Estimating, ranges: bool
) -> Estimates:
    return Estimates.joined(list(predict_batches(searcher, questions, voting, options, ranges)))


def predict_batches(
    searcher: Searcher, questions: Questions, voting: Voting, options: Estimating, ranges: bool
) -> Iterator[Estimates]:
    estimator = Estimator.of(searcher, voting, options)
    errors = error_ranges.range_for(estimator) if ranges else None
    for probes, names in estimator.asked(questions).probes(searcher, estimator.batch_rows):
        appraisal = estimator.estimate(cast(Reals, probes))
        yield Estimates.of(estimator.column.name, listed_names(names, len(probes)), appraisal, errors)
