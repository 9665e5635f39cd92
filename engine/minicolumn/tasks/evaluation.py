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
from minicolumn.arrays import Integers, Reals
from minicolumn.formats.outputs import Protected
from minicolumn.index import cells
from minicolumn.index.carried import arrow_values, python_values
from minicolumn.index.schema import Schema
from minicolumn.results import Result, counted
from minicolumn.tasks.classes import label_order


@dataclass
class Outcomes:
    """What is counted while rows are tested."""

    protocol: str
    pairs: Counter[tuple[str, str | None]] = field(default_factory=Counter)  # the label, and the answer
    duplicates: int = 0
    unlabelled: int = 0

    def add(self, labels: pa.Array, answers: pa.Array) -> None:
        """Of a row's several labels, the one that was answered counts, or else its first."""
        for (text, answer), count in Counter(
            zip(labels.to_pylist(), answers.to_pylist(), strict=True)
        ).items():
            own = text.split(cells.SEPARATOR)
            self.pairs[answer if answer in own else own[0], answer] += count


class Evaluation(Result):
    """How well labelled rows were classified. An unknown answer counts as wrong. Arrays follow `classes`."""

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

    def _title(self) -> str:
        return f"Accuracy {self.accuracy:.2%} on {counted(self.rows, 'row')} ({self.protocol})"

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

    def summary(self) -> dict[str, Any]:
        """Give the headline figures. `baseline` is the accuracy of always answering the commonest class."""
        return {
            "protocol": self.protocol,
            "rows": self.rows,
            "accuracy": self.accuracy,
            "baseline": int(self.support.max()) / self.rows,
            "unknown": self.unknown,
            "duplicates": self.duplicates,
            "unlabelled": self.unlabelled,
        }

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
        """Draw the confusion matrix of the `most` largest classes. The format goes by the file's ending."""
        from minicolumn.plots.confusion import draw_confusion

        shown = np.sort(np.argsort(-self.support, kind="stable")[: require_count(most, "most")])
        title = f"Accuracy {self.accuracy:.1%} on {self.rows:,} rows\n{self.protocol}"
        draw_confusion(path, title, self._texts.take(shown).to_pylist(), self._matrix(shown), self._protected)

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


def _natural(text: str) -> tuple[tuple[bool, str | float], str]:
    """Put labels that look like numbers in the order of numbers."""
    return label_order(float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else text), text


def _share(part: Integers, whole: Integers) -> Reals:
    return np.where(whole > 0, part / np.maximum(whole, 1), np.nan)
