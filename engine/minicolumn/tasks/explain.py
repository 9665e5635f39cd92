"""Showing why rows got their best matches and their classes."""

import numpy as np
import pyarrow as pa

from minicolumn.arguments import refuse_given, require_count
from minicolumn.errors import LimitError
from minicolumn.formats import whole
from minicolumn.index.tables import joined_tables
from minicolumn.limits import MOST_DETAILS
from minicolumn.search.hits import Found, joined_names, listed_names
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.classes import Classes, Decided, Taxonomy
from minicolumn.tasks.deciding import Absent, Election, Voting
from minicolumn.tasks.explanation import Explanation
from minicolumn.tasks.questions import Batch, Questions


def explain(
    searcher: Searcher, questions: Questions, k: int, voting: Voting, hits_type: type[Found]
) -> Explanation[Found]:
    """Explain each question. A stored row is explained as if it were not stored."""
    reader, measure, k = searcher.reader, searcher.measure, require_count(k, "k")
    most = MOST_DETAILS // (min(k, reader.row_count or 1) * max(len(reader.schema.features), 1))
    table, names, own = _all_of(searcher, questions, most)
    probes, listed, classes = measure.probes(table), listed_names(names, len(table)), None
    if label := reader.schema.roles.label:
        absent = Absent(own=None if own is None else whole(table[label]))
        parts = Election.of(searcher, voting).hold(probes, own, absent)
        classes = Classes(Taxonomy.of(reader, 1), 1, [Decided(listed[part], each) for part, each in parts])
    else:
        refuse_given("on an index with no labels", **vars(voting))
    neighbours = searcher.nearest(probes, k, own)
    asked = table.take(np.nonzero(neighbours.found)[0])
    stored = reader.take(neighbours.places().pick(neighbours.found.ravel())) if len(asked) else asked
    hits = hits_type(reader, measure, neighbours.resized(k), names)
    return Explanation(listed.to_pylist(), hits, classes, measure.compare(asked, stored))


def _all_of(searcher: Searcher, questions: Questions, most: int) -> Batch:
    batches: list[Batch] = []
    for batch in questions.batches(searcher.reader, most + 1):
        batches.append(batch._replace(table=searcher.reader.codec.normalised(batch.table)))
        if sum(len(each.table) for each in batches) > most:
            raise LimitError(
                f"With this k, explain takes at most {most:,} queries, since it compares at most "
                f"{MOST_DETAILS:,} features. Give just the rows in question, or a smaller k."
            )
    table: pa.Table = joined_tables([batch.table for batch in batches])
    return Batch(table, joined_names([batch.names for batch in batches]), batches[0].own_rows)
