"""What an index remembers of the table that it is synced from."""

import json
from dataclasses import asdict, dataclass

import numpy as np
import sqlalchemy as sa

from minicolumn.errors import DamageError
from minicolumn.read_options import ReadOptions
from minicolumn.store import indexes
from minicolumn.store.user_tables import Digests, Groups

_SETTINGS, _DIGESTS, _GROUPS = "sync", "sync digests", "sync groups"  # the names of parts


@dataclass(frozen=True)
class Following:
    table: str
    source: str | None  # a database's address without its password, or None for the index's own
    id_type: str | None  # the SQL type that joins with the table's id column
    read: ReadOptions

    @classmethod
    def load(cls, connection: sa.Connection, index_id: int) -> "Following | None":
        if (stored := indexes.read_part(connection, index_id, _SETTINGS)) is None:
            return None
        fields = json.loads(stored)
        return cls(**fields | {"read": ReadOptions(**fields["read"])})

    def save(self, connection: sa.Connection, index_id: int) -> None:
        indexes.write_part(connection, index_id, _SETTINGS, json.dumps(asdict(self)).encode())


@dataclass(frozen=True)
class Agreement:
    """The table had these digests when the index last equalled it."""

    basis: int  # a checksum of the index's state then, and of how the table was read
    digests: Digests
    groups: Groups  # of the index's live rows, in their order

    @classmethod
    def load(cls, connection: sa.Connection, index_id: int) -> "Agreement | None":
        try:
            digests, groups = (indexes.read_part(connection, index_id, name) for name in (_DIGESTS, _GROUPS))
        except DamageError:  # the sync then compares all rows, and writes these anew
            return None
        if digests is None or groups is None:
            return None
        basis, *pairs = np.frombuffer(digests, "<i8").tolist()
        return cls(basis, dict(zip(pairs[::2], pairs[1::2], strict=True)), np.frombuffer(groups, "<u2"))

    def save(self, connection: sa.Connection, index_id: int) -> None:
        numbers = [self.basis, *(number for pair in self.digests.items() for number in pair)]
        indexes.write_part(connection, index_id, _DIGESTS, np.array(numbers, "<i8").tobytes())
        indexes.write_part(connection, index_id, _GROUPS, self.groups.astype("<u2").tobytes())


def follower_of(connection: sa.Connection, table: str) -> str | None:
    """Give the name of an index that is synced from this table of its own database."""
    for name in indexes.kinds(connection):
        record = indexes.find(connection, name)
        following = record and Following.load(connection, record.id)
        if following and following.source is None:
            followed = following.table.lower()
            if table.lower() in (followed, followed.partition(".")[2]):
                return name
    return None
