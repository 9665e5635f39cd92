"""Testing labelled rows: new ones, or the stored ones held out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from minicolumn.errors import InputError
from minicolumn.formats.arrays import whole
from minicolumn.index import cells
from minicolumn.index.reader import View
from minicolumn.ingest.learning import require_lengths, supplied_column
from minicolumn.progress import Progress, Report
from minicolumn.search.matches import Matches
from minicolumn.search.search import Searcher, search
from minicolumn.tasks.deciding import Absent, Election, decide
from minicolumn.tasks.duplicates import Duplicates
from minicolumn.tasks.evaluation import Evaluation, Outcomes
from minicolumn.tasks.holdout import Holdout
from minicolumn.tasks.index import require_count
from minicolumn.tasks.levels import Levels

_MOST_FOLDS = 100  # each is a search with its own filter
_BATCH_ROWS = 16_384


@dataclass
class Evaluator:
    view: View
    searcher: Searcher
    request: Election
    level: int

    @property
    def batch_rows(self) -> int:
        return max(min(self.searcher.batch_rows, 16 * _BATCH_ROWS // self.request.k, _BATCH_ROWS), 1)

    def on_stored(self, group: str | None, sample: int | None, progress: Report | None) -> Evaluation:
        view, holdout = self.view, Holdout(self.view, self.request.conditions, group, _MOST_FOLDS)
        chosen = (
            np.arange(len(holdout)) if sample is None else holdout.sample(require_count(sample, "sample"))
        )
        outcomes = Outcomes(holdout.protocol)
        if len(chosen) < len(holdout):
            outcomes.protocol += f", on a sample of the {len(holdout):,} rows"
        for held in holdout.batches(chosen, self.batch_rows):
            queries = self.searcher.queries(holdout.table(held.chosen, view.snapshot.schema.features))
            matches = held.search(view, self.searcher, queries, self.request)
            self._score(outcomes, holdout.labels.take(held.chosen), matches, held.absent)
            if progress:
                progress(Progress("evaluate", done := outcomes.pairs.total(), done / len(chosen)))
        outcomes.duplicates = Duplicates(view, self.request.conditions).among_stored(holdout.places[chosen])
        return self._evaluation(outcomes)

    def on_new(self, tables: Iterable[Any], given: Any) -> Evaluation:
        """The labels are `given` apart, or else a column of the tables."""
        name, outcomes = self.view.snapshot.schema.roles.label or "", Outcomes("separate test rows")
        supplied = {} if given is None else {"labels": supplied_column(given, "labels")}
        duplicates, done = Duplicates(self.view, self.request.conditions), 0
        for table in filter(len, tables):
            require_lengths(supplied, done + len(table), complete=False)
            if supplied:
                labels = cells.labels_to_text(supplied["labels"].slice(done, len(table)), name)[0]
            elif name in table.column_names:
                labels = whole(table[name])
            else:
                raise InputError(f"The rows to test lack the label column {name!r}. Add it, or use classify.")
            done += len(table)
            outcomes.unlabelled += labels.null_count
            if labels.null_count:
                table, labels = table.filter(labels.is_valid()), labels.drop_null()
            matches = search(self.view, self.searcher, self.searcher.queries(table), self.request)
            self._score(outcomes, labels, matches, None)
            outcomes.duplicates += duplicates.among_new(table)
        require_lengths(supplied, done, complete=True)
        if not outcomes.pairs:
            raise InputError(f"None of the rows to test has a label in {name!r}. Give rows that have one.")
        _require_same_spelling(outcomes)
        return self._evaluation(outcomes)

    def _score(self, outcomes: Outcomes, labels: Any, matches: Matches, absent: Absent | None) -> None:
        decision = decide(self.searcher, self.request, matches, absent)[self.level - 1]
        outcomes.add(Levels.of(matches.snapshot).raised(labels, self.level - 1), decision.texts)

    def _evaluation(self, outcomes: Outcomes) -> Evaluation:
        snapshot = self.view.snapshot
        return Evaluation(Levels.of(snapshot).schema(snapshot.schema, self.level), outcomes)


def _require_same_spelling(outcomes: Outcomes) -> None:
    """pandas writes the label 1 as 1.0 once a cell is missing, which would pass for an accuracy of 0."""
    true, answered = ({str(label) for label in side if label} for side in zip(*outcomes.pairs, strict=True))
    if true.isdisjoint(answered):
        stored = {label.casefold().removesuffix(".0"): label for label in answered}
        for label in sorted(true):
            if twin := stored.get(label.casefold().removesuffix(".0")):
                raise InputError(
                    f"The rows to test have the label {label!r}, and the index {twin!r}. Spell them alike."
                )
