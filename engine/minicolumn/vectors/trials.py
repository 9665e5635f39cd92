"""Trying settings on held-out stored rows, with the real search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from minicolumn.arrays import Integers, Reals
from minicolumn.index import cells
from minicolumn.native import top_k
from minicolumn.search.matches import Matches
from minicolumn.search.search import Request
from minicolumn.tasks.deciding import PLAIN_VOTE, Election, decide
from minicolumn.tasks.holdout import Held, Holdout
from minicolumn.vectors.codec import VectorLayout
from minicolumn.vectors.metric import make_metric
from minicolumn.vectors.search import VectorSearcher

VOTE_BY = ("rank", "distance")
_BATCH_ROWS = 4096


@dataclass(frozen=True)
class Setting:
    radius: float = 1.0
    voters: int = PLAIN_VOTE["voters"]
    vote_by: str = PLAIN_VOTE["vote_by"]
    weights: tuple[int, ...] | None = None  # in the layout's order; None for all ones


class Trials:
    """Rows are known by their places in the Holdout's arrays."""

    def __init__(self, holdout: Holdout, request: Election) -> None:
        self.holdout, self._request, self._view = holdout, request, holdout.view
        snapshot = self._view.snapshot
        self.layout = cast(VectorLayout, snapshot.layout)
        self._settings: dict[str, Any] = snapshot.record.settings | {"defaults": {}}
        self.spreads = np.array(self._settings["spreads"]) * [
            snapshot.schema.kinds.get(name) == "number" for name in self.layout.order
        ]
        self.classes = cells.to_codes(holdout.labels)[0]

    def named(self, weights: Sequence[int] | None) -> dict[str, int]:
        """The weights other than 1, by feature."""
        return {name: n for name, n in zip(self.layout.order, weights or (), strict=False) if n != 1}

    def values(self, rows: Integers, features: Any = slice(None)) -> Reals:
        """As (row, feature), for rows in any order."""
        places, view = self.holdout.places[rows], self._view
        if len(self.spreads[features]) == len(self.spreads):
            features = slice(None)  # spares a copy of each segment
        values = np.empty((len(rows), len(self.spreads[features])))
        for number in np.unique(places >> 32).tolist():
            segment, own = view.snapshot.segments[number], places >> 32 == number
            patterns = view.members(segment).patterns[places[own] & 0xFFFF]
            values[own] = self.layout.values(view, segment, patterns, features).T
        return values

    def neighbours(self, setting: Setting, rows: Integers, k: int) -> Integers:
        """Each row's k best others, or -1."""
        found = np.full((len(rows), k), -1)
        for held, _, matches in self._searches(setting, rows, replace(self._request, k=k, ties=False)):
            numbers = matches.entries[:, :, top_k.ROW]
            others = np.where(numbers >= 0, np.searchsorted(self.holdout.rows, numbers), -1)
            found[_places(rows, held.chosen), : numbers.shape[1]] = others
        return found

    def correct(self, setting: Setting, rows: Integers, voters: Sequence[int]) -> NDArray[np.bool_]:
        """Whether each row gets its label, as (VOTE_BY, number of voters, row). One search serves all."""
        correct, request = (
            np.zeros((len(VOTE_BY), len(voters), len(rows)), bool),
            replace(self._request, k=max(voters)),
        )
        for held, searcher, matches in self._searches(setting, rows, request):
            labels = pc.split_pattern(self.holdout.labels.take(held.chosen), cells.SEPARATOR)
            owners, places = pc.list_parent_indices(labels).to_numpy(), _places(rows, held.chosen)
            for number, k in enumerate(voters):
                fewer = matches.shortened(k)
                for rule, vote_by in enumerate(VOTE_BY):
                    election = replace(request, by_distance=vote_by == "distance")
                    answers = decide(searcher, election, fewer, held.absent)[0].texts
                    right = np.asarray(pc.equal(answers.take(owners), labels.flatten()).fill_null(False))
                    correct[rule, number, places[owners[right]]] = True
        return correct

    def _searches(
        self, setting: Setting, rows: Integers, request: Request
    ) -> Iterator[tuple[Held, VectorSearcher, Matches]]:
        matching = {"radius": setting.radius, "weights": self.named(setting.weights)}
        searcher = VectorSearcher(self.layout, make_metric(self.layout, self._settings, matching))
        for held in self.holdout.batches(rows, min(searcher.batch_rows, _BATCH_ROWS)):
            queries = np.full((len(held.chosen), searcher.metric.shape[1]), np.nan)
            queries[:, : len(self.spreads)] = self.values(held.chosen)
            yield held, searcher, held.search(self._view, searcher, queries, request)


def _places(rows: Integers, some: Integers) -> Integers:
    order = np.argsort(rows)
    return order[np.searchsorted(rows, some, sorter=order)]
