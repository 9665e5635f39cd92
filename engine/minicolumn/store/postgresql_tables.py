"""Reading a user's table from PostgreSQL: COPY sends it as CSV, and the server can tell which rows changed."""

import json
import sys
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import sqlalchemy as sa

from minicolumn.errors import InputError, Option
from minicolumn.store.checksums import checksum
from minicolumn.store.user_tables import Digests, Grouping, Groups, Rows, UserTable, no_such_table, quoted

if TYPE_CHECKING:
    import psycopg

GROUPS = 2**14

# The user's table is read as any client of this role would read it, and in its stored order.
_SETTINGS = """
    SET LOCAL row_security TO DEFAULT; SET LOCAL enable_seqscan TO DEFAULT; SET LOCAL synchronize_seqscans = off;
    SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3"""
_TABLES = """
    SELECT pg_class.oid, nspname, relname, pg_table_is_visible(pg_class.oid) AS is_visible
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f')"""
_NAMED = f"""
    SELECT * FROM ({_TABLES}) AS tables
    WHERE is_visible AND CAST(relname AS text) = %(name)s OR nspname || '.' || relname = %(name)s
    ORDER BY CAST(relname AS text) = %(name)s DESC"""
_PRIMARY_KEY = """
    SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
    WHERE indrelid = %s AND indisprimary AND indnkeyatts = 1"""
_TYPES = "SELECT oid, typname, typcategory = 'A' FROM pg_type WHERE oid = ANY(%s)"
_SAMPLE_ROWS = 200


class _Type(NamedTuple):
    """This says how the cells of one SQL type travel."""

    arrow: pa.DataType = pa.string()  # what they become
    sent: str = "CAST({} AS text)"  # the SQL for what the server sends
    # Only hashes that tell all values apart will do. That of `numeric` ignores the sign, for example.
    hashed: str = 'hashtextextended(CAST({0} AS text) COLLATE "C", {1})'
    joins: str = "text"  # the type that such ids get in a table of answers


# The hash of an integer takes in only 32 bits, so the whole value goes into its seed too.
_INTEGER = _Type(pa.int64(), "{}", "hashint8extended({0}, {0} # {1})", "bigint")
_INTEGER_LIST = _Type(pa.list_(pa.int64()), "array_to_string({}, ',', '')")
_FLOAT_LIST = _INTEGER_LIST._replace(arrow=pa.list_(pa.float64()))
_OTHER_LIST = _Type(pa.list_(pa.string()), "to_json(CAST({} AS text[]))")
_BY_NAME = {
    "int2": _INTEGER,
    "int4": _INTEGER,
    "int8": _INTEGER,
    # A `real` is read from its shortest text, so that 0.1 is the 0.1 that a user types.
    "float4": _Type(pa.float64(), "{}", "hashfloat4extended({}, {})", "numeric"),
    "float8": _Type(pa.float64(), "{}", "hashfloat8extended({}, {})", "numeric"),
    "numeric": _Type(sent="{}", joins="numeric"),
    "money": _Type(sent="CAST({} AS numeric)", joins="numeric"),
    "bool": _Type(pa.bool_(), "{}"),
    "date": _Type(pa.date32(), "{}", joins="date"),
    "timestamp": _Type(pa.timestamp("us"), "{}", joins="timestamp"),
    "timestamptz": _Type(pa.timestamp("us", "UTC"), "({} AT TIME ZONE 'UTC')", joins="timestamptz"),
    "time": _Type(pa.time64("us"), "{}"),
    "interval": _Type(pa.float64(), "extract(epoch FROM {})"),
    "uuid": _Type(joins="uuid"),
    **dict.fromkeys(["_int2", "_int4", "_int8"], _INTEGER_LIST),
    **dict.fromkeys(["_float4", "_float8", "_numeric"], _FLOAT_LIST),
    # These two are pgvector's.
    **dict.fromkeys(["vector", "halfvec"], _FLOAT_LIST._replace(sent="btrim(CAST({} AS text), '[]')")),
}


