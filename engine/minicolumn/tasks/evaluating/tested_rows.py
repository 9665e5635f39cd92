"""The rows that `evaluate` tests, with their true answers: new ones, or the stored ones held out."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from minicolumn.arguments import refuse_given, require_count
from minicolumn.errors import ArgumentError, Call, InputError
from minicolumn.formats import whole
from minicolumn.index import cells
from minicolumn.index.labels import label_texts
from minicolumn.ingest.adding import require_lengths, supplied_column
from minicolumn.progress import Progress
from minicolumn.search.measure import Sliceable
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.asking.questions import Questions
from minicolumn.tasks.evaluating.copies import Copies
from minicolumn.tasks.evaluating.holdout import Held, Holdout
from minicolumn.tasks.options import Holding
from minicolumn.tasks.voting.amounts import Amounts

FLATTERED = ", with curves that were fitted to these rows"
_MOST_BATCH_ROWS = 16_384


def require_rows(searcher: Searcher) -> None:
    if not searcher.reader.segments:
        raise ArgumentError(
            f"The index {searcher.reader.name!r} has no rows to answer from. Ingest some first."
        )


class Tested(NamedTuple):
    """Some rows that can be searched for together."""

    searcher: Searcher  # which does not find them
    probes: Sliceable
    truth: pa.Array  # labels as text, or amounts
    held: Held | None  # if they are stored


class TestRows:
    """Goes through the rows to test, and counts what a report says about them."""

    def __init__(
        self, searcher: Searcher, questions: Questions, answers: Any, holding: Holding, column: Amounts | None
    ) -> None:
        """The true answers are the amounts of a `column`, or else the labels.

        `answers` has those of the user's rows, unless the rows have a column of them.
        """
        if questions.rows is not None:
            refuse_given("on separate test rows, only on the stored ones", **holding._asdict())
        elif answers is not None:
            raise ArgumentError("Give the rows that these labels or targets belong to.")
        self._searcher, self._questions, self._column = searcher, questions, column
        self._answers, self._sample = answers, holding.sample
        self._name = column.name if column else searcher.reader.schema.roles.label or ""
        self._copies, self.duplicates, self.unanswered = Copies(searcher), 0, 0
        self.holdout = Holdout(searcher, holding) if questions.rows is None else None
        self.protocol = "separate test rows" if self.holdout is None else self.holdout.protocol

    def batches(self, size: int) -> Iterator[Tested]:
        size = min(size, _MOST_BATCH_ROWS)
        return self._new(size) if self.holdout is None else self._stored(self.holdout, size)

    def _stored(self, holdout: Holdout, size: int) -> Iterator[Tested]:
        searcher, reader, sample = self._searcher, self._searcher.reader, self._sample
        rows, count, done = None, len(holdout), 0
        if sample is not None and require_count(sample, "sample") < count:
            rows, count = holdout.rows[holdout.sample(sample)], sample
            self.protocol += f", on a sample of the {len(holdout):,} rows"
        for held in holdout.batches(rows, size):
            probes = searcher.measure.probes(reader.take(held.places, reader.schema.features))
            truth = self._truth(reader.take(held.places, [self._name])[0])
            yield Tested(searcher.among(*held.others), probes, truth, held)
            self.duplicates += self._copies.among_stored(held.places)
            done += held.places.size
            if self._questions.progress:
                self._questions.progress(Progress("evaluate", done, done / count))

    def _new(self, size: int) -> Iterator[Tested]:
        reader, name, given, done = self._searcher.reader, self._name, self._answers, 0
        role, call = ("target", "predict") if self._column else ("label", "classify")
        supplied = {} if given is None else {f"{role}s": supplied_column(given, f"{role}s")}
        carried = [name] if name in reader.schema.carried else []
        for table, _, _ in self._questions.batches(reader, size, carried):
            if not len(table):
                continue
            require_lengths(supplied, done + len(table), complete=False)
            if supplied and self._column:
                truth = pa.array(
                    cells.to_numbers(supplied["targets"].slice(done, len(table))), from_pandas=True
                )
            elif supplied:
                truth = label_texts(supplied["labels"].slice(done, len(table)), reader.spelled_schema())
            elif name in table.column_names:
                truth = self._truth(table[name])
            else:
                raise InputError(
                    f"The rows to test lack the {role} column {name!r}. Add it, or use ", Call(call), "."
                )
            done += len(table)
            self.unanswered += truth.null_count
            if truth.null_count:
                table, truth = table.filter(truth.is_valid()), truth.drop_null()
            yield Tested(self._searcher, self._searcher.measure.probes(table), truth, None)
            self.duplicates += self._copies.among_new(table)
        require_lengths(supplied, done, complete=True)
        if done == self.unanswered:
            raise InputError(f"None of the rows to test has a {role} in {name!r}. Give rows that have one.")

    def _truth(self, column: pa.ChunkedArray) -> pa.Array:
        return pa.array(self._column.read(column), from_pandas=True) if self._column else whole(column)
