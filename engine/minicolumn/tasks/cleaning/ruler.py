"""The distance between table rows, feature by feature, for the tasks that compare cells themselves."""

import math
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

    def nearest_around(
        self, rows: Reals, chosen: Integers, count: int, enough: float, size: int, most: int
    ) -> Reals:
        """Give for some rows the sum of their `count` least distances to the blocks of `size` rows around them.

        It takes in one block after another, until that sum is below `enough` or it has had the `most` blocks.
        """
        totals, scratch = np.empty(len(chosen)), (np.empty(size), np.empty(count))
        _nearest_around(rows, chosen, self.scales, self.weights, self.squared, enough, most, *scratch, totals)
        return totals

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
        _add_block(rows, row, min(row - row % size, count - size), scales, weights, squared, sums[row])


@kernel
def _nearest_around(
    rows: Reals,
    chosen: Integers,
    scales: Reals,
    weights: Reals,
    squared: bool,
    enough: float,
    most: int,
    block: Reals,
    least: Reals,
    totals: Reals,
) -> None:
    for number in range(len(chosen)):
        row, total = chosen[number], math.inf
        for place in range(len(least)):
            least[place] = math.inf
        for step in range(most):
            first = ((row // len(block)) ^ step) * len(
                block
            )  # rows were ordered by halves, so near blocks come first
            sums = block[: max(rows.shape[1] - first, 0)]
            for place in range(len(sums)):
                sums[place] = 0.0
            _add_block(rows, row, first, scales, weights, squared, sums)
            if _keep_least(sums, least):
                total = 0.0
                for each in least:
                    total += math.sqrt(each) if squared else each
                if total < enough:
                    break
        totals[number] = total


@inlined
def _add_block(
    rows: Reals, row: int, first: int, scales: Reals, weights: Reals, squared: bool, sums: Reals
) -> None:
    """Add up the terms between one row and each of those from `first` on."""
    for feature in range(len(scales)):
        cell, scale, weight = rows[feature, row], scales[feature], weights[feature]
        if cell == cell:
            block = rows[feature, first : first + len(sums)]
            for place in range(len(sums)):
                sums[place] += _term(cell, block[place], scale, weight, squared)


@inlined
def _keep_least(values: Reals, least: Reals) -> bool:
    """Put values among the least so far, which are in rising order, and tell whether those have changed."""
    has_changed = False
    for value in values:
        if value < least[len(least) - 1]:
            place, has_changed = len(least) - 1, True
            while place and least[place - 1] > value:
                least[place] = least[place - 1]
                place -= 1
            least[place] = value
    return has_changed
