"""Which column of a source feeds each column of an index."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import pyarrow as pa

from minicolumn.errors import ArgumentError, Call, InputError, Option
from minicolumn.formats import Source, Want, match_columns
from minicolumn.formats.arrays import is_list
from minicolumn.index import cells, labels
from minicolumn.index.schema import Schema, listed, require_column
from minicolumn.index.spellings import Spellings
from minicolumn.index.widths import WIDTHS, width_of
from minicolumn.roles import Roles


@dataclass(frozen=True)
class Binding:
    """A schema, and the column of a source that feeds each of its own."""

    schema: Schema
    columns: Mapping[str, str]

    @property
    def id_column(self) -> str | None:
        """Give the source's name for the id column."""
        return self.columns.get(self.schema.roles.id or "")

    def wants(self, undecided: Want = "infer") -> dict[str, Want]:
        """Tell how each column of the source is to be read."""
        kinds = cast(Mapping[str, Want], self.schema.kinds)
        carried: dict[str | None, Want] = dict.fromkeys(self.schema.carried, "verbatim")
        carried[self.schema.roles.target] = "number"
        return {
            column: carried.get(name) or kinds.get(name, undecided) for name, column in self.columns.items()
        }

    def rows(
        self, table: pa.Table, supplied: Mapping[str, cells.Cells] | None = None
    ) -> tuple[pa.Table, Schema]:
        """Give what was read under the index's names, with carried columns as text, and what that taught."""
        schema, label = self.schema, self.schema.roles.label
        table = table.rename_columns(list(self.columns))
        carried = {name: table[name] for name in schema.carried if name in self.columns} | dict(
            supplied or {}
        )
        if (target := schema.roles.target) in carried:
            carried[target] = pa.array(cells.to_numbers(carried[target]), from_pandas=True)
        kinds, widths = self._kinds_and_widths(table)
        widths |= {name: width for name, column in carried.items() if (width := width_of(column))}
        several = label in carried and is_list(carried[label].type)
        types: dict[str, str] = {}
        spellings: Spellings = {}
        for name, column in carried.items():
            if name == label:
                texts, kind = cells.labels_to_text(column, name)
                texts, spellings = labels.unified(texts, schema)
            else:
                texts, kind = cells.to_text(column, name)
            place = table.schema.get_field_index(name)
            table = table.append_column(name, texts) if place < 0 else table.set_column(place, name, texts)
            if kind:
                types[name] = kind
        learnt = Schema(
            schema.roles, kinds=kinds, types=types, several_labels=several, widths=widths, spellings=spellings
        )
        return table, learnt

    def _kinds_and_widths(self, table: pa.Table) -> tuple[dict[str, str], dict[str, str]]:
        """Give those of the table's features, but for floats that the schema knows as such."""
        schema, kinds, widths = self.schema, {}, {}
        for number, (name, arrow_type) in enumerate(zip(self.columns, table.schema.types, strict=True)):
            if name in schema.carried or WIDTHS.get(arrow_type.id, "") == schema.widths.get(name):
                continue
            if kind := cells.kind_of(arrow_type):
                kinds[name] = kind
            if width := width_of(table.column(number)):
                widths[name] = width
        return kinds, widths


