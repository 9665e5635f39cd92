"""What a Parquet export says about its index, so that a new index needs no flags to become the same."""

import json
from dataclasses import dataclass, replace

from minicolumn.formats import Source, find_column, is_parquet, open_source
from minicolumn.index.cells import labels_to_text
from minicolumn.index.codec import SEGMENT_ROWS
from minicolumn.index.labels import with_stored_spellings
from minicolumn.index.schema import Schema
from minicolumn.index.settings import Settings
from minicolumn.roles import Roles
from minicolumn.store.checksums import checksum
from minicolumn.store.indexes import Json

_HANDED_DOWN = ("defaults", "links")
_KEY, _CHECKSUM = b"minicolumn", b"minicolumn.checksum"


@dataclass(frozen=True)
class Heritage:
    kind: str
    schema: Schema
    settings: Json  # those of `_HANDED_DOWN` that the index has, as they are stored

    @classmethod
    def left_by(cls, kind: str, settings: Settings) -> "Heritage":
        stored = settings.dump()
        return cls(kind, settings.schema, {name: stored[name] for name in _HANDED_DOWN})

    def handed_to(self, settings: Settings) -> Settings:
        return replace(Settings.load(settings.dump() | self.settings), schema=settings.schema)

    def metadata(self) -> dict[bytes, bytes]:
        text = json.dumps({"kind": self.kind, "schema": self.schema.dump(), **self.settings})
        return {_KEY: text.encode(), _CHECKSUM: b"%d" % checksum(text)}

    @classmethod
    def of(cls, source: Source, kind: str, asked: Roles) -> "Heritage | None":
        """Tell what a source hands down to a new index of this kind, if it is an export."""
        saved = _saved(source)
        if saved.get("kind") != kind:
            return None
        schema = Schema.load(saved)
        roles = _overruled(schema.roles, asked, source)
        # Other tools keep the metadata when they add or remove columns.
        if roles == schema.roles and {*schema.features, *schema.carried} == set(source.columns):
            return cls(
                kind, _spelled(schema, source), {name: saved[name] for name in _HANDED_DOWN if name in saved}
            )
        present = set(source.columns)
        label, id, target = (
            name if name in present else None for name in (roles.label, roles.id, roles.target)
        )
        keep, ignore, text = (
            [name for name in names if name in present] for names in (roles.keep, roles.ignore, roles.text)
        )
        return cls(kind, Schema(Roles.of(label, id, keep, ignore, text, target)), {})


def _saved(source: Source) -> Json:
    text = source.metadata.get(_KEY, b"")
    return json.loads(text) if source.metadata.get(_CHECKSUM) == b"%d" % checksum(text) else {}


def _spelled(schema: Schema, source: Source) -> Schema:
    """Give the schema of an export of format 1 the spellings of its labels."""
    if schema.spellings is not None or (label := schema.roles.label) is None:
        return schema
    columns = (chunk.read({label: "verbatim"}, {}).table[0] for chunk in source.chunks(SEGMENT_ROWS))
    return with_stored_spellings(schema, (labels_to_text(column, label)[0] for column in columns))


def exported_kind(path: str) -> str | None:
    """Tell the kind of index that this file is an export of, if any."""
    return _saved(open_source(path)).get("kind") if is_parquet(path) else None


def _overruled(saved: Roles, asked: Roles, source: Source) -> Roles:
    """Give the saved roles, less those that the user's own replace. A replaced id, label or target is kept."""
    asked = asked.renamed(lambda name: find_column(source.columns, name) or name)
    answer = asked if asked.label or asked.target else saved
    single = answer.label, asked.id or saved.id, answer.target
    label, id, target = (None if name in asked.keep + asked.ignore else name for name in single)
    former = [name for name in (saved.label, saved.id, saved.target) if name is not None]
    taken = (label, id, target, *asked.ignore)
    keep = [name for name in (*saved.keep, *former, *asked.keep) if name not in taken]
    return Roles.of(label, id, keep, saved.ignore + asked.ignore, saved.text + asked.text, target)
