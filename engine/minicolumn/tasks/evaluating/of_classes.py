"""Measuring how well labelled rows are classified."""

from typing import Any

import pyarrow as pa

from minicolumn.errors import InputError
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.asking.questions import Questions
from minicolumn.tasks.classifying.class_sizes import ClassSizes, LabelCounts
from minicolumn.tasks.classifying.election import NOBODY, Absent
from minicolumn.tasks.classifying.labels import has_label, plainly_spelled
from minicolumn.tasks.classifying.levels import Levels
from minicolumn.tasks.classifying.poll import Poll
from minicolumn.tasks.evaluating.evaluation import Evaluation, Outcomes
from minicolumn.tasks.evaluating.holdout import Held, Holdout
from minicolumn.tasks.evaluating.tested_rows import FLATTERED, TestRows, require_rows
from minicolumn.tasks.options import Holding, Voting


def evaluate_classes(
    searcher: Searcher, questions: Questions, answers: Any, holding: Holding, voting: Voting, level: int
) -> Evaluation:
    """Classify the questions, or if there are none, the stored rows."""
    require_rows(searcher)
    reader, levels = searcher.reader, Levels.of(searcher.reader)
    steps = levels.require(level) - 1
    if voting.positive is None and voting.threshold is None:
        voting = voting._replace(positive=_rarer_of_two(searcher, steps))
    poll = Poll.of(searcher, voting, level)
    rows = TestRows(poll.election.searcher, questions, answers, holding, None)
    outcomes = Outcomes(poll.positive)
    absences = rows.holdout and Absences(rows.holdout)
    for narrowed, probes, labels, held in rows.batches(searcher.batch_rows(8 * poll.voters)):
        exclude, absent = (held.exclude, absences.of(held, labels)) if held and absences else (None, NOBODY)
        for part, (decisions, chances) in poll.hold(narrowed, probes, exclude, absent):
            raised = levels.raised(labels[part], steps)
            outcomes.add(raised, decisions[steps].texts)
            if poll.positive is not None and chances:
                probabilities = chances[steps].of_class(poll.positive)
                outcomes.risks.append((has_label(raised, poll.positive), probabilities))
    outcomes.duplicates, outcomes.unlabelled = rows.duplicates, rows.unanswered
    has_curves = poll.election.blender is not None and bool(reader.settings.defaults.curves)
    outcomes.protocol = rows.protocol + FLATTERED * (has_curves and rows.holdout is not None)
    if rows.holdout is None:
        _require_same_spelling(outcomes)
    return Evaluation(levels.schema(reader.schema, level), outcomes, reader.protected())


class Absences:
    """Tells which labels a held-out row's search leaves out."""

    def __init__(self, holdout: Holdout) -> None:
        self._holdout = holdout
        self._of_fold: dict[int, LabelCounts] = {}

    def of(self, held: Held, labels: pa.Array) -> Absent:
        if held.fold is None:
            return Absent(own=labels)
        if held.fold not in self._of_fold:
            reader = self._holdout.reader
            texts = (
                reader.texts(places, reader.schema.roles.label or "")
                for places in self._holdout.members(held.fold)
            )
            self._of_fold[held.fold] = LabelCounts.joined(list(map(LabelCounts.of, texts)))
        return Absent(shared=self._of_fold[held.fold])


def _rarer_of_two(searcher: Searcher, steps: int) -> str | None:
    """Give the rarer class, if the rows that take part have just two. Of equal ones it is the later, as 1 or yes is."""
    sizes = ClassSizes.of(searcher.reader, searcher.filter).at(steps)
    if len(classes := sizes.texts.unique()) != 2:
        return None
    return str(max(zip((-sizes.of_classes(classes)).tolist(), classes.to_pylist(), strict=True))[1])


def _require_same_spelling(outcomes: Outcomes) -> None:
    """Refuse labels that differ from the stored ones only in spelling, which would pass for an accuracy of 0."""
    true, answered = ({str(label) for label in side if label} for side in zip(*outcomes.pairs, strict=True))
    if true.isdisjoint(answered):
        stored = {plainly_spelled(label): label for label in answered}
        for label in sorted(true):
            if twin := stored.get(plainly_spelled(label)):
                raise InputError(
                    f"The rows to test have the label {label!r}, and the index {twin!r}. Spell them alike."
                )
