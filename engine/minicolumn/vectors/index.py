"""An index of table rows."""

from dataclasses import dataclass
from typing import Any, cast

from minicolumn.errors import ArgumentError
from minicolumn.formats import ReadOptions, Source, open_source
from minicolumn.index.reader import Snapshot
from minicolumn.index.schema import Schema
from minicolumn.progress import Report
from minicolumn.search.filters import Where
from minicolumn.tasks.classifier import Classifier
from minicolumn.tasks.deciding import PLAIN_VOTE, plan_election
from minicolumn.vectors.codec import VectorLayout
from minicolumn.vectors.explaining import compare_features
from minicolumn.vectors.metric import make_metric
from minicolumn.vectors.search import VectorSearcher
from minicolumn.vectors.tuning import Tuner, Tuning

_MOST_SEARCHERS = 32


@dataclass(frozen=True)
class Feature:
    name: str
    kind: str | None  # "number" or "text"; None until it has had a present cell
    spread: float | None  # None for text; 0 for a constant, which is compared like text
    weight: int


class Vectors(Classifier):
    """Rows of numbers and text. A stored row gets a vote from each feature that is near the query's.

    Searching methods take these matching options:

    - `radius`: how near, in spreads of each feature (1, or what `tune` saved).
    - `within`: how near in the features' own units, one number or one for each named feature. It wins over `radius`.
    - `weights`: whole numbers by feature name, which multiply its vote and its distance; 0 switches it off.
    """

    kind = "vectors"
    layout_type = VectorLayout

    @property
    def features(self) -> list[Feature]:
        """The features, in the order of the columns that they first came in."""
        settings = self._handle.record().settings
        layout = VectorLayout(Schema.load(settings))
        kinds, weights = layout.schema.kinds, settings.get("defaults", {}).get("weights", {})
        spreads = dict(zip(layout.order, settings.get("spreads", ()), strict=True))
        return [
            Feature(
                name,
                kinds.get(name),
                spreads[name] if kinds.get(name) == "number" else None,
                weights.get(name, 1),
            )
            for name in layout.schema.features
        ]

    def tune(
        self,
        *,
        group: str | None = None,
        sample: int | None = None,
        where: Where = None,
        save: bool = True,
        progress: Report | None = None,
    ) -> Tuning:
        """Pick the radius, voters and weights by holding out stored rows, and save them as the defaults.

        It starts from the plain defaults, and ends with them unless the gain is beyond noise. `group`, `sample`
        and `where` are as in `evaluate`; by default the sample is 1,000 to 16,000 rows, fewer in a larger index.
        """
        with self._viewing() as view:
            request = plan_election(view, None, None, None, where)
            tuning = Tuner(view, request, group, sample, progress).run()
        if save:
            weights = {name: weight for name, weight in tuning.weights.items() if weight != 1}
            defaults = {
                "radius": tuning.radius,
                "voters": tuning.voters,
                "vote_by": tuning.vote_by,
                "weights": weights,
            }
            with self._handle.writing() as (_, record):
                if (
                    record.settings["schema"]["features"]
                    != view.snapshot.record.settings["schema"]["features"]
                ):
                    raise ArgumentError(f"The index {self.name!r} was replaced meanwhile. Tune it again.")
                record.settings["defaults"] = defaults if tuning.improved else {}
        return tuning

    def defaults(self, *, reset: bool = False) -> dict[str, Any]:
        """The radius, voters and weights that apply where a call gives none. `reset` first undoes `tune`."""
        if reset:
            with self._handle.writing() as (_, record):
                record.settings.pop("defaults", None)
        settings = self._handle.record().settings
        saved: dict[str, Any] = {"radius": 1.0, **PLAIN_VOTE, "weights": {}} | settings.get("defaults", {})
        return saved | {"weights": dict.fromkeys(Schema.load(settings).features, 1) | saved["weights"]}

    def _compare(self, searcher: VectorSearcher, queries: Any, stored: Any) -> Any:
        return compare_features(searcher, queries, stored)

    def _open(self, data: Any, options: ReadOptions, schema: Schema, **settings: Any) -> Source:
        if settings:
            raise ArgumentError(f"An index of vectors has no option {next(iter(settings))!r}.")
        return open_source(data, options, expect=schema.known)

    def _searcher(self, snapshot: Snapshot, matching: dict[str, Any]) -> VectorSearcher:
        # Building one would take longer than a single query does.
        searchers = snapshot.memo.setdefault("searchers", {})
        key = repr(matching)
        searcher: VectorSearcher | None = searchers.get(key)
        if searcher is None:
            if len(searchers) >= _MOST_SEARCHERS:
                searchers.clear()
            layout = cast(VectorLayout, snapshot.layout)
            options = matching if layout.order else {}
            searcher = searchers[key] = VectorSearcher(
                layout, make_metric(layout, snapshot.record.settings, options)
            )
        return searcher
