"""Ranking table rows by their votes, and then by their distance."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers, Reals
from minicolumn.index.loader import Loader
from minicolumn.index.reader import Reader
from minicolumn.index.settings import Settings
from minicolumn.native import top_k
from minicolumn.native.heaps import Heaps
from minicolumn.search.bundles import Bundle, SegmentForm
from minicolumn.search.hits import Hits
from minicolumn.search.measure import Measure, Scores
from minicolumn.search.neighbours import Neighbours
from minicolumn.store.segments import Segment
from minicolumn.vectors.codec import VectorCodec
from minicolumn.vectors.driver import Driver
from minicolumn.vectors.explaining import compare_features
from minicolumn.vectors.kernels.comparing import weigh_present
from minicolumn.vectors.kernels.counting import SEGMENT
from minicolumn.vectors.loading import LoadedSegment, loaded_size
from minicolumn.vectors.matching import Matching
from minicolumn.vectors.metric import make_metric
from minicolumn.vectors.shortcuts import Shortcuts

_BATCH_ROWS, _BATCH_CELLS = 65_536, 2**24


class VectorHits(Hits):
    """The best table rows for each query, best first."""

    @property
    def votes(self) -> Integers:
        """The weight of the features that matched; 0 beyond `found`."""
        return cast(Integers, self._scores["votes"])

    @property
    def distances(self) -> Reals:
        """In spreads, summed over the query's present features; infinite beyond `found`."""
        return cast(Reals, self._scores["distance"])


@dataclass(frozen=True)
class _Form(SegmentForm):
    features: int
    record_type = SEGMENT

    def size(self, segment: Segment) -> int:
        return loaded_size(segment, self.features)

    def fetch(self, loader: Loader, segment: Segment) -> Callable[[], LoadedSegment]:
        postings, boxes = loader.postings(segment), loader.blocks(segment, "boxes")[0]
        return partial(LoadedSegment, segment, self.features, postings, boxes)


class Votes(Measure[Reals]):
    """Its probes are a (query, feature) array that is padded with NaN. The major rank counts missed votes."""

    has_distance = True

    def __init__(self, codec: VectorCodec, settings: Settings, matching: Matching) -> None:
        self.codec, self._features = codec, len(codec.order)
        self.form = _Form(self._features)
        self.batch_rows = min(_BATCH_ROWS, max(_BATCH_CELLS // max(self._features, 1), 1))
        self._metric, self._shortcuts = make_metric(codec, settings, matching), Shortcuts(codec)
        self._driver = Driver(self._metric, self._features, by_distance=True)

    def probes(self, table: pa.Table) -> Reals:
        return self.probes_of(self.codec.columns(table).T)

    def probes_of(self, values: Reals) -> Reals:
        """Give the probes for a (row, feature) array in the codec's order."""
        probes = np.full((len(values), self._metric.shape[1]), np.nan)
        probes[:, : self._features] = values
        return probes

    def plain_probes(self, data: Any, most: int) -> Reals | None:
        return self._shortcuts.queries(data, most)

    def totals(self, probes: Reals) -> Integers:
        totals = np.empty(len(probes), np.int64)
        weigh_present(probes, self._metric, totals)
        return totals

    def bars(self, totals: Integers) -> Integers:
        return (totals << top_k.MINOR_BITS) - 1  # a row needs a vote

    def run(self, loader: Loader, bundle: Bundle, probes: Reals, heaps: Heaps, once: bool) -> None:
        self._driver.run(loader, bundle, probes, heaps, once)

    def scores(self, neighbours: Neighbours) -> Scores:
        best, found = neighbours.best, neighbours.found
        return {
            "votes": np.where(found, neighbours.totals[:, None] - best.major, 0),
            "distance": np.where(found, best.minor.view(np.float64), np.inf),
        }

    def without_tie_break(self) -> "Votes":
        other = copy(self)
        other._driver = Driver(self._metric, self._features, by_distance=False)
        return other

    def compare(self, asked: pa.Table, stored: pa.Table) -> pa.Table:
        return compare_features(self.codec, self._metric, asked, stored)


def measure_for(matching: Matching, reader: Reader) -> Votes:
    """Give the measure that a call's options ask for. Making one would take longer than a single query does."""
    return reader.memo(matching, lambda: Votes(cast(VectorCodec, reader.codec), reader.settings, matching))
