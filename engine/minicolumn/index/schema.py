"""The role and kind of each column of an index."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from minicolumn.errors import InputError, NotFoundError, Option
from minicolumn.formats import find_column
from minicolumn.index import spellings as label_spellings
from minicolumn.index.spellings import Spellings
from minicolumn.index.widths import widened
from minicolumn.roles import Roles


@dataclass(frozen=True)
class Schema:
    """What an index knows of its columns. It grows as rows come, and is stored as JSON."""

    roles: Roles
    columns: Sequence[str] = ()  # of the first source, in its order
    named: bool = True
    features: Sequence[str] = ()  # empty until the first rows come
    kinds: Mapping[str, str] = field(default_factory=dict)  # of the features that have had a present cell
    types: Mapping[str, str] = field(default_factory=dict)  # that id, label and kept columns first came in
    mixed: Sequence[str] = ()  # those that one Arrow type cannot hold, as they later came in another
    several_labels: bool = False
    widths: Mapping[str, str] = field(default_factory=dict)  # of the columns that came as numbers
    spellings: Spellings | None = field(default_factory=dict)  # of labels; None if they were not recorded

    @classmethod
    def load(cls, settings: Mapping[str, Any]) -> "Schema":
        """Read the schema from an index's settings, or from the notes of an export."""
        saved = settings["schema"]
        schema = cls(**{**saved, "roles": Roles.of(**saved["roles"])})
        if "widths" in saved:
            return schema
        # Release 0.1.0 recorded neither widths nor spellings.
        assumed = {"number": "either", "float": "either", "int": "int64"}
        held = {**schema.kinds, **schema.types}
        widths = {name: assumed[kind] for name, kind in held.items() if kind in assumed}
        return replace(schema, widths=widths, spellings=None if schema.roles.label in schema.types else {})

    def dump(self) -> dict[str, Any]:
        """Give the JSON form that `load` reads."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {"roles": vars(self.roles)}

    @cached_property
    def carried(self) -> list[str]:
        """List the columns that are stored with a row and are not features."""
        return self.roles.carried

    @cached_property
    def known(self) -> list[str]:
        """List every column that a source may have."""
        return list(dict.fromkeys([*self.columns, *self.carried, *self.roles.ignore, *self.roles.text]))

    def find_feature(self, name: object) -> str:
        """Give the feature that a user means by this name or position."""
        return require_column(self.features, str(name), "the index's features")

    def joined(self, other: "Schema") -> "Schema":
        """Give this schema with what another has learnt. A column cannot have two kinds."""
        if self._covers(other):
            return self
        for name, kind in other.kinds.items():
            if self.kinds.get(name, kind) != kind:
                raise InputError(
                    f"The column {name!r} holds both numbers and text. Use ", Option("text", name), "."
                )
        changed = [name for name, kind in other.types.items() if self.types.get(name, kind) != kind]
        widths = {name: widened(self.widths.get(name, width), width) for name, width in other.widths.items()}
        label, spellings = self.roles.label or "", self.spellings
        if spellings is not None and other.spellings and label not in self.roles.text:
            spellings = label_spellings.joined(spellings, other.spellings, label)
        return replace(
            self,
            widths={**self.widths, **widths},
            spellings=spellings,
            kinds={**self.kinds, **other.kinds},
            types={**other.types, **self.types},
            mixed=sorted({*self.mixed, *other.mixed, *changed}),
            several_labels=self.several_labels or other.several_labels,
        )

    def _covers(self, other: "Schema") -> bool:
        """Tell quickly whether another schema has plainly nothing to add, as for all but the first rows."""
        own = self.kinds, self.types, self.widths, self.spellings or {}
        others = other.kinds, other.types, other.widths, other.spellings or {}
        return (
            all(theirs.items() <= ours.items() for ours, theirs in zip(own, others, strict=True))
            and {*other.mixed} <= {*self.mixed}
            and other.several_labels <= self.several_labels
        )


def require_column(columns: Sequence[str], name: str, where: str) -> str:
    """Give the column that a user means by this name or position, or say which ones `where` has."""
    found = find_column(columns, name)
    if found is None:
        raise NotFoundError(f"There is no column {name!r} in {where}, only {listed(columns)}.")
    return found


def listed(names: Iterable[str], most: int = 12) -> str:
    """Quote the first few names for a message."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