class PostgreSQLTable(UserTable):
    """A table or view in PostgreSQL, whose columns have types."""

    is_typed = True

    def __init__(self, connection: sa.Connection, name: str, label: str) -> None:
        self._driver = cast("psycopg.Connection", connection.connection.driver_connection)
        self._driver.execute(_SETTINGS)
        if (found := self._driver.execute(_NAMED, {"name": name}).fetchone()) is None:
            others = self._driver.execute(f"{_TABLES} AND nspname !~ '^(pg_|information_schema$)'")
            raise no_such_table(name, label, (row[2] if row[3] else f"{row[1]}.{row[2]}" for row in others))
        self.name, self._from = name, f"FROM {quoted(found[1])}.{quoted(found[2])}"
        described = self._driver.execute(f"SELECT * {self._from} LIMIT 0").description or []
        kinds = {
            oid: rest for oid, *rest in self._driver.execute(_TYPES, [[each.type_code for each in described]])
        }
        self._kinds: dict[str, str] = {}
        self._types: dict[str, _Type] = {}
        for column in described:
            self._kinds[column.name], is_list = kinds[column.type_code]
            self._types[column.name] = _BY_NAME.get(
                self._kinds[column.name], _OTHER_LIST if is_list else _Type()
            )
        self.columns = list(self._types)
        self.primary_key = next((key for (key,) in self._driver.execute(_PRIMARY_KEY, [found[0]])), None)
        self.list_columns = [column for column, kind in self._types.items() if pa.types.is_list(kind.arrow)]
        self.decimal_columns = {
            column for column, kind in self._kinds.items() if kind in ("numeric", "money")
        }

    def read(
        self, names: Sequence[str], most_rows: int, most_bytes: int, grouping: Grouping | None = None
    ) -> Generator[Rows, None, None]:
        where = ""
        if grouping is not None and grouping.only is not None:
            # This is one look-up a row, however many groups are wanted.
            bits = "".join("01"[group in grouping.only] for group in range(GROUPS))
            where = f"WHERE get_bit(B'{bits}', CAST({self._group(grouping.id)} AS integer)) = 1"
        types = {name: self._types[name] for name in names}
        fields = [*map(self._sent, names), *([self._group(grouping.id)] if grouping else ())]
        query = f"SELECT {', '.join(fields)} {self._from} {where}"
        with closing(self._copied(query, most_rows, most_bytes)) as pieces:
            for text, count in pieces:
                if grouping is not None:
                    grouping.found.append(np.empty(count, np.uint16))
                yield _Csv(self.name, types, text, count, grouping.found[-1] if grouping else None)

    def sample(self, name: str) -> Rows | None:
        query = (
            f"SELECT {self._sent(name)} {self._from} WHERE {quoted(name)} IS NOT NULL LIMIT {_SAMPLE_ROWS}"
        )
        found = list(self._copied(query, _SAMPLE_ROWS, sys.maxsize))
        return _Csv(self.name, {name: self._types[name]}, *found[0], None) if found else None

    def digests(self, names: Sequence[str], id: str) -> Digests:
        # Hashing a cell costs the server a fraction of spelling it out.
        row = " # ".join(map(self._hash, names))
        query = f"SELECT {self._group(id)}, CAST(mod(sum({row}), {2**63}) AS bigint) {self._from} GROUP BY 1"
        return dict(self._driver.execute(query).fetchall())

    def id_type(self, name: str) -> str:
        return self._types[name].joins

    def _copied(
        self, query: str, most_rows: int, most_bytes: int
    ) -> Generator[tuple[bytearray, int], None, None]:
        """Yield a query's rows as pieces of CSV, each with its number of rows."""
        text, count = bytearray(), 0
        with self._driver.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT csv)") as copy:
            for row in copy:
                text += row
                count += 1
                if count == most_rows or len(text) >= most_bytes:
                    yield text, count
                    text, count = bytearray(), 0
        if count:
            yield text, count

    def _sent(self, name: str) -> str:
        return self._types[name].sent.format(quoted(name))

    def _hash(self, name: str) -> str:
        """Each column has its own seed, so a value that moves to another column or type is a change."""
        seed = f"CAST({checksum(name, self._kinds[name]) % 2**63} AS bigint)"
        return f"coalesce({self._types[name].hashed.format(self._sent(name), seed)}, 0)"

    def _group(self, id: str) -> str:
        return f"({self._hash(id)} & {GROUPS - 1})"


@dataclass
class _Csv(Rows):
    """Rows as COPY sent them."""

    table: str
    types: Mapping[str, _Type]
    text: bytearray
    count: int
    groups: Groups | None  # to be filled from one more column, which has no name

    def __len__(self) -> int:
        return self.count

    def columns(self) -> Mapping[str, pa.Array]:
        try:
            table = self._parsed(list(self._sent_types))
        except pa.ArrowInvalid:
            table = pa.table({name: self._parsed_alone(name) for name in self._sent_types})
        if self.groups is not None:
            self.groups[:] = table[""].to_numpy()
        return {name: _decoded(table[name].chunk(0), kind) for name, kind in self.types.items()}

    @property
    def _sent_types(self) -> Mapping[str, _Type]:
        return self.types if self.groups is None else {**self.types, "": _INTEGER}

    def _parsed(self, names: list[str]) -> pa.Table:
        types = self._sent_types
        return pyarrow.csv.read_csv(
            pa.py_buffer(self.text),
            pyarrow.csv.ReadOptions(
                column_names=list(types), use_threads=False, block_size=len(self.text) + 1
            ),
            pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                include_columns=names,
                column_types={name: _type_in_csv(types[name].arrow) for name in names},
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                true_values=["t"],
                false_values=["f"],
            ),
        )

    def _parsed_alone(self, name: str) -> pa.ChunkedArray:
        try:
            return self._parsed([name])[0]
        except pa.ArrowInvalid as error:
            raise InputError(
                f"In {self.table}, the column {name!r} has the {str(error).rpartition(': ')[2]}. Dates must lie in "
                "the years 1 to 9999. Sync a view that casts the column to text or blanks such cells, or use ",
                Option("ignore", name),
                ".",
            ) from None


def _type_in_csv(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.string()
    return pa.timestamp("us") if pa.types.is_timestamp(kind) else kind


def _decoded(cells: pa.Array, kind: _Type) -> pa.Array:
    if kind is _OTHER_LIST:
        lists = json.loads(f"[{','.join(cells.fill_null('null').to_pylist())}]")
        return pa.array(lists) if any(lists) else pa.array(lists, kind.arrow)
    if not pa.types.is_list(kind.arrow):
        return cells.cast(kind.arrow)
    lists = pc.split_pattern(_without_empty(cells), ",")
    elements = _without_empty(lists.values).cast(kind.arrow.value_type)
    return pa.ListArray.from_arrays(lists.offsets, elements, mask=cells.is_null())


def _without_empty(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), None, texts)
