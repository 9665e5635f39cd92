"""The three kinds of index. Each is imported on first use, because it brings numba and pyarrow with it."""

from typing import TYPE_CHECKING, TypeAlias

from minicolumn.errors import ArgumentError, Option
from minicolumn.index.handle import IndexHandle
from minicolumn.progress import Report
from minicolumn.roles import Roles
from minicolumn.store.indexes import IndexRecord, Json

if TYPE_CHECKING:
    from minicolumn.index.index import Index
    from minicolumn.mac import Mac
    from minicolumn.sets.index import Sets
    from minicolumn.vectors.index import Vectors

AnyIndex: TypeAlias = "Vectors | Sets | Mac"

_ROLES = frozenset(vars(Roles()))
_ROW_SETTINGS = {"vectors": _ROLES, "sets": _ROLES - {"target"} | {"items"}}


def opened(handle: IndexHandle) -> AnyIndex:
    """Give the public object for an index."""
    if handle.kind == "vectors":
        from minicolumn.vectors.index import Vectors

        return Vectors(handle)
    if handle.kind == "sets":
        from minicolumn.sets.index import Sets

        return Sets(handle)
    from minicolumn.mac import Mac

    return Mac(handle)


def blank_record(kind: str, name: str, settings: Json) -> IndexRecord:
    """Give the record that a new index starts from, given the keywords of its `create_` method."""
    if kind == "mac":
        from minicolumn.mac import record

        return record.blank_record(name, settings)
    from minicolumn.index import index
    from minicolumn.index.schema import Schema
    from minicolumn.index.settings import Settings

    roles, items = _roles_and_items(kind, settings)
    return index.blank_record(name, kind, Settings(Schema(roles), items=items))


def require_settings(record: IndexRecord, settings: Json) -> None:
    """Refuse keywords of a `create_` method that an existing index does not have."""
    if record.kind == "mac":
        from minicolumn.mac.record import MacRecord

        blank_record("mac", record.name, settings)  # refuses what is no setting
        MacRecord.of(record).settings.require(record.name, **settings)
        return
    from minicolumn.formats import find_column
    from minicolumn.index.settings import Settings

    stored, (asked, items) = Settings.load(record.settings), _roles_and_items(record.kind, settings)
    schema = stored.schema
    wanted = schema.roles.extended(
        asked.renamed(lambda name: find_column(schema.columns, name) or name), fresh=True
    )
    differing = [role for role in vars(wanted) if getattr(wanted, role) != getattr(schema.roles, role)]
    if items not in (None, stored.items, *schema.features):
        differing.append("items")
    if differing:
        raise ArgumentError(
            f"The index {record.name!r} exists, and was not given ",
            Option(differing[0], settings[differing[0]]),
            ". Leave that out, or give it to an ingest.",
        )


def compact(handle: IndexHandle, progress: Report | None) -> None:
    """Merge the segments of an index. A mac has none."""
    if (index := rows_of(handle)) is not None:
        from minicolumn.index import compacting

        compacting.compact(index, progress)


def rows_of(handle: IndexHandle) -> "Index | None":
    """Give the stored rows of an index, or None for a mac."""
    if handle.kind == "mac":
        return None
    from minicolumn.index.index import Index
    from minicolumn.sets.codec import SetCodec
    from minicolumn.vectors.codec import VectorCodec

    return Index(handle, SetCodec if handle.kind == "sets" else VectorCodec)


def _roles_and_items(kind: str, settings: Json) -> tuple[Roles, str | None]:
    if kind not in _ROW_SETTINGS:
        raise ArgumentError(f"There is no kind of index called {kind!r}, only vectors, sets and mac.")
    if unknown := sorted(settings.keys() - _ROW_SETTINGS[kind]):
        raise ArgumentError(f"An index of {kind} has no setting ", Option(unknown[0]), ".")
    roles, items = {role: settings[role] for role in _ROLES & settings.keys()}, settings.get("items")
    return Roles.of(**roles), None if items is None else str(items)
