"""The answer of `evaluate`."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.arguments import require_count
from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.errors import ArgumentError, Option, Part
from minicolumn.formats.notation import is_number
from minicolumn.formats.outputs import Protected
from minicolumn.index import cells
from minicolumn.index.carried import arrow_values, python_values
from minicolumn.index.schema import Schema
from minicolumn.results import Result, counted
from minicolumn.store.indexes import Json
from minicolumn.tasks.classifying.labels import label_order
from minicolumn.tasks.evaluating.risk_scores import RiskScores

_MANY_VALUES = 20  # more than a rating has


@dataclass
class Outcomes:
    """What is counted while rows are tested."""

    positive: str | None  # the class whose probability is judged
    protocol: str = ""
    risks: list[tuple[Flags, Reals]] = field(default_factory=list)  # whether rows have it, and how likely
    pairs: Counter[tuple[str, str | None]] = field(default_factory=Counter)  # the label, and the answer
    duplicates: int = 0
    unlabelled: int = 0

    def add(self, labels: pa.Array, answers: pa.Array) -> None:
        """Of a row's several labels, the one that was answered counts, or else its first."""
        pairs = Counter(zip(labels.to_pylist(), answers.to_pylist(), strict=True))
        for (text, answer), count in pairs.items():
            own = text.split(cells.SEPARATOR)
            self.pairs[answer if answer in own else own[0], answer] += count


