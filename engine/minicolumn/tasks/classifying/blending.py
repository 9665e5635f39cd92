"""The vote on a class as `tune` may save it: the voters' support and the curves, as calibrated probabilities.

The log odds of a class are its offset, plus the curves' effects for the query, plus its support counted in
several ways, from all voters nearly alike to the nearest few alone. A class that came after `tune` keeps its
plain share of the vote, and the others share the rest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Integers, Reals
from minicolumn.index import cells
from minicolumn.index.adjustments import Blend
from minicolumn.index.places import NOWHERE
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.classifying.class_sizes import ClassSizes
from minicolumn.tasks.classifying.labels import class_codes
from minicolumn.tasks.voting.ballots import Ballots, Electorate
from minicolumn.tasks.voting.curves import Curves

WAYS = 4  # of counting support
_BENEFIT_OF_DOUBT = 0.02  # support that a class has without any voter
_SHARP = 1.5  # the power of the rank by which the nearest voters are favoured


@dataclass(frozen=True)
class Blender:
    """Applies a blend."""

    blend: Blend
    curves: Curves

    @classmethod
    def saved(cls, searcher: Searcher) -> "Blender | None":
        blend = searcher.reader.settings.defaults.blend
        return None if blend is None else cls(blend, Curves.saved(searcher, len(blend.classes)))

    @cached_property
    def classes(self) -> pa.Array:
        return pa.array(self.blend.classes, cells.TEXT)

    def ballots(
        self, searcher: Searcher, probes: Reals, electorate: Electorate, labels: pa.Array
    ) -> tuple[Ballots, pa.Array]:
        """Give ballots that add up to the probabilities, and their labels, from voters that have these labels."""
        blend, codes = self.blend, class_codes(labels, self.classes)
        logs = support(electorate, codes, len(self.classes)) @ blend.strengths
        logs += self.curves.sums(probes) + blend.offsets
        if blend.shares is not None:
            logs -= np.log(blend.shares)
        # A class that the search cannot find is no answer, however well the curves speak of it.
        sizes = ClassSizes.of(searcher.reader, searcher.filter).at(0).of_classes(self.classes)
        plain, is_new = electorate.ballots("rank"), codes < 0
        weights = plain.weights / plain.totals[plain.queries]
        known = np.bincount(plain.queries, plain.shares * ~is_new, len(logs))
        chances = softmax(np.where(sizes > 0, logs, -1e300)) * known[:, None]
        queries, classes = np.nonzero(chances)
        ballots = Ballots(
            np.append(queries, plain.queries[is_new]),
            np.append(classes, len(self.classes) + plain.groups[is_new]),  # a group's ballots have one weight
            np.append(chances[queries, classes], weights[is_new]),
            np.append(np.ones_like(queries), plain.counts[is_new]),
            NOWHERE._replace(rows=np.append(classes, plain.places.rows[is_new])),
            np.ones(len(logs)),
        )
        return ballots, pa.concat_arrays([self.classes.take(classes), labels.filter(is_new)])


def support(electorate: Electorate, codes: Integers, class_count: int) -> Reals:
    """Count the voters' support in each way, as (query, class, way)."""
    count, width = electorate.query_count, class_count + 1

    def shares(ballots: Ballots) -> Reals:
        sums = np.bincount(ballots.queries * width + codes + 1, ballots.shares, count * width)
        return np.asarray(sums.reshape(count, width)[:, 1:], np.float64)

    wide, by_distance = shares(electorate.ballots("sqrt_rank")), shares(electorate.ballots("distance"))
    sharp = shares(electorate.by_rank(_SHARP))
    logs = np.log(wide + _BENEFIT_OF_DOUBT), np.log(sharp + _BENEFIT_OF_DOUBT)
    return np.stack([*logs, sharp, by_distance], axis=-1)


def softmax(logs: Reals) -> Reals:
    """Turn each row of log odds into probabilities."""
    powers = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))
