"""Finding the stored rows that resemble some others."""

from collections.abc import Iterator

from minicolumn.arguments import require_count
from minicolumn.search.hits import Found, joined_names
from minicolumn.search.neighbours import Neighbours
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.questions import Questions


def find(searcher: Searcher, questions: Questions, k: int, hits_type: type[Found]) -> Found:
    """Give the k best rows for each question."""
    k, parts, names = require_count(k, "k"), [], []
    for probes, named in questions.probes(searcher, searcher.batch_rows(k)):
        parts.append(searcher.nearest(probes, k))
        names.append(named)
    return hits_type(
        searcher.reader, searcher.measure, Neighbours.joined(parts).resized(k), joined_names(names)
    )


def find_batches(searcher: Searcher, questions: Questions, k: int, hits_type: type[Found]) -> Iterator[Found]:
    """Yield the same a batch at a time. The arrays are narrower than k if the index has fewer rows."""
    k = require_count(k, "k")
    for probes, names in questions.probes(searcher, searcher.batch_rows(k)):
        yield hits_type(searcher.reader, searcher.measure, searcher.nearest(probes, k), names)
