"""The columns that are not plain features."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from minicolumn.errors import ArgumentError, Option

Names = str | int | Iterable[str | int]


@dataclass(frozen=True)
class Roles:
    label: str | None = None
    id: str | None = None
    keep: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    text: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        label: str | int | None = None,
        id: str | int | None = None,
        keep: Names = (),
        ignore: Names = (),
        text: Names = (),
    ) -> "Roles":
        single = (None if name is None else str(name) for name in (label, id))
        return cls(next(single), next(single), _names(keep), _names(ignore), _names(text))

    def renamed(self, resolve: Callable[[str], str]) -> "Roles":
        label, id = (name and resolve(name) for name in (self.label, self.id))
        return Roles.of(
            label, id, map(resolve, self.keep), map(resolve, self.ignore), map(resolve, self.text)
        )

    def extended(self, asked: "Roles", fresh: bool) -> "Roles":
        """Give these roles and the ones asked for. Only a `fresh` index, one with no rows yet, can gain an id."""
        for role, had, name in (("label", self.label, asked.label), ("id", self.id, asked.id)):
            if name is not None and name != had and (had is not None or (role == "id" and not fresh)):
                now = f"The index's {role} column is {had!r}" if had else f"The index has no {role} column"
                raise ArgumentError(
                    f"{now}; it cannot become {name!r}. Leave out ",
                    Option(role),
                    ", or use a new ",
                    Option("name"),
                    ".",
                )
        label, id = self.label or asked.label, self.id or asked.id
        return Roles.of(label, id, self.keep + asked.keep, self.ignore + asked.ignore, self.text + asked.text)


def _names(names: Names | None) -> tuple[str, ...]:
    if names is None:
        return ()
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return tuple(dict.fromkeys(map(str, names if several else [names])))  # type: ignore[arg-type]
