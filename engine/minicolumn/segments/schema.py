"""The role and kind of each column of an index, and how a source's columns are matched to them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from minicolumn.errors import ArgumentError, InputError, NotFoundError
from minicolumn.readers import Source, Want, find_column, match_columns
from minicolumn.roles import Roles
from minicolumn.segments import cells


@dataclass(frozen=True)
class Schema:
    roles: Roles
    columns: Sequence[str] = ()  # of the first source, in its order
    named: bool = True
    features: Sequence[str] = ()  # empty until the first rows come
    kinds: Mapping[str, str] = field(default_factory=dict)  # of the features that have had a present cell
    types: Mapping[str, str] = field(default_factory=dict)  # that id, label and kept columns first came in
    mixed: Sequence[str] = ()  # those that later came in another
    several_labels: bool = False

    @classmethod
    def load(cls, settings: Mapping[str, Any]) -> "Schema":
        return cls(**{**settings["schema"], "roles": Roles.of(**settings["schema"]["roles"])})

    def dump(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {"roles": vars(self.roles)}

    @cached_property
    def carried(self) -> list[str]:
        """The columns that are stored with a row and are not features."""
        names = (self.roles.id, self.roles.label, *self.roles.keep)
        return list(dict.fromkeys(name for name in names if name is not None))

    @cached_property
    def known(self) -> list[str]:
        return list(dict.fromkeys([*self.columns, *self.carried, *self.roles.ignore, *self.roles.text]))

    def find_feature(self, name: Any) -> str:
        return require_column(self.features, str(name), "the index's features")

    def joined(self, other: "Schema") -> "Schema":
        """This schema with what another has learnt. A column cannot have two kinds."""
        for name, kind in other.kinds.items():
            if self.kinds.get(name, kind) != kind:
                raise InputError(f"The column {name!r} holds both numbers and text. Use --text {name}.")
        changed = [name for name, kind in other.types.items() if self.types.get(name, kind) != kind]
        return replace(
            self,
            kinds={**self.kinds, **other.kinds},
            types={**other.types, **self.types},
            mixed=sorted({*self.mixed, *other.mixed, *changed}),
            several_labels=self.several_labels or other.several_labels,
        )


@dataclass(frozen=True)
class Binding:
    """A schema, and the column of a source that feeds each of its own."""

    schema: Schema
    columns: Mapping[str, str]

    def wants(self, undecided: Want = "infer") -> dict[str, Want]:
        kinds: Mapping[str, Any] = self.schema.kinds
        carried = set(self.schema.carried)
        return {
            column: "verbatim" if name in carried else kinds.get(name, undecided)
            for name, column in self.columns.items()
        }

    def rows(self, table: Any, supplied: Mapping[str, Any] | None = None) -> tuple[Any, Schema]:
        """What was read, under the index's names and with carried columns as text; and what that taught."""
        schema = self.schema
        columns = dict(zip(self.columns, table.columns, strict=True)) | dict(supplied or {})
        kinds = {name: kind for name in schema.features if (kind := cells.kind_of(columns[name].type))}
        label = schema.roles.label
        several = label in columns and cells.is_list(columns[label or ""].type)
        types = {}
        for name in filter(columns.__contains__, schema.carried):
            columns[name], kind = (cells.labels_to_text if name == label else cells.to_text)(
                columns[name], name
            )
            types.update({name: kind} if kind else {})
        learnt = Schema(schema.roles, kinds=kinds, types=types, several_labels=several)
        return pa.Table.from_arrays(list(columns.values()), list(columns)), learnt


def require_column(columns: Sequence[str], name: str, where: str) -> str:
    found = find_column(columns, name)
    if found is None:
        raise NotFoundError(f"There is no column {name!r} in {where}, only {listed(columns)}.")
    return found


def listed(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def bind_rows(schema: Schema, asked: Roles, source: Source, supplied: Sequence[str] | None = None) -> Binding:
    """Match a source of rows to store. `supplied` names the columns that `add` got apart from its rows."""
    items = source.items
    if not schema.features:
        asked, feeds = schema.roles.extended(asked, fresh=True), {name: name for name in source.columns}
        schema = Schema(Roles(), list(source.columns), source.named)
    else:
        feeds = _match(schema, source, by_position=True)
    taken = set(feeds.values())
    names = {column: name for name, column in feeds.items()}

    def resolve(name: str) -> str:
        if name in (supplied or ()) or (schema.features and name in schema.known):
            return name
        column = require_column(source.columns, name, source.name)
        return names.get(column, column)

    roles = schema.roles.extended(asked.renamed(resolve), fresh=not schema.features)
    feeds |= {column: column for column in source.columns if column not in taken and column not in feeds}
    schema = replace(schema, roles=roles)
    others = {*schema.carried, *roles.ignore}
    if not schema.features:
        features = [items] if items else [name for name in feeds if name not in others]
        if not features:
            raise InputError(f"{source.name} has no feature columns, only {listed(source.columns)}.")
        schema = replace(schema, features=features)
    if twice := [name for name in schema.features if name in others]:
        raise ArgumentError(f"{listed(twice)} is a feature of the index, so it cannot take another role.")
    if numbers := [name for name in roles.text if schema.kinds.get(name) == "number"]:
        raise ArgumentError(
            f"{listed(numbers)} holds numbers already. To make it text, ingest into a new --index."
        )
    schema = replace(
        schema, kinds={**schema.kinds, **{n: "text" for n in roles.text if n in schema.features}}
    )

    optional = set() if supplied is None else {*supplied, *schema.carried} - ({roles.id} - set(supplied))
    needed = [*schema.features, *schema.carried]
    if absent := [name for name in needed if name not in feeds and name not in optional]:
        raise InputError(
            f"{source.name} lacks the index's column {listed(absent)}. Add it, with empty cells if need be."
        )
    known = {*needed, *roles.ignore}
    if not items and (new := [name for name in feeds if name not in known]):
        raise InputError(
            f"The index has no column {listed(new)}, which {source.name} has. Use --ignore or --keep."
        )
    return Binding(
        schema, {name: feeds[name] for name in needed if name in feeds and name not in (supplied or ())}
    )


def bind_queries(schema: Schema, source: Source, carried: Iterable[str | None], by_position: bool) -> Binding:
    """Match a source of queries: all features, and those of the `carried` columns that it has."""
    if not schema.features:  # nothing is stored, so the queries only need counting
        name = source.items or source.columns[0]
        return Binding(Schema(Roles(), features=[name]), {name: name})
    feeds = _match(schema, source, by_position)
    if absent := [name for name in schema.features if name not in feeds]:
        raise InputError(
            f"{source.name} has {len(schema.features) - len(absent):,} of the index's {len(schema.features):,} "
            f"features; it lacks {listed(absent)}. Add each, with empty cells if need be."
        )
    return Binding(
        schema, {name: feeds[name] for name in [*schema.features, *carried] if name and name in feeds}
    )


def _match(schema: Schema, source: Source, by_position: bool) -> dict[str, str]:
    """Columns go by name, or by their order where either side has no names."""
    named = match_columns(source.columns, schema.known) if source.named else {}
    if items := source.items:
        return {**match_columns(source.columns, schema.known), schema.features[0]: items}
    if source.named and (schema.named or all(name in named for name in schema.features)):
        return named
    unlabelled = [name for name in schema.columns if name != schema.roles.label]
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
