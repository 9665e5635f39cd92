"""Measuring how well numbers are estimated."""

import os
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Reals
from minicolumn.formats.outputs import Protected
from minicolumn.results import Result, counted
from minicolumn.search.searcher import Searcher
from minicolumn.store.indexes import Json
from minicolumn.tasks.asking.questions import Questions
from minicolumn.tasks.evaluating import metrics
from minicolumn.tasks.evaluating.tested_rows import FLATTERED, TestRows, require_rows
from minicolumn.tasks.options import Estimating, Holding, Voting
from minicolumn.tasks.predicting import error_ranges
from minicolumn.tasks.predicting.estimating import Estimator


class NumberEvaluation(Result):
    """How well numbers were estimated. Rows that matched nothing are counted in `unknown`, and have no error.

    `truth`, `values`, `low` and `high` are arrays over the other rows. `mae`, `rmse` and `r2` are the usual
    figures, and `coverage` is the share of true values that lay in their range.
    """

    def __init__(self, target: str, rows: TestRows, numbers: Reals, protected: Protected) -> None:
        self.target, self.protocol, self._protected = target, rows.protocol, protected
        self.rows, self.unlabelled = numbers.shape[1], rows.unanswered
        self.duplicates = rows.duplicates / self.rows
        self.truth, self.values, self.low, self.high = numbers[:, ~np.isnan(numbers[1])]
        self.unknown = self.rows - len(self.truth)
        truth = self.truth if len(self.truth) else np.full(1, np.nan)
        errors = truth - (self.values if len(self.truth) else 0)
        self.mae, self.rmse = float(metrics.mae(errors).mean()), float(metrics.rmse(errors).mean())
        self.r2 = 1 - (self.rmse / deviation) ** 2 if (deviation := float(truth.std())) else np.nan
        self._baseline = float(metrics.mae(truth - np.median(truth)).mean())
        slack = 1e-9 * np.abs(self.truth)  # a mean of equal values may be off in its last bits
        is_inside = (self.low - slack <= self.truth) & (self.truth <= self.high + slack)
        self.coverage = float(is_inside.mean()) if np.isfinite(self.low).any() else np.nan

    def summary(self) -> Json:
        """Give the headline figures. `baseline` is the `mae` of always answering the median."""
        figures = {
            "mae": self.mae,
            "rmse": self.rmse,
            "r2": self.r2,
            "coverage": self.coverage,
            "baseline": self._baseline,
        }
        return {
            "protocol": self.protocol,
            "rows": self.rows,
            **{name: None if np.isnan(figure) else figure for name, figure in figures.items()},
            "unknown": self.unknown,
            "duplicates": self.duplicates,
            "unlabelled": self.unlabelled,
        }

    def to_arrow(self) -> pa.Table:
        """Give the headline figures as one record."""
        return pa.Table.from_pylist([self.summary()])

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw the estimates against the truth, and the errors against their ranges. The ending picks the format."""
        from minicolumn.plots.estimates import draw_estimates

        error = f"{self.mae:,.{_decimals(self.mae)}f}"
        title = f"Mean error {error} and R² {self.r2:.3f} on {self.rows:,} rows\n{self.protocol}"
        numbers = np.array([self.truth, self.values, self.low, self.high])
        draw_estimates(path, title, self.target, numbers, self._protected)

    def _title(self) -> str:
        return f"Errors in {self.target} on {counted(self.rows, 'row')} ({self.protocol})"

    def _shown(self) -> pa.Table:
        return self.to_arrow().select(["mae", "rmse", "r2", "coverage", "baseline", "unknown"])


def evaluate_numbers(
    searcher: Searcher,
    questions: Questions,
    answers: Any,
    holding: Holding,
    voting: Voting,
    options: Estimating,
) -> NumberEvaluation:
    """Estimate the amounts of the questions, or if there are none, of the stored rows."""
    require_rows(searcher)
    estimator = Estimator.of(searcher, voting, options)
    rows = TestRows(estimator.searcher, estimator.asked(questions), answers, holding, estimator.column)
    parts = []
    earlier = rows.holdout.earlier if rows.holdout else ()
    errors = error_ranges.range_for(replace(estimator, searcher=estimator.searcher.among(*earlier)))
    for narrowed, probes, truth, held in rows.batches(estimator.batch_rows):
        appraisal = replace(estimator, searcher=narrowed).estimate(
            cast(Reals, probes), held.own if held else None
        )
        parts.append([truth.to_numpy(), appraisal.values, *error_ranges.bounds(errors, appraisal)])
    if rows.holdout and len(estimator.appraiser.curves.features):
        rows.protocol += FLATTERED
    return NumberEvaluation(
        estimator.column.name, rows, np.concatenate(parts, axis=1), searcher.reader.protected()
    )


def _decimals(number: float) -> int:
    """Tell how many decimals show three digits of a number."""
    return max(2 - int(np.floor(np.log10(number))), 0) if 0 < number < np.inf else 0
