"""Labels as an index stores them, so that two spellings of one class do not become two classes."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.errors import InputError
from minicolumn.index import cells, spellings
from minicolumn.index.schema import Schema
from minicolumn.index.spellings import Spellings
from minicolumn.roles import Roles


def label_texts(column: cells.Cells, schema: Schema) -> pa.Array:
    """Give labels as text, in the index's own spelling."""
    return unified(cells.labels_to_text(column, schema.roles.label or "labels")[0], schema)[0]


def stored_label(label: str, schema: Schema) -> str:
    """Give one label in the index's own spelling."""
    if not schema.spellings or schema.roles.label in schema.roles.text:
        return label
    stored = schema.spellings.get(label.lower().removesuffix(".0"), label)
    return stored if spellings.is_certain(label) and spellings.is_certain(stored) else label


def unified(texts: pa.Array, schema: Schema) -> tuple[pa.Array, Spellings]:
    """Give label texts in the index's own spelling, and the spellings that are new to the index."""
    name, known = schema.roles.label or "labels", schema.spellings or {}
    if name in schema.roles.text:
        return texts, {}
    lists = _lists(texts)
    labels = texts if lists is None else lists.flatten()
    found = spellings.first_spellings(labels)
    if not found:
        return texts, {}
    new = {key: label for key, label in found.items() if key not in known}
    if schema.types.get(name, "text") != "text":  # only the plain spelling gives such a value back
        new = {key: key if spellings.is_certain(label) else label for key, label in new.items()}
    if (alike := spellings.respelled(labels, {**known, **new}, name)) is not labels:
        texts = alike if lists is None else cells.join_labels(lists, alike)
    return texts, new


def with_stored_spellings(schema: Schema, columns: Iterable[cells.Cells]) -> Schema:
    """Give a schema that did not record its labels' spellings those of its stored label columns.

    If they spell one number in two ways, each spelling is a class already, so the labels count as text.
    """
    name, roles = schema.roles.label or "labels", schema.roles
    known: Spellings = {}
    with suppress(InputError):
        for column in columns:
            labels = pc.split_pattern(cells.to_codes(column)[1], cells.SEPARATOR).flatten()
            found = spellings.first_spellings(labels)
            if found and spellings.respelled(labels, found, name) is not labels:
                break
            known = spellings.joined(known, found, name)
        else:
            return replace(schema, spellings=known)
    return replace(schema, roles=roles.extended(Roles(text=(name,)), fresh=False), spellings={})


def _lists(texts: pa.Array) -> pa.Array | None:
    """Give each row's labels as a list, or None if no row has several."""
    has_several = pc.any(pc.match_substring(texts, cells.SEPARATOR)).as_py()
    return pc.split_pattern(texts, cells.SEPARATOR) if has_several else None
