"""Writing answers to a table of the user's own, with ids in a type that joins with theirs."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from minicolumn.errors import ArgumentError, InputError
from minicolumn.formats.arrays import whole
from minicolumn.formats.spool import Spool
from minicolumn.formats.value_text import TEXT, array_text
from minicolumn.index.index import Index
from minicolumn.ingest.following import Following, follower_of
from minicolumn.store.answer_tables import AnswerTable
from minicolumn.store.connection import Store

_ID_FIELDS = ("query", "id", "other_id")
# Ids that are text in an index, and that these types give back unchanged.
_ID_FORMS = {
    "bigint": (r"0|-?[1-9]\d*", pa.int64()),
    "uuid": (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", TEXT),
    "numeric": (r"-?\d+(\.\d+)?", TEXT),
    "date": (r"\d{4}-\d\d-\d\d", pa.date32()),
    "timestamp": (r"\d{4}-\d\d-\d\d [\d:.]+", pa.timestamp("us")),
    "timestamptz": (r"\d{4}-\d\d-\d\d [\d:.]+Z", pa.timestamp("us", "UTC")),
}
_GUESSED = ("bigint", "uuid")  # for ids that came from a file
# The spellings are PostgreSQL's own, by which a table is seen to have the same columns.
_DECLARED = {"timestamp": "timestamp without time zone", "timestamptz": "timestamp with time zone"}
_KEPT_AS_THEY_ARE = ("boolean", "bigint")


def write_table(store: Store, name: str, records: object, replace: bool, index: Index | None) -> int:
    """Write all records or none, and give their number. The ids among them are those of `index`."""
    check_table(store, name, replace)
    # Answers may take long to come, and the database stays unlocked meanwhile.
    with closing(Spool()) as spool:
        types, count = _Types(index), 0
        for table in _tables(records):
            types.see(table)
            spool.add(table)
            count += len(table)
        chosen = types.chosen()
        with store.writing(f"table {name}") as connection:
            target = _target(connection, name, replace)
            plain = (_plain_table(table, chosen) for table in spool.drain())
            target.write({field: _DECLARED.get(kind, kind) for field, kind in chosen.items()}, plain, replace)
    return count


def check_table(store: Store, name: str, replace: bool) -> None:
    with store.reading() as connection:
        _target(connection, name, replace)


def _target(connection: sa.Connection, name: str, replace: bool) -> AnswerTable:
    target = AnswerTable(connection, name)
    if (follower := follower_of(connection, target.name)) is not None and target.exists(may_replace=True):
        raise ArgumentError(f"The index {follower!r} is synced from {target.name!r}. Choose another table.")
    target.exists(replace)
    return target


def _tables(records: object) -> Iterator[pa.Table]:
    """Take a result, a table, or any number of them."""
    if hasattr(records, "to_arrow"):
        yield records.to_arrow()
    elif hasattr(records, "__arrow_c_stream__"):
        yield pa.table(records)
    elif isinstance(records, Iterable) and not isinstance(records, str | bytes | Mapping):
        for part in records:
            yield from _tables(part)
    else:
        raise ArgumentError(f"Give results or tables to write, not a {type(records).__name__}.")


class _Types:
    """This finds for each field the SQL type that holds all of its cells."""

    def __init__(self, index: Index | None) -> None:
        self._found: dict[str, set[str]] = defaultdict(set)
        self._id_fields = {*_ID_FIELDS, index and index.settings().schema.roles.id}
        self._id_types: Callable[[], Collection[str]] = cache(lambda: _id_types(index))

    def see(self, table: pa.Table) -> None:
        names = table.column_names
        if self._found and names != list(self._found):
            raise InputError(
                f"All records must have the same fields, but {list(self._found)} became {names}."
            )
        if len({name.lower() for name in names}) < len(names):
            twice = next(name for name in names if sum(name.lower() == other.lower() for other in names) > 1)
            raise InputError(
                f"Two fields are called {twice!r}, apart from letter case. A table can take only one."
            )
        for name, column in zip(names, table.columns, strict=True):
            kind, found = _sql_type(column.type), self._found[name]
            if kind == "text" and name in self._id_fields:
                kind = next((each for each in self._id_types() if _fit(column, each)), kind)
            if kind is not None:
                found.add(kind)

    def chosen(self) -> dict[str, str]:
        if not self._found:
            raise ArgumentError("There are no records, so the table would have no columns.")
        return {name: _common(kinds) for name, kinds in self._found.items()}


def _id_types(index: Index | None) -> Collection[str]:
    """List the types that an index's ids may have in the user's own table. All ids count, not only the answers."""
    if index is None:
        return _GUESSED
    with index.reader() as reader:
        following = Following.load(reader.loader.connection, reader.snapshot.record.id)
        id = reader.schema.roles.id
        if following is not None and following.id_type is not None:
            return {following.id_type} & _ID_FORMS.keys()
        kinds = list(_GUESSED)
        for number in range(len(reader.segments)):
            if id is not None and kinds:
                texts = reader.texts(reader.places(number), id)
                kinds = [kind for kind in kinds if _fit(texts, kind)]
        return kinds


def _fit(texts: pa.Array | pa.ChunkedArray, kind: str) -> bool:
    pattern, arrow_type = _ID_FORMS[kind]
    try:
        texts = texts.cast(TEXT)
        texts.cast(arrow_type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return False
    return bool(pc.all(pc.match_substring_regex(texts, f"^({pattern})$"), min_count=0).as_py())


def _sql_type(kind: pa.DataType) -> str | None:
    if pa.types.is_dictionary(kind):
        return _sql_type(kind.value_type)
    if pa.types.is_timestamp(kind) and kind.unit != "ns":  # the server would round nanoseconds away
        return "timestamptz" if kind.tz else "timestamp"
    tests = {
        None: pa.types.is_null(kind),
        "boolean": pa.types.is_boolean(kind),
        "numeric": pa.types.is_decimal(kind) or pa.types.is_uint64(kind),
        "bigint": pa.types.is_integer(kind),
        "double precision": pa.types.is_floating(kind),
        "date": pa.types.is_date(kind),
        "jsonb": pa.types.is_nested(kind),
    }
    return next((name for name, applies in tests.items() if applies), "text")


def _common(kinds: set[str]) -> str:
    if len(kinds) == 1:
        return next(iter(kinds))
    return "double precision" if kinds == {"bigint", "double precision"} else "text"


def _plain_table(table: pa.Table, types: Mapping[str, str]) -> pa.Table:
    return pa.table([_plain(whole(table[name]), kind) for name, kind in types.items()], list(types))


def _plain(column: pa.Array, kind: str) -> pa.Array:
    """Give cells as booleans, numbers or text, which both databases take."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if kind in _KEPT_AS_THEY_ARE:
        return column
    if kind == "double precision":
        short = column.cast(TEXT) if pa.types.is_float32(column.type) else column  # 0.1, not 0.10000000149
        numbers = short.cast(pa.float64(), safe=False)
        return pc.if_else(pc.is_nan(numbers), None, numbers)
    if pa.types.is_nested(column.type):
        as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode
        return pa.array([None if cell is None else as_json(cell) for cell in column.to_pylist()], TEXT)
    return array_text(column)