class Evaluation(Result):
    """How well labelled rows were classified. An unknown answer counts as wrong. Arrays follow `classes`.

    With two classes, or with `positive`, the probabilities of that class are judged too, by `auc` and
    `average_precision`. Otherwise those three are None.
    """

    def __init__(self, schema: Schema, outcomes: Outcomes, protected: Protected) -> None:
        self._schema, self._protected, pairs = schema, protected, outcomes.pairs
        self.protocol = outcomes.protocol
        self.rows = pairs.total()
        self.unlabelled = outcomes.unlabelled  # rows of the file that could not be tested
        self.duplicates = outcomes.duplicates / self.rows  # the share that equal a stored row, or another one
        texts = sorted({text for pair in pairs for text in pair if text is not None}, key=_natural)
        self._texts = pa.array(texts, cells.TEXT)
        numbers = {text: number for number, text in enumerate([*texts, None])}
        records = sorted((numbers[label], numbers[answer], count) for (label, answer), count in pairs.items())
        self._true, self._answered, self._counts = np.array(records, np.int64).T
        self.support = self._sums(self._true, self._counts)
        self._correct = self._sums(self._true, self._counts * (self._true == self._answered))
        self.accuracy = int(self._correct.sum()) / self.rows
        self.unknown = int(self._counts[self._answered == len(texts)].sum())
        self._risks = self.positive = self.auc = self.average_precision = None
        if outcomes.positive is not None:
            is_positive, probabilities = map(np.concatenate, zip(*outcomes.risks, strict=True))
            self.positive = cells.from_text(outcomes.positive, schema.types.get(schema.roles.label or ""))
            if 0 < is_positive.sum() < self.rows:
                self._risks = risks = RiskScores(is_positive, probabilities)
                self.auc, self.average_precision = risks.auc, risks.average_precision

    def _title(self) -> str:
        auc = "" if self.auc is None else f" and AUC {self.auc:.3f}"
        title = f"Accuracy {self.accuracy:.2%}{auc} on {counted(self.rows, 'row')} ({self.protocol})"
        return f"{title}. {ArgumentError(*self.advice)}" if self.advice else title

    @cached_property
    def advice(self) -> tuple[Part, ...]:
        """The parts of a sentence that says so if the label is plainly a quantity, and else nothing."""
        numbers = list(filter(is_number, self._texts.to_pylist()))
        if len(numbers) <= max(_MANY_VALUES, 0.9 * len(self._texts)):  # a few may be such as NA
            return ()
        # Codes of classes are in no order, but a wrong answer for a quantity lies near the truth.
        is_wrong = (self._true != self._answered) & (self._answered < len(self._texts))
        pairs, counts = np.array([self._true, self._answered])[:, is_wrong], self._counts[is_wrong]
        if 2 * counts.sum() < self.rows:
            return ()
        (true, shared), (_, answered) = np.cov(pairs, fweights=counts)
        has_fractions = any(not float(text).is_integer() for text in numbers if _is_plain(text))
        if shared < 0.3 * np.sqrt(true * answered) and not has_fractions:
            return ()
        label = self._schema.roles.label
        return (
            f"The label {label!r} looks like a quantity, so a near miss counts as wrong. "
            "To estimate it as a number, use ",
            Option("target", label),
            ".",
        )

    def _shown(self) -> pa.Table:
        return self.class_table()

    def to_arrow(self) -> pa.Table:
        """Give the headline figures as one record."""
        return pa.Table.from_pylist([self.summary()])

    @cached_property
    def classes(self) -> NDArray[Any]:
        """The labels that were true or answered."""
        return python_values(self._texts, self._schema, self._schema.roles.label, single=True)

    @cached_property
    def precision(self) -> Reals:
        """The share of each class's answers that were right; NaN if it was never answered."""
        return _share(self._correct, self._sums(self._answered, self._counts))

    @cached_property
    def recall(self) -> Reals:
        """The share of each class's rows that were found; NaN if it had none."""
        return _share(self._correct, self.support)

    @cached_property
    def confusion(self) -> Integers:
        """Counts as (true class, answered class). Unknown answers are in no column."""
        return self._matrix(np.arange(len(self._texts)))[:, :-2]

    def summary(self) -> Json:
        """Give the headline figures. `baseline` is the accuracy of always answering the commonest class."""
        risk = {"positive": self.positive, "auc": self.auc, "average_precision": self.average_precision}
        return {
            "protocol": self.protocol,
            "rows": self.rows,
            "accuracy": self.accuracy,
            "baseline": int(self.support.max()) / self.rows,
            "unknown": self.unknown,
            "duplicates": self.duplicates,
            "unlabelled": self.unlabelled,
            **({} if self.positive is None else risk),
        }

    def risk_table(self) -> pa.Table:
        """Give a record for each tenth of the rows, from those likeliest to be positive.

        `probability` is their mean and `observed` the share that was positive. `precision` and `recall` are
        those of flagging all rows from `threshold` up.
        """
        if self._risks is None:
            raise ArgumentError(
                "Judging probabilities takes tested rows with and without one class. Name it with ",
                Option("positive"),
                ".",
            )
        return self._risks.bands

    def class_table(self) -> pa.Table:
        """Give one record for each class."""
        shares = {"precision": self.precision, "recall": self.recall}
        columns = {name: pa.array(values, from_pandas=True) for name, values in shares.items()}
        return pa.table({"label": self._labels, "rows": self.support, **columns})

    def confusion_table(self) -> pa.Table:
        """Give one record for each pair of a true label and an answer that occurred."""
        answers = self._labels.take(pa.array(self._answered, mask=self._answered == len(self._texts)))
        return pa.table({"label": self._labels.take(self._true), "predicted": answers, "rows": self._counts})

    def plot(self, path: str | os.PathLike[str], most: int = 30) -> None:
        """Draw the confusion matrix of the `most` largest classes. The format goes by the file's ending.

        Where there is an `auc`, the picture also shows the ranking, the precision and the calibration.
        """
        from minicolumn.plots.confusion import draw_confusion
        from minicolumn.plots.risks import draw_risks

        shown = np.sort(np.argsort(-self.support, kind="stable")[: require_count(most, "most")])
        title = f"Accuracy {self.accuracy:.1%} on {self.rows:,} rows\n{self.protocol}"
        labels, counts = self._texts.take(shown).to_pylist(), self._matrix(shown)
        if (risks := self._risks) is None:
            draw_confusion(path, title, labels, counts, self._protected)
            return
        draw_risks(path, title, cells.text_of(self.positive), risks, labels, counts, self._protected)

    @property
    def _labels(self) -> pa.Array:
        try:
            return arrow_values(self._texts, self._schema, self._schema.roles.label, single=True)
        except pa.ArrowInvalid:  # the tested rows have labels of another type than the stored ones
            return self._texts

    def _sums(self, classes: Integers, counts: Integers) -> Integers:
        return np.bincount(classes, counts, len(self._texts))[: len(self._texts)].astype(np.int64)

    def _matrix(self, shown: Integers) -> Integers:
        """Give the counts of some classes, with a column for all other answers and one for unknown."""
        places = np.append(np.full(len(self._texts), len(shown)), len(shown) + 1)
        places[shown] = np.arange(len(shown))
        matrix = np.zeros((len(shown) + 1, len(shown) + 2), np.int64)
        np.add.at(matrix, (places[self._true], places[self._answered]), self._counts)
        return matrix[:-1]


def _is_plain(text: str) -> bool:
    return re.fullmatch(r"-?\d+(\.\d+)?", text) is not None


def _natural(text: str) -> tuple[tuple[bool, str | float], str]:
    """Put labels that look like numbers in the order of numbers."""
    return label_order(float(text) if _is_plain(text) else text), text


def _share(part: Integers, whole: Integers) -> Reals:
    return np.where(whole > 0, part / np.maximum(whole, 1), np.nan)
