"""Showing why rows got their best matches, and their classes or their estimates."""

import numpy as np
import pyarrow as pa

from minicolumn.arguments import refuse_given, require_count
from minicolumn.errors import LimitError
from minicolumn.formats import whole
from minicolumn.index.tables import joined_tables
from minicolumn.limits import MOST_DETAILS
from minicolumn.search.hits import Found, joined_names, listed_names
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.asking.questions import Batch, Questions
from minicolumn.tasks.classifying.classes import Classes, Decided, Taxonomy
from minicolumn.tasks.classifying.election import Absent
from minicolumn.tasks.classifying.poll import Poll
from minicolumn.tasks.explaining import reasons
from minicolumn.tasks.explaining.explanation import Explanation
from minicolumn.tasks.options import Estimating, Voting
from minicolumn.tasks.predicting import error_ranges
from minicolumn.tasks.predicting.estimating import Estimator
from minicolumn.tasks.predicting.predict import Estimates


def explain(
    searcher: Searcher, questions: Questions, k: int, voting: Voting, hits_type: type[Found]
) -> Explanation[Found]:
    """Explain each question and its class. A stored row is explained as if it were not stored."""
    reader, k = searcher.reader, require_count(k, "k")
    table, names, own = _all_of(searcher, questions, k)
    probes, listed = searcher.measure.probes(table), listed_names(names, len(table))
    classes = evidence = None
    if label := reader.schema.roles.label:
        poll, absent = Poll.of(searcher, voting, 1), Absent(own=None if own is None else whole(table[label]))
        held = poll.hold(poll.election.searcher, probes, own, absent)
        parts = [Decided(listed[part], *polled) for part, polled in held]
        classes = Classes(Taxonomy.of(reader, 1), 1, parts, poll.positive, None)
        if poll.election.blender is not None:
            evidence = reasons.evidence(poll.election.blender, searcher, probes, parts)
    else:
        refuse_given("on an index with no labels", **voting._asdict())
    neighbours = searcher.nearest(probes, k, own)
    hits = hits_type(reader, searcher.measure, neighbours.resized(k), names)
    return Explanation(
        listed.to_pylist(), hits, classes, _compared(searcher, table, neighbours), _evidence=evidence
    )


def explain_estimates(
    searcher: Searcher,
    questions: Questions,
    k: int,
    voting: Voting,
    options: Estimating,
    hits_type: type[Found],
) -> Explanation[Found]:
    """Explain each question and its estimate, by the best rows that have an amount."""
    estimator, reader, k = Estimator.of(searcher, voting, options), searcher.reader, require_count(k, "k")
    searcher, name = estimator.searcher, estimator.column.name
    table, names, rows = _all_of(searcher, estimator.asked(questions), k)
    if name in reader.schema.features:
        table = table.set_column(table.column_names.index(name), name, pa.nulls(len(table), pa.float64()))
    probes, listed = searcher.measure.probes(table), listed_names(names, len(table))
    appraisal = estimator.estimate(probes, None if rows is None else reader.locate(rows).aligned(rows))
    estimates = Estimates.of(name, listed, appraisal, error_ranges.range_for(estimator))
    ranked = Neighbours.joined(
        [part for _, part in searcher.with_ties(probes, max(k, estimator.voters), rows)]
    )
    neighbours = ranked.at_most(k)
    comparables, details = reasons.adjustments(
        estimator, probes, ranked, k, appraisal, _compared(searcher, table, neighbours)
    )
    hits = hits_type(reader, searcher.measure, neighbours.resized(k), names)
    return Explanation(listed.to_pylist(), hits, None, details, estimates, _comparables=comparables)


def _compared(searcher: Searcher, table: pa.Table, neighbours: Neighbours) -> pa.Table:
    asked = table.take(np.nonzero(neighbours.found)[0])
    stored = searcher.reader.take(neighbours.places().pick(neighbours.found.ravel())) if len(asked) else asked
    return searcher.measure.compare(asked, stored)


def _all_of(searcher: Searcher, questions: Questions, k: int) -> Batch:
    reader = searcher.reader
    most = MOST_DETAILS // (min(k, reader.row_count or 1) * max(len(reader.schema.features), 1))
    batches: list[Batch] = []
    for batch in questions.batches(reader, most + 1):
        batches.append(batch._replace(table=reader.codec.normalised(batch.table)))
        if sum(len(each.table) for each in batches) > most:
            raise LimitError(
                f"With this k, explain takes at most {most:,} queries, since it compares at most "
                f"{MOST_DETAILS:,} features. Give just the rows in question, or a smaller k."
            )
    table: pa.Table = joined_tables([batch.table for batch in batches])
    return Batch(table, joined_names([batch.names for batch in batches]), batches[0].own_rows)
