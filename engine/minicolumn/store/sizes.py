"""How much room an index takes."""

from typing import NamedTuple

import sqlalchemy as sa

from minicolumn.store.indexes import IndexRecord
from minicolumn.store.tables import blocks, edges, ids, parts, postings, segments

_ROW_BYTES = 24  # about what a row's keys and numbers take beside its bytes


class Sizes(NamedTuple):
    """About how much room an index takes."""

    disk_bytes: int  # the size of what is stored, without free space or the database's own bookkeeping
    memory_bytes: int  # the `memory` budget that holds all of it for searching


def stored_bytes(connection: sa.Connection, record: IndexRecord) -> int:
    """Add up the lengths of an index's values, which both databases know without reading them."""
    owned = sa.select(segments.c.id).where(segments.c.index_id == record.id)
    columns = (
        [edges.c.targets]
        if record.kind == "mac"
        else [postings.c.bitmap, blocks.c.data, ids.c.id, segments.c.live]
    )
    total = 0
    for column in [*columns, parts.c.data]:
        keys = column.table.c
        is_own = keys.index_id == record.id if "index_id" in keys else keys.segment_id.in_(owned)
        size = sa.func.sum(sa.func.length(column) + _ROW_BYTES)
        total += int(connection.scalar(sa.select(size).where(is_own)) or 0)
    return total
