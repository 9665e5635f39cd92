"""Testing labelled rows: new ones, or the stored ones held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import pyarrow as pa

from minicolumn.arguments import refuse_given, require_count
from minicolumn.arrays import Integers
from minicolumn.errors import ArgumentError, InputError
from minicolumn.formats import ReadOptions, whole
from minicolumn.index.labels import label_texts
from minicolumn.ingest.adding import require_lengths, supplied_column
from minicolumn.progress import Progress, Report
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.class_sizes import LabelCounts
from minicolumn.tasks.copies import Copies
from minicolumn.tasks.deciding import Absent, Decision, Election, Voting
from minicolumn.tasks.evaluation import Evaluation, Outcomes
from minicolumn.tasks.holdout import Held, Holdout
from minicolumn.tasks.levels import Levels
from minicolumn.tasks.questions import Questions

_MOST_FOLDS = 100  # each is a search with its own filter
_BATCH_ROWS = 16_384


@dataclass(frozen=True)
class TestSet:
    """A call's options for the rows to test, apart from the rows themselves."""

    labels: Any = None  # of the user's rows, unless those have a column of them
    group: str | None = None
    sample: int | None = None


def evaluate(
    searcher: Searcher, questions: Questions, tests: TestSet, voting: Voting, level: int
) -> Evaluation:
    """Measure how well the questions are classified, or if there are none, the stored rows."""
    reader = searcher.reader
    if questions.rows is not None:
        refuse_given("on separate test rows, only on the stored ones", group=tests.group, sample=tests.sample)
    elif tests.labels is not None:
        raise ArgumentError("Give the rows that these labels belong to.")
    elif questions.read != ReadOptions():
        refuse_given("on stored rows", read=questions.read)
    if not reader.segments:
        raise ArgumentError(f"The index {reader.name!r} has no rows to classify by. Ingest some first.")
    election, levels = Election.of(searcher, voting), Levels.of(reader)
    tester = _Tester(election, levels.require(level))
    if questions.rows is None:
        outcomes = tester.on_stored(tests, questions.progress)
    else:
        outcomes = tester.on_new(questions, tests.labels)
    return Evaluation(levels.schema(reader.schema, level), outcomes, reader.protected())


def held_out(holdout: Holdout, rows: Integers | None, size: int) -> Iterator[tuple[Held, pa.Array, Absent]]:
    """Yield a holdout's batches, each with its labels and with those that its search leaves out."""
    reader = holdout.reader
    label = reader.schema.roles.label or ""

    @cache
    def of_fold(fold: int) -> LabelCounts:
        return LabelCounts.joined(
            [LabelCounts.of(reader.texts(places, label)) for places in holdout.members(fold)]
        )

    for held in holdout.batches(rows, size):
        labels = reader.texts(held.places, label)
        yield held, labels, Absent(own=labels) if held.fold is None else Absent(shared=of_fold(held.fold))


class _Tester:
    def __init__(self, election: Election, level: int) -> None:
        self._election, self._searcher, self._reader = election, election.searcher, election.searcher.reader
        self._steps, self._copies = level - 1, Copies(election.searcher)
        self._batch_rows = min(self._searcher.batch_rows(8 * election.voters), _BATCH_ROWS)

    def on_stored(self, tests: TestSet, progress: Report | None) -> Outcomes:
        reader, holdout = self._reader, Holdout(self._searcher, tests.group, _MOST_FOLDS)
        outcomes, rows, count = Outcomes(holdout.protocol), None, len(holdout)
        if tests.sample is not None and require_count(tests.sample, "sample") < count:
            rows, count = holdout.rows[holdout.sample(tests.sample)], tests.sample
            outcomes.protocol += f", on a sample of the {len(holdout):,} rows"
        for held, labels, absent in held_out(holdout, rows, self._batch_rows):
            probes = self._searcher.measure.probes(reader.take(held.places, reader.schema.features))
            election = replace(self._election, searcher=self._searcher.among(*held.others))
            for part, decisions in election.hold(probes, held.exclude, absent):
                self._score(outcomes, labels[part], decisions)
            outcomes.duplicates += self._copies.among_stored(held.places)
            if progress:
                progress(Progress("evaluate", done := outcomes.pairs.total(), done / count))
        return outcomes

    def on_new(self, questions: Questions, given: Any) -> Outcomes:
        """Test rows whose labels are `given` apart, or else are one of their columns."""
        schema, outcomes, done = self._reader.spelled_schema(), Outcomes("separate test rows"), 0
        name = schema.roles.label or ""
        supplied = {} if given is None else {"labels": supplied_column(given, "labels")}
        for table, _, _ in questions.batches(self._reader, self._batch_rows, [name]):
            if not len(table):
                continue
            require_lengths(supplied, done + len(table), complete=False)
            if supplied:
                labels = label_texts(supplied["labels"].slice(done, len(table)), schema)
            elif name in table.column_names:
                labels = whole(table[name])
            else:
                raise InputError(f"The rows to test lack the label column {name!r}. Add it, or use classify.")
            done += len(table)
            outcomes.unlabelled += labels.null_count
            if labels.null_count:
                table, labels = table.filter(labels.is_valid()), labels.drop_null()
            for part, decisions in self._election.hold(self._searcher.measure.probes(table)):
                self._score(outcomes, labels[part], decisions)
            outcomes.duplicates += self._copies.among_new(table)
        require_lengths(supplied, done, complete=True)
        if not outcomes.pairs:
            raise InputError(f"None of the rows to test has a label in {name!r}. Give rows that have one.")
        _require_same_spelling(outcomes)
        return outcomes

    def _score(self, outcomes: Outcomes, labels: pa.Array, decisions: list[Decision]) -> None:
        outcomes.add(Levels.of(self._reader).raised(labels, self._steps), decisions[self._steps].texts)


def _require_same_spelling(outcomes: Outcomes) -> None:
    """Refuse labels that differ from the stored ones only in spelling, which would pass for an accuracy of 0."""
    true, answered = ({str(label) for label in side if label} for side in zip(*outcomes.pairs, strict=True))
    if true.isdisjoint(answered):
        stored = {label.casefold().removesuffix(".0"): label for label in answered}
        for label in sorted(true):
            if twin := stored.get(label.casefold().removesuffix(".0")):
                raise InputError(
                    f"The rows to test have the label {label!r}, and the index {twin!r}. Spell them alike."
                )
