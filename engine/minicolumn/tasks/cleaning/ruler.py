"""The distance between table rows, feature by feature, for the tasks that compare cells themselves."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers, Reals
from minicolumn.index import cells
from minicolumn.native.compiler import inlined, kernel
from minicolumn.tasks.rows import columns_of


@dataclass(frozen=True)
class Ruler:
    """Holds what a measure's distance is made of. Its arrays of cells are (feature, row)."""

    names: list[str]  # of the features that are not switched off
    scales: Reals  # what each gap is multiplied by; NaN where cells are only equal or not
    weights: Reals
    squared: bool  # the terms are squares, and the distance is the root of their sum
    ranks_all: bool  # every row is a match, and the nearest is the best

    def columns(self, table: pa.Table) -> Reals:
        return as_numbers(table, self.names)

    def terms(self, asked: Reals, stored: Reals, partners: Integers) -> Reals:
        """Give as (row, feature) what each asked row's partners add to its distances. -1 is no partner."""
        sums = np.zeros((len(partners), len(self.names)))
        _add_terms(
            asked, stored, np.ascontiguousarray(partners), self.scales, self.weights, self.squared, sums
        )
        return sums

    def distances(self, asked: Reals, stored: Reals) -> Reals:
        """Give the distance from each asked row to the stored row in the same place."""
        return self._finished(self.terms(asked, stored, np.arange(asked.shape[1])[:, None]).sum(axis=1))

    def within_blocks(self, rows: Reals, size: int) -> Reals:
        """Give each row's distances to a block of `size` consecutive rows, of which it is one."""
        sums = np.zeros((rows.shape[1], size))
        _add_block_terms(rows, self.scales, self.weights, self.squared, sums)
        return self._finished(sums)

    def _finished(self, sums: Reals) -> Reals:
        return np.sqrt(sums, out=sums) if self.squared else sums


def as_numbers(table: pa.Table, names: list[str]) -> Reals:
    """Give some features as (feature, row), with NaN for missing cells and text as its hash."""
    columns, by_name = np.empty((len(names), len(table))), columns_of(table)
    for column, name in zip(columns, names, strict=True):
        column[:] = cells.to_numbers(by_name[name])
    return columns


@inlined
def _term(asked: float, stored: float, scale: float, weight: float, squared: bool) -> float:
    gap = abs(asked - stored) * scale
    term = weight * gap * gap if squared else gap
    return term if term == term else (weight if asked != stored else 0.0)


@kernel
def _add_terms(
    asked: Reals, stored: Reals, partners: Integers, scales: Reals, weights: Reals, squared: bool, sums: Reals
) -> None:
    for feature in range(len(scales)):
        for row in range(len(partners)):
            cell = asked[feature, row]
            for partner in partners[row]:
                if partner >= 0 and cell == cell:
                    other = stored[feature, partner]
                    sums[row, feature] += _term(cell, other, scales[feature], weights[feature], squared)


@kernel
def _add_block_terms(rows: Reals, scales: Reals, weights: Reals, squared: bool, sums: Reals) -> None:
    count, size = sums.shape
    for row in range(count):
        first, of_row = min(row - row % size, count - size), sums[row]
        for feature in range(len(scales)):
            cell, scale, weight = rows[feature, row], scales[feature], weights[feature]
            if cell == cell:
                block = rows[feature, first : first + size]
                for place in range(size):
                    of_row[place] += _term(cell, block[place], scale, weight, squared)
