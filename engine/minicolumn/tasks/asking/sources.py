"""A user's rows to ask about, on their way from a source to the columns of an index."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from minicolumn.errors import InputError, ReadOption
from minicolumn.formats import Chunk, Source, match_columns, whole
from minicolumn.formats.json_lines import JsonLinesSource
from minicolumn.index.schema import Schema, listed
from minicolumn.ingest.binding import Binding, bind_queries
from minicolumn.search.hits import Names
from minicolumn.tasks.asking import plain_rows
from minicolumn.tasks.rows import columns_of, no_rows


class Naming:
    """Refuses files that name their queries in several ways, since one column has to hold all the names."""

    def __init__(self) -> None:
        self._way: str | None = None

    def check(self, names: Names, source: str) -> None:
        way = "no ids" if isinstance(names, int) else f"ids of the type {names.type}"
        if self._way not in (None, way):
            raise InputError(f"{source} has {way}, but earlier queries have {self._way}. Ask about it apart.")
        self._way = way


class QuestionSource:
    """One source of questions. Rows that name their own cells, as dicts do, may leave features out."""

    def __init__(self, source: Source, data: object, naming: Naming, optional: str | None) -> None:
        self._optional = optional
        self.source, self.naming, self.is_file = source, naming, isinstance(data, str | os.PathLike)
        self.choices: dict[str, str] = {}
        are_dicts = isinstance(data[0] if isinstance(data, list | tuple) and data else data, Mapping)
        self._may_be_partial = (are_dicts or isinstance(source, JsonLinesSource)) and source.named
        self._bound: tuple[Schema, Sequence[str], Binding] | None = None

    def binding(self, schema: Schema, carried: Sequence[str]) -> Binding:
        """Match the source's columns to the features that it has, the id and the `carried` columns."""
        if self._bound is None or self._bound[0] is not schema or self._bound[1] != carried:
            given = self._without_absent(schema) if self._may_be_partial and not self.source.items else schema
            if self._optional and self._lacks(self._optional, schema):
                given = replace(given, features=[name for name in given.features if name != self._optional])
            binding = bind_queries(given, self.source, [schema.roles.id, *carried], by_position=self.is_file)
            self._bound = schema, carried, binding
        return self._bound[2]

    def _lacks(self, feature: str, schema: Schema) -> bool:
        return (
            self.source.named
            and schema.named
            and feature not in match_columns(self.source.columns, schema.known)
        )

    def _without_absent(self, schema: Schema) -> Schema:
        """Leave out the features that the source lacks, unless one of its names may be a misspelt one."""
        source = self.source
        matched = match_columns(source.columns, schema.known)
        absent = [name for name in schema.features if name not in matched]
        if not absent or (len(absent) == len(schema.features) and not schema.named):
            return schema
        if unknown := [name for name in source.columns if name not in matched.values()]:
            raise InputError(
                f"The index has no column {listed(unknown)}, which {source.name} has. "
                f"It lacks the features {listed(absent)}. Correct each name, or leave it out."
            )
        if len(absent) == len(schema.features) and source.columns:
            return schema
        if isinstance(source, JsonLinesSource):
            source.allow_keys(absent)  # which later lines may have
            return schema
        return replace(schema, features=[name for name in schema.features if name in matched])


@dataclass
class Part:
    """Some consecutive questions of a source. They are parsed when a task asks, and may be parsed again."""

    origin: QuestionSource | None  # None where there is not even a source
    chunk: Chunk | None  # None where there are no rows at all
    first: int  # the number of its first question
    count: int = 0  # once it has been parsed
    names: Names = 0  # likewise

    def table(self, schema: Schema, carried: Sequence[str]) -> pa.Table:
        """Give all features, and those of the `carried` columns that the source has."""
        if self.origin is None:
            return no_rows(schema)
        binding = self.origin.binding(schema, carried)
        if self.chunk is None:
            return no_rows(schema if schema.features else binding.schema)
        try:
            batch = self.chunk.read(binding.wants(undecided="text"), self.origin.choices)
        except InputError as error:
            raise _with_advice_for_queries(error) from None
        self.origin.choices |= batch.choices
        self.count = len(batch.table)
        self.names = self.first if binding.id_column is None else whole(batch.table[binding.id_column])
        if self.origin.is_file and self.count:
            self.origin.naming.check(self.names, self.origin.source.name)
        table = binding.rows(batch.table)[0]
        if len(binding.schema.features) >= len(schema.features):
            return table
        absent = {name: pa.nulls(len(table), _missing_type(schema, name)) for name in schema.features}
        return pa.table(absent | columns_of(table))

    def plain_rows(self, schema: Schema) -> list[plain_rows.Row] | None:
        """Give the features' cells row by row, if the questions are few and need no judgement."""
        if self.origin is None or self.chunk is None or self.origin.source.items or not schema.features:
            return None
        binding = self.origin.binding(schema, ())
        records = plain_rows.from_text(self.chunk, binding.wants(undecided="text"), self.origin.choices)
        if not records:
            return None
        self.count, self.names = len(records), self.first
        if binding.id_column is not None:
            ids = [record.get(binding.id_column) for record in records]
            if all(type(id) is str and id for id in ids):
                self.names = pa.array(ids, pa.string())
            elif all(type(id) is int and abs(id) < 2**53 for id in ids):
                self.names = pa.array(ids, pa.int64())
            else:
                return None
        self.origin.naming.check(self.names, self.origin.source.name)
        return [[record.get(binding.columns[name]) for name in schema.features] for record in records]


def _with_advice_for_queries(error: InputError) -> InputError:
    """A reader advises roles and files of rejects too, which only an ingest can take."""
    if all(isinstance(option, ReadOption) for option in error.options):
        return error
    advice: list[str | ReadOption] = ["Correct it"]
    for option in error.options:
        advice += [", or use ", option] if isinstance(option, ReadOption) else []
    return type(error)(error.parts[0], *advice, ".")


def _missing_type(schema: Schema, name: str) -> pa.DataType:
    return pa.float64() if schema.kinds.get(name) == "number" else pa.string()
