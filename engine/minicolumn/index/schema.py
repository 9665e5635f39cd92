"""The role and kind of each column of an index."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from minicolumn.errors import InputError, NotFoundError
from minicolumn.formats import find_column
from minicolumn.roles import Roles


@dataclass(frozen=True)
class Schema:
    roles: Roles
    columns: Sequence[str] = ()  # of the first source, in its order
    named: bool = True
    features: Sequence[str] = ()  # empty until the first rows come
    kinds: Mapping[str, str] = field(default_factory=dict)  # of the features that have had a present cell
    types: Mapping[str, str] = field(default_factory=dict)  # that id, label and kept columns first came in
    mixed: Sequence[str] = ()  # those that one Arrow type cannot hold, as they later came in another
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


def require_column(columns: Sequence[str], name: str, where: str) -> str:
    found = find_column(columns, name)
    if found is None:
        raise NotFoundError(f"There is no column {name!r} in {where}, only {listed(columns)}.")
    return found


def listed(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
