"""How table rows are matched for `fill`, `outliers` and `duplicates`.

What `tune` saved serves one label or target, and switches off features that these tasks need. So each task has
defaults of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar, TypeVarTuple, cast

import numpy as np
import pyarrow as pa

from minicolumn.arguments import require_count
from minicolumn.arrays import Flags, Integers
from minicolumn.errors import ArgumentError, Option
from minicolumn.index.places import Places
from minicolumn.index.reader import Reader
from minicolumn.index.settings import Defaults, Settings
from minicolumn.keywords import Options
from minicolumn.progress import Report
from minicolumn.search.searcher import Searcher
from minicolumn.tasks.asking.questions import Questions
from minicolumn.tasks.cleaning.duplicates import Duplicates, Pairs, copy_pairs, near_pairs
from minicolumn.tasks.cleaning.duplicates_originals import Originals
from minicolumn.tasks.cleaning.duplicates_suspects import among_suspects
from minicolumn.tasks.cleaning.duplicates_threshold import choose_min_votes
from minicolumn.tasks.cleaning.outliers_weights import usual_gap_factors
from minicolumn.tasks.cleaning.ruler import Ruler
from minicolumn.vectors.codec import VectorCodec
from minicolumn.vectors.kernels.layout import REACH, SCALE, WEIGHT
from minicolumn.vectors.matching import Matching
from minicolumn.vectors.measure import VectorMeasure
from minicolumn.vectors.metric import make_metric, measure_name

Answer = TypeVar("Answer")
Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True)
class Cleaning:
    """A call's matching options, and the defaults of its task."""

    matching: Matching
    defaults: Defaults
    by_usual_gaps: bool = False  # the weights are still to be fitted to the stored rows

    @classmethod
    def for_fill(cls, options: Options) -> "Cleaning":
        return cls(Matching.of(options), Defaults(measure="l1"))

    @classmethod
    def for_outliers(cls, options: Options) -> "Cleaning":
        """Squares make one wrong cell stand out. A call that says what a distance is gets just that."""
        matching = Matching.of(options)
        is_plain = matching == Matching(weights=matching.weights)
        return cls(matching, Defaults(measure="l2"), by_usual_gaps=is_plain)

    @classmethod
    def for_duplicates(cls, options: Options) -> "Cleaning":
        """Numbers have to be equal for a vote, unless it is the distance that decides."""
        matching = Matching.of(options)
        if matching.measure in ("l1", "l2") and matching.max_distance is None:
            raise ArgumentError(
                f"Under the measure {matching.measure} every row is a match. Say how near duplicates are with ",
                Option("max_distance"),
                ".",
            )
        by_distance = matching.max_distance is not None and matching.min_votes is None
        return cls(matching, Defaults(radius=1.0 if by_distance else 0.0))

    def measure(self, reader: Reader) -> VectorMeasure:
        key = self.matching, self.defaults.measure, self.defaults.radius
        return reader.memo(key, lambda: VectorMeasure(reader, self.matching, self._settings(reader)))

    def task(
        self, task: Callable[[Searcher, Questions, Ruler, *Arguments], Answer]
    ) -> Callable[[Searcher, Questions, *Arguments], Answer]:
        """Give a task its ruler."""

        def ruled(searcher: Searcher, questions: Questions, *arguments: *Arguments) -> Answer:
            reader, settled = searcher.reader, self
            if self.by_usual_gaps:
                settled = reader.memo(
                    ("usual gaps", self.matching, searcher.filter), lambda: self._fitted(searcher)
                )
            searcher = replace(searcher, measure=settled.measure(reader))
            return task(searcher, questions, settled._ruler(reader), *arguments)

        return ruled

    def duplicates(self, searcher: Searcher, k: int, progress: Report | None) -> Duplicates:
        """Find duplicates by the call's cut-offs. Without any, the table itself shows how many votes it takes."""
        reader, matching, k = searcher.reader, self.matching, require_count(k, "k")
        ruler = self._ruler(reader)
        originals = Originals.of(searcher, ruler.names)
        searcher, min_votes, parts = originals.searcher, matching.min_votes, [copy_pairs(originals)]
        if min_votes is None and matching.max_distance is None:
            if (min_votes := self._min_votes(searcher, ruler)) is None:
                return Duplicates(reader, parts[0])
            stricter = replace(self, matching=matching._replace(min_votes=min_votes))
            searcher = replace(searcher, measure=stricter.measure(reader))
        if min_votes is not None and ruler.names:
            most_misses = max(int((ruler.weights.sum() - min_votes) // ruler.weights.min()), 0)
            searcher = among_suspects(searcher, self._exact_features(reader, ruler), most_misses)
        farthest = matching.max_distance
        confirm = None if farthest is None else partial(_is_near_in_return, reader, ruler, farthest)
        parts += near_pairs(searcher, k, progress, confirm)
        return Duplicates(reader, Pairs.joined(parts), min_votes)

    def _fitted(self, searcher: Searcher) -> "Cleaning":
        ruler = self._ruler(searcher.reader)
        weights = dict.fromkeys(searcher.reader.schema.features, 0.0)
        weights.update(zip(ruler.names, ruler.weights.tolist(), strict=True))
        for name, factor in usual_gap_factors(searcher, ruler).items():
            weights[name] *= factor
        return Cleaning(Matching(weights=tuple(weights.items())), self.defaults)

    def _min_votes(self, searcher: Searcher, ruler: Ruler) -> int | None:
        """Choose the votes that make a pair, or give None if only identical rows can be one."""
        most, matching = int(ruler.weights.sum()), self.matching
        chosen = choose_min_votes(searcher, most, int(ruler.weights.max(initial=1)))
        is_tolerant = matching.radius or matching.within_all or matching.within
        return most if chosen is None and is_tolerant else chosen

    def _exact_features(self, reader: Reader, ruler: Ruler) -> list[str]:
        """List the features that give a vote only where the cells are equal."""
        codec = cast(VectorCodec, reader.codec)
        reaches = make_metric(codec, self._settings(reader), self.matching, "votes")[REACH]
        return [name for name in ruler.names if not reaches[codec.numbers[name]]]

    def _settings(self, reader: Reader) -> Settings:
        return replace(reader.settings, defaults=self.defaults)

    def _ruler(self, reader: Reader) -> Ruler:
        codec, name = cast(VectorCodec, reader.codec), measure_name(self.matching, self.defaults)
        metric = make_metric(codec, self._settings(reader), self.matching, name)
        names = [feature for feature in reader.schema.features if metric[WEIGHT, codec.numbers[feature]]]
        if reader.schema.features and not names:
            raise ArgumentError(
                Option("weights"), " switches every feature off, so there is nothing to compare."
            )
        numbers = [codec.numbers[feature] for feature in names]
        ranks_all = name != "votes" and self.matching.max_distance is None
        return Ruler(names, metric[SCALE, numbers], metric[WEIGHT, numbers], name == "l2", ranks_all)


def _is_near_in_return(
    reader: Reader, ruler: Ruler, farthest: float, table: pa.Table, askers: Integers, found: Places
) -> Flags:
    """Tell which found rows have the row that asked within reach too.

    A query's missing cells add nothing to its distances, so a nearly empty row would else pair with any row.
    """
    asked, is_near = ruler.columns(table), np.ones(len(askers), bool)
    if len(doubtful := np.flatnonzero(np.asarray(np.isnan(asked).any(axis=0))[askers])):
        others = ruler.columns(reader.take(found.pick(doubtful), ruler.names))
        distances = ruler.distances(others, asked.take(askers[doubtful], axis=1))
        is_near[doubtful] = distances <= farthest * (1 + 1e-12)
    return is_near
