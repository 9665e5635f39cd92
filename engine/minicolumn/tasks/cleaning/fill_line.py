"""Estimating a row's missing numbers from its best rows: their mean, moved along their own trend.

The trend is a weighted ridge regression on the row's present numbers. It is solved for the pull of each best row,
so one solution serves all of the row's missing cells.
"""

import math

import numpy as np

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.native.compiler import helper, kernel
from minicolumn.native.threads import Threads

_RIDGE = 0.3  # beside features that are scaled to a variance of at most 1
_AT_ONCE = 512  # rows


def estimate_numbers(
    asked: Reals, stored: Reals, entries: Integers, weights: Reals, guides: Flags, threads: Threads
) -> tuple[Reals, Integers]:
    """Give estimates for the NaN cells of `asked`, and how many best rows had each of those cells.

    Cells are (row, feature). `entries` and `weights` are (asked row, rank). The trend follows the `guides`.
    """
    k, estimates, donors = entries.shape[1], asked.copy(), np.zeros(asked.shape, np.int64)
    width = asked.shape[1]

    def work(first: int) -> None:
        part = slice(first, first + _AT_ONCE)
        scratch = np.empty((4, k)), np.empty((width, k)), np.empty(width), np.empty(2 * k * min(k, width))
        _estimate(estimates[part], stored, entries[part], weights[part], guides, donors[part], *scratch)

    list(threads.map(work, range(0, len(asked) if np.isnan(asked).any() else 0, _AT_ONCE)))
    return estimates, donors


@kernel
def _estimate(
    rows: Reals,
    stored: Reals,
    entries: Integers,
    weights: Reals,
    guides: Flags,
    donors: Integers,
    by_rank: Reals,
    columns: Reals,
    gaps: Reals,
    room: Reals,
) -> None:
    roots, values, offsets, pulls = by_rank[0], by_rank[1], by_rank[2], by_rank[3]
    k = len(roots)
    for number in range(len(rows)):
        row, best, total = rows[number], entries[number], 0.0
        for rank in range(k):
            total += weights[number, rank]
        for rank in range(k):
            roots[rank] = math.sqrt(weights[number, rank] / total)

        count = 0
        for feature in range(len(row)):
            if guides[feature] and row[feature] == row[feature]:
                gap = row[feature] - _centre(stored, feature, best, roots, values, offsets)
                # With the row's own gap in the scale, a feature in which it lies far out cannot drag it away.
                variance = gap * gap
                for rank in range(k):
                    variance += offsets[rank] * offsets[rank]
                if 1e-300 < variance < 1e300:
                    scale = 1 / math.sqrt(variance)
                    for rank in range(k):
                        columns[count, rank] = scale * offsets[rank]
                    gaps[count] = scale * gap
                    count += 1
        _find_pulls(columns[:count], gaps[:count], room, pulls)

        for feature in range(len(row)):
            if row[feature] != row[feature]:
                estimate = _centre(stored, feature, best, roots, values, offsets)
                low, high = math.inf, -math.inf
                for rank in range(k):
                    if values[rank] == values[rank]:
                        estimate += pulls[rank] * offsets[rank]
                        low, high = min(low, values[rank]), max(high, values[rank])
                        donors[number, feature] += 1
                if low <= high:
                    row[feature] = min(estimate, high) if estimate > low else low


@helper
def _centre(
    stored: Reals, feature: int, best: Integers, roots: Reals, values: Reals, offsets: Reals
) -> float:
    """Give a feature's weighted mean, and note each best row's value and its weighted offset from the mean."""
    origin, total, weight = math.nan, 0.0, 0.0
    for rank in range(len(best)):
        values[rank] = value = stored[best[rank], feature] if best[rank] >= 0 else math.nan
        if value == value:
            # Summing from one of the values makes the mean of equal values exact, so they show no trend.
            origin = origin if origin == origin else value
            total += roots[rank] * roots[rank] * (value - origin)
            weight += roots[rank] * roots[rank]
    mean = origin + total / weight
    for rank in range(len(best)):
        offsets[rank] = roots[rank] * (values[rank] - mean) if values[rank] == values[rank] else 0.0
    return mean


@helper
def _find_pulls(columns: Reals, gaps: Reals, room: Reals, pulls: Reals) -> None:
    """Fit the trend to (feature, rank) offsets, with an unknown for each feature or each rank, whichever are fewer."""
    count, k = columns.shape
    if count < k:
        by_rank = room[count * count : count * (count + k)].reshape(k, count)
        for rank in range(k):
            for feature in range(count):
                by_rank[rank, feature] = columns[feature, rank]
        _solve(by_rank, gaps, room)
    for rank in range(k):
        pulls[rank] = 0.0
    for feature in range(count):
        for rank in range(k):
            pulls[rank] += gaps[feature] * columns[feature, rank]
    if count >= k:
        _solve(columns, pulls, room)


@helper
def _solve(lines: Reals, vector: Reals, room: Reals) -> None:
    """Divide a vector in place by the ridge plus the lines' outer products. That matrix needs no pivots."""
    size = len(vector)
    matrix = room[: size * size].reshape(size, size)
    for row in range(size):
        for column in range(size):
            matrix[row, column] = _RIDGE if row == column else 0.0
    for number in range(len(lines)):
        line = lines[number]
        for row in range(size):
            factor, sums = line[row], matrix[row]
            for column in range(size):
                sums[column] += factor * line[column]
    for step in range(size):
        pivot = matrix[step]
        for below in range(step + 1, size):
            factor, line = pivot[below] / pivot[step], matrix[below]
            vector[below] -= factor * vector[step]
            for column in range(size):  # whole lines suit vector instructions
                line[column] -= factor * pivot[column]
    for step in range(size - 1, -1, -1):
        for column in range(step + 1, size):
            vector[step] -= matrix[step, column] * vector[column]
        vector[step] /= matrix[step, step]
