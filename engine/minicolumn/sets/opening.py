"""Reading a user's data as sets."""

import os
from dataclasses import dataclass
from typing import Any

from minicolumn.errors import InputError
from minicolumn.formats import ITEMS, ReadOptions, Source, open_lists
from minicolumn.index.index import Index
from minicolumn.index.schema import Schema
from minicolumn.sets.codec import some_tokens


@dataclass(frozen=True)
class SetOpener:
    """Opens data in the way that an index's earlier sets were read."""

    index: Index
    items: str | None = None  # the column of elements, if a call names one
    asking: bool = False  # the sets are queries

    def __call__(self, data: Any, options: ReadOptions, schema: Schema) -> Source:
        if hasattr(data, "tocsr"):
            raise InputError(
                "Give each set as a list of its elements. For a sparse matrix, that is `.tolil().rows`."
            )
        has_tokens = isinstance(data, str | os.PathLike) and "text" in schema.kinds.values()
        remembered = schema.features[0] if schema.features else self.index.settings().items
        return open_lists(
            data,
            options,
            items=remembered if self.items is None else str(self.items),
            id=schema.roles.id,
            expect=[*schema.known, remembered or ITEMS],
            # Lines of queries start with an id only if the stored ones did.
            line_ids=not self.asking or (not schema.named and schema.roles.id in schema.columns),
            tokens=self.index.read(some_tokens) if has_tokens else [],
        )
