"""An index of sets."""

import os
from typing import Any, cast

from minicolumn.errors import ArgumentError, InputError
from minicolumn.formats import ReadOptions, Source, open_lists
from minicolumn.formats.list_lines import ITEMS
from minicolumn.index.reader import Snapshot
from minicolumn.index.schema import Schema
from minicolumn.sets.codec import SetLayout
from minicolumn.sets.explaining import compare_elements
from minicolumn.sets.search import SetSearcher
from minicolumn.tasks.classifier import Classifier


class Sets(Classifier):
    """Peak lists, baskets or tokens: patterns of any length, ranked by Jaccard similarity.

    With M pairs of elements between a query X and a stored set Y, the score is M / (|X| + |Y| - M).
    Numbers keep their repeats, and repeated text counts once. Searching methods take these matching options:

    - `within`: how near two numbers must be to pair (0). With a list of radii, M is the mean of theirs.
    - `inhibition`: whether an element can be in only one pair (True). Without, the score is pairs / (|X| + |Y|).
    - `items`: the column that holds the elements, where it is not the index's own. `ingest` takes it too.
    """

    kind = "sets"
    layout_type = SetLayout

    def _open(self, data: Any, options: ReadOptions, schema: Schema, **settings: Any) -> Source:
        items, line_ids = settings.pop("items", None), settings.pop("line_ids", True)
        if settings:
            raise ArgumentError(f"An index of sets has no option {next(iter(settings))!r}.")
        if hasattr(data, "tocsr"):
            raise InputError(
                "Give each set as a list of its elements. For a sparse matrix, that is `.tolil().rows`."
            )
        tokens = []
        if isinstance(data, str | os.PathLike) and "text" in schema.kinds.values():
            with self._viewing() as view:
                tokens = cast(SetLayout, view.snapshot.layout).some_tokens(view)
        remembered = schema.features[0] if schema.features else self._handle.record().settings.get("items")
        return open_lists(
            data,
            options,
            items=remembered if items is None else str(items),
            id=schema.roles.id,
            expect=[*schema.known, remembered or ITEMS],
            line_ids=line_ids,
            tokens=tokens,
        )

    def _searcher(self, snapshot: Snapshot, matching: dict[str, Any]) -> SetSearcher:
        return SetSearcher(cast(SetLayout, snapshot.layout), matching)

    def _compare(self, searcher: SetSearcher, queries: Any, stored: Any) -> Any:
        return compare_elements(searcher, queries, stored)
