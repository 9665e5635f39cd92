"""The weights of macs: one row for each source, with all of its targets."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from minicolumn.store.bulk import among, fetch_rows, insert_rows
from minicolumn.store.checksums import checksum, verify
from minicolumn.store.tables import edges


class EdgeRow(NamedTuple):
    source: int
    encoding: str  # "roaring", or "bits" with a bit for each unit, lowest first
    targets: bytes


def _place(projection: str, source: int, encoding: str) -> str:
    """Give the text that a row's checksum covers beside its bytes."""
    return f"{projection} {source} {encoding}"


def read(connection: sa.Connection, index_id: int, projection: str, sources: slice) -> list[EdgeRow]:
    """Give the rows of a range of sources. One without a stop runs to the last row."""
    query = sa.select(edges.c.checksum, edges.c.source, edges.c.encoding, edges.c.targets).where(
        edges.c.index_id == index_id, edges.c.projection == projection, edges.c.source >= sources.start
    )
    found = fetch_rows(connection, query.where(edges.c.source < sources.stop) if sources.stop else query)
    for expected, source, encoding, targets in found:
        place = _place(projection, source, encoding)
        verify(f"{edges.name} row {projection} {source}", expected, place, targets)
    return [EdgeRow(*row[1:]) for row in found]


def write(connection: sa.Connection, index_id: int, projection: str, rows: Sequence[EdgeRow]) -> None:
    """Replace the rows of these sources, and leave the others alone."""
    for chosen in among(connection, edges.c.source, [row.source for row in rows]):
        connection.execute(
            edges.delete().where(edges.c.index_id == index_id, edges.c.projection == projection, chosen)
        )
    records = (
        (
            index_id,
            projection,
            source,
            checksum(_place(projection, source, encoding), targets),
            encoding,
            targets,
        )
        for source, encoding, targets in rows
    )
    insert_rows(connection, edges, records)
