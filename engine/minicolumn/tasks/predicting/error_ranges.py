"""The range that holds four of five true values, from the errors of held-out estimates.

Errors are measured in units of the voters' own scatter, so the range is narrow where they agree and wide where
they do not. This is normalised conformal prediction.
"""

import numpy as np

from minicolumn.arrays import Reals
from minicolumn.index.adjustments import ErrorRange
from minicolumn.tasks import findable
from minicolumn.tasks.predicting.estimating import Appraisal, Estimator
from minicolumn.tasks.voting.features import features_of

COVERAGE = 0.8
_SAMPLE = 1000  # rows, which fix the coverage to about 1.3 points
_FLOOR = 0.1  # of the typical scatter, since voters may agree by chance
_UNKNOWN = ErrorRange(np.nan, np.nan, np.nan, is_signed=True)


def measured(truth: Reals, values: Reals, scatter: Reals) -> ErrorRange:
    """Give the range that these estimates would have needed."""
    if not (known := np.isfinite(values) & np.isfinite(scatter)).any():
        return _UNKNOWN
    errors, scatter = (truth - values)[known], scatter[known]
    floor = _FLOOR * float(np.median(scatter) or scatter.mean() or np.abs(errors).mean() or 1)
    tails = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]
    below, above = np.quantile(errors / (scatter + floor), tails, method="weibull").tolist()
    return ErrorRange(min(below, 0), max(above, 0), floor, bool((truth < 0).any()))


def range_for(estimator: Estimator) -> ErrorRange:
    """Give the range that `tune` measured if that applies, and else one from a sample of the stored rows."""
    searcher, estimation = estimator.searcher, estimator.appraiser.estimation
    if estimation.errors and _is_as_tuned(estimator):
        return estimation.errors
    digests = tuple(condition.digest for condition in searcher.filter)
    key = searcher.measure, digests, estimator.column, estimator.voters, estimator.vote_by, estimation
    found = searcher.reader.memo(key, lambda: _on_stored_rows(estimator))
    if (saved := estimation.errors) and len(estimator.appraiser.curves.features):
        # The curves were fitted to these very rows, so their errors are too small.
        return ErrorRange(
            min(found.below, saved.below), max(found.above, saved.above), found.floor, found.is_signed
        )
    return found


def bounds(errors: ErrorRange, appraisal: Appraisal) -> tuple[Reals, Reals]:
    """Give the low and the high end of each estimate's range."""
    values, units = appraisal.values, appraisal.scatter + errors.floor
    low = values + errors.below * units
    return low if errors.is_signed else np.maximum(low, np.minimum(values, 0)), values + errors.above * units


def _is_as_tuned(estimator: Estimator) -> bool:
    searcher, defaults = estimator.searcher, estimator.searcher.reader.settings.defaults
    has_same_vote = (estimator.voters, estimator.vote_by) == (defaults.voters, defaults.vote_by)
    return (
        has_same_vote and features_of(searcher).is_default and searcher.filter == (estimator.column.present,)
    )


def _on_stored_rows(estimator: Estimator) -> ErrorRange:
    reader, features = estimator.searcher.reader, features_of(estimator.searcher)
    if not (places := findable.sample(estimator.searcher, _SAMPLE)).size:
        return _UNKNOWN
    parts = map(places.pick, findable.slices(places.size, estimator.batch_rows))
    appraisal = Appraisal.joined(
        [estimator.estimate(features.probes_of(features.values(reader, part)), part) for part in parts]
    )
    return measured(estimator.column.at(reader, places), appraisal.values, appraisal.scatter)
