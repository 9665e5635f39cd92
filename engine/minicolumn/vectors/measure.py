"""Ranking table rows by their votes and then by their distance, or by their distance alone."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.errors import ArgumentError, Option
from minicolumn.index.loader import Loader
from minicolumn.index.places import Places, groups
from minicolumn.index.reader import Reader
from minicolumn.index.settings import Defaults, Settings
from minicolumn.native.heaps import Heaps
from minicolumn.native.top_k import MINOR_BITS
from minicolumn.search.bundles import Bundle
from minicolumn.search.hits import Hits
from minicolumn.search.measure import Measure, Scores
from minicolumn.search.neighbours import Neighbours
from minicolumn.vectors.codec import VectorCodec
from minicolumn.vectors.driver import Driver
from minicolumn.vectors.explaining import compare_features
from minicolumn.vectors.kernels.comparing import key_boxes, weigh_present
from minicolumn.vectors.kernels.layout import L1, L2, VOTES, VOTES_ALONE, WEIGHT
from minicolumn.vectors.matching import Matching
from minicolumn.vectors.metric import make_metric, measure_name
from minicolumn.vectors.scanner import Scanner, is_scanned
from minicolumn.vectors.scratch import SCRATCH
from minicolumn.vectors.shortcuts import Borrowed, Shortcuts

_BATCH_ROWS, _BATCH_CELLS = 65_536, 2**25
_RANKINGS = {"votes": VOTES, "l1": L1, "l2": L2}
_MOST_VOTES = 2**22  # more than any row can get


class VectorHits(Hits):
    """The best table rows for each query, best first."""

    @property
    def votes(self) -> Integers:
        """The weight of the features that matched; 0 beyond `found`. Only the measure "votes" counts them."""
        if "votes" not in self._scores:
            raise ArgumentError(
                "These rows were ranked by distance alone. For votes, use ", Option("measure", "votes"), "."
            )
        return cast(Integers, self._scores["votes"])

    @property
    def distances(self) -> Reals:
        """The measure's distance over the query's present features; infinite beyond `found`."""
        return cast(Reals, self._scores["distance"])


class VectorMeasure(Measure[Reals | Borrowed]):
    """Its probes are a (query, feature) array that is padded with NaN, or are `Borrowed`.

    The major rank counts missed votes, or is 0 under l1 and l2. The minor rank is the bits of the distance.
    It is also the `tasks.features.Features` of its index.
    """

    has_distance = True

    def __init__(self, reader: Reader, matching: Matching, settings: Settings | None = None) -> None:
        """Make the measure for a snapshot. `settings` may stand in for its own, to try other defaults."""
        self.codec, settings = cast(VectorCodec, reader.codec), settings or reader.settings
        self.name, self._features = measure_name(matching, settings.defaults), len(self.codec.order)
        self.batch_rows = min(_BATCH_ROWS, max(_BATCH_CELLS // max(self._features, 1), 1))
        self._metric = make_metric(self.codec, settings, matching, self.name)
        self._fewest_votes = min(max(math.ceil(matching.min_votes or 0), 1), _MOST_VOTES)
        self._farthest = math.inf if matching.max_distance is None else matching.max_distance
        self.minor_limit = int(np.float64(self._farthest).view(np.int64))
        ranking, rows = _RANKINGS[self.name], sum(segment.meta.distinct for segment in reader.segments)
        self._search = (
            Scanner(self.codec.is_text, self._metric, ranking)
            if is_scanned(rows, self._features)
            else Driver(self._features, self._metric, ranking)
        )
        self.form, self._shortcuts = self._search.form, Shortcuts(self.codec)
        self.is_default, self._matching, self._all_spreads = (
            matching == Matching(),
            matching,
            settings.spreads,
        )

    @property
    def names(self) -> Sequence[str]:
        return self.codec.order

    @property
    def is_text(self) -> Flags:
        return self.codec.is_text

    @cached_property
    def spreads(self) -> Reals:
        return np.where(self.codec.is_text, 0.0, self._all_spreads or 0.0)

    @property
    def weights(self) -> Reals:
        return self._metric[WEIGHT, : self._features]

    @property
    def switched_off(self) -> set[str]:
        given = self.codec.by_number(self._matching.weights)
        return {self.codec.order[number] for number, weight in given.items() if not weight}

    def values(self, reader: Reader, places: Places, features: Integers | None = None) -> Reals:
        """Give some stored rows as (row, feature), with all features or with these."""
        count = self._features if features is None else len(features)
        values, chosen = np.empty((places.size, count)), slice(None) if features is None else features
        for number, group in groups(places.segments):
            segment = reader.segments[number]
            distinct = reader.loader.numbering(segment).distinct(places.positions[group])
            values[group] = self.codec.values(reader.loader, segment, distinct, chosen).T
        return values

    def under(self, reader: Reader, defaults: Defaults) -> "VectorMeasure":
        """Give the measure that a call with no options would have if the index had these defaults."""
        return VectorMeasure(reader, Matching(), replace(reader.settings, defaults=defaults))

    def probes(self, table: pa.Table) -> Reals:
        return self.probes_of(self.codec.columns(table).T)

    def probes_of(self, values: Reals) -> Reals:
        """Give the probes for a (row, feature) array in the codec's order."""
        probes = np.full((len(values), self._metric.shape[1]), np.nan)
        probes[:, : self._features] = values
        return probes

    def plain_probes(self, data: Any, most: int) -> Reals | None:
        return self._shortcuts.queries(data, most)

    def borrowed_probes(self, data: NDArray[Any]) -> Borrowed | None:
        return self._shortcuts.borrowed(data)

    def totals(self, probes: Reals | Borrowed) -> Integers:
        totals = np.zeros(len(probes), np.int64)
        if self.name != "votes":
            return totals
        if isinstance(probes, Borrowed):
            totals[:] = self.weights.sum()
        else:
            weigh_present(probes, self._metric, totals)
        return totals

    def bars(self, totals: Integers) -> Integers | None:
        return (
            (totals << MINOR_BITS) - (((self._fewest_votes - 1) << MINOR_BITS) + 1)
            if self.name == "votes"
            else None
        )

    def box_keys(self, boxes: Reals, probes: Reals | Borrowed) -> Integers:
        if isinstance(probes, Borrowed):
            probes = self.probes_of(probes.values)
        width, keys = probes.shape[1], np.empty((len(probes), len(boxes)), np.int64)
        whole = np.zeros((len(boxes), 2, width))
        whole[:, :, : self._features] = boxes
        key_boxes(
            whole, probes, self._metric, self._search.ranking, self._farthest, SCRATCH.for_rows(width), keys
        )
        return keys

    def run(self, loader: Loader, bundle: Bundle, probes: Reals | Borrowed, heaps: Heaps, once: bool) -> None:
        self._search.run(
            loader, bundle, probes.values if isinstance(probes, Borrowed) else probes, heaps, once
        )

    def scores(self, neighbours: Neighbours) -> Scores:
        best, found = neighbours.best, neighbours.found
        distances = np.where(found, best.minor.view(np.float64), np.inf)
        if self.name != "votes":
            return {"distance": distances}
        return {"votes": np.where(found, neighbours.totals[:, None] - best.major, 0), "distance": distances}

    def without_tie_break(self) -> "VectorMeasure":
        if self.name != "votes":
            return self
        other = copy(self)
        other._search = replace(self._search, ranking=VOTES_ALONE)
        return other

    def compare(self, asked: pa.Table, stored: pa.Table) -> pa.Table:
        return compare_features(self.codec, self._metric, self.name, asked, stored)


def measure_for(matching: Matching, reader: Reader) -> VectorMeasure:
    """Give the measure that a call's options ask for. Making one would take longer than a single query does."""
    return reader.memo(matching, lambda: VectorMeasure(reader, matching))