def bind_rows(schema: Schema, asked: Roles, source: Source, supplied: Sequence[str] | None = None) -> Binding:
    """Match a source of rows to store. `supplied` names the columns that `add` got apart from its rows."""
    apart = supplied or ()
    if not source.columns and supplied is None:
        raise InputError(f"{source.name} is empty. Remove it, or give it a header line.")
    if schema.features:
        # An array's extra column is a label or id only where the first array had one in that place.
        alike = not schema.named and set(apart).isdisjoint(schema.columns)
        feeds = _match(schema, source, by_position=supplied is None or alike)
    else:
        asked, feeds = schema.roles.extended(asked, fresh=True), {}
        schema = Schema(Roles(), list(source.columns), source.named)
    taken = set(feeds.values())
    feeds |= {column: column for column in source.columns if column not in taken and column not in feeds}
    names = {column: name for name, column in feeds.items()}

    def resolve(name: str) -> str:
        if name in apart or (schema.features and name in schema.known):
            return name
        column = require_column(source.columns, name, source.name)
        return names.get(column, column)

    asked = asked.renamed(resolve)
    roles = schema.roles.extended(asked, fresh=not schema.features)
    if both := [name for name in asked.ignore if name in roles.carried]:
        raise ArgumentError(
            f"The column {both[0]!r} is to be stored, so it cannot be ignored. Leave out ",
            Option("ignore", both[0]),
            ", or its other role.",
        )
    schema = _with_roles(schema, roles, source)
    stored = [*schema.features, *schema.carried]
    # Rows from memory may come without their labels and kept cells. A file without them is more likely a mistake.
    optional = set() if supplied is None else {*schema.carried} - {roles.id}
    covered = {*feeds, *optional, *apart}
    if absent := [name for name in stored if name not in covered]:
        raise InputError(
            f"{source.name} lacks the index's column {listed(absent)}. Add it, with empty cells if need be."
        )
    known = {*stored, *roles.ignore}
    if not source.items and (new := [name for name in feeds if name not in known]):
        raise InputError(
            f"The index has no column {listed(new)}, which {source.name} has. Use ",
            Option("ignore", new[0]),
            *(() if new[0] in source.list_columns else (" or ", Option("keep", new[0]))),
            ".",
        )
    return Binding(schema, {name: feeds[name] for name in stored if name in feeds and name not in apart})


def _with_roles(schema: Schema, roles: Roles, source: Source) -> Schema:
    """Give the schema these roles. The first source's other columns become the features."""
    others = {*roles.carried, *roles.ignore}
    fresh = [source.items] if source.items else [name for name in source.columns if name not in others]
    features = schema.features or fresh
    if not features:
        raise InputError(f"{source.name} has no feature columns, only {listed(source.columns)}.")
    if twice := [name for name in features if name in others]:
        raise ArgumentError(
            f"{listed(twice)} is a feature of the index, so it cannot take another role. "
            "Remove the index with ",
            Call("drop"),
            " and ingest again, or ingest into a new index.",
        )
    if numbers := [name for name in roles.text if schema.kinds.get(name) == "number"]:
        raise ArgumentError(
            f"{listed(numbers)} holds numbers already. To make it text, ingest into a new index."
        )
    texts = {name: "text" for name in roles.text if name not in others}
    return replace(schema, roles=roles, features=features, kinds={**schema.kinds, **texts})


def bind_queries(schema: Schema, source: Source, carried: Iterable[str | None], by_position: bool) -> Binding:
    """Match a source of queries: all features, and those of the `carried` columns that it has."""
    if not schema.features:  # nothing is stored, so the queries only need counting
        names = [source.items] if source.items else list(source.columns[:1])
        return Binding(Schema(Roles(), features=names), {name: name for name in names})
    feeds = _match(schema, source, by_position)
    if absent := [name for name in schema.features if name not in feeds]:
        raise InputError(
            f"{source.name} has {len(schema.features) - len(absent):,} of the index's {len(schema.features):,} "
            f"features; it lacks {listed(absent)}. Add each, with empty cells if need be."
        )
    wanted = [*schema.features, *carried]
    return Binding(schema, {name: feeds[name] for name in wanted if name and name in feeds})


def _match(schema: Schema, source: Source, by_position: bool) -> dict[str, str]:
    """Match columns by name, or by their order where either side has no names."""
    named = match_columns(source.columns, schema.known) if source.named else {}
    if items := source.items:
        return {**match_columns(source.columns, schema.known), schema.features[0]: items}
    if source.named and (schema.named or all(name in named for name in schema.features)):
        return named
    unlabelled = [name for name in schema.columns if name not in (schema.roles.label, schema.roles.target)]
    for order in (schema.features, schema.columns, unlabelled) if by_position else (schema.features,):
        if len(order) == len(source.columns):
            return dict(zip(order, source.columns, strict=True))
    roles = {name: named[name] for name in [*schema.carried, *schema.roles.ignore] if name in named}
    rest = [column for column in source.columns if column not in roles.values()]
    if len(rest) != len(schema.features):
        raise InputError(
            f"{source.name} has {len(rest):,} columns, but the index has {len(schema.features):,} features."
        )
    return dict(zip(schema.features, rest, strict=True)) | roles
