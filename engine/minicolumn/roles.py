"""The columns that are not plain features."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from minicolumn.errors import ArgumentError, Call, Option

Names = str | int | Iterable[str | int]


@dataclass(frozen=True)
class Roles:
    label: str | None = None
    id: str | None = None
    keep: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    target: str | None = None  # a number to predict

    @classmethod
    def of(
        cls,
        label: str | int | None = None,
        id: str | int | None = None,
        keep: Names = (),
        ignore: Names = (),
        text: Names = (),
        target: str | int | None = None,
    ) -> "Roles":
        return cls(_name(label), _name(id), _names(keep), _names(ignore), _names(text), _name(target))

    @property
    def carried(self) -> list[str]:
        """The columns that are stored with a row and are not features."""
        names = (self.id, self.label, self.target, *self.keep)
        return list(dict.fromkeys(name for name in names if name is not None))

    def renamed(self, resolve: Callable[[str], str]) -> "Roles":
        label, id, target = (name and resolve(name) for name in (self.label, self.id, self.target))
        keep, ignore, text = (map(resolve, names) for names in (self.keep, self.ignore, self.text))
        return Roles.of(label, id, keep, ignore, text, target)

    def extended(self, asked: "Roles", fresh: bool) -> "Roles":
        """Give these roles and the ones asked for. Only a `fresh` index, one with no rows yet, can gain an id."""
        for role in ("label", "id", "target"):
            had, name = getattr(self, role), getattr(asked, role)
            if name is not None and name != had and (had is not None or (role == "id" and not fresh)):
                now = f"The index's {role} column is {had!r}" if had else f"The index has no {role} column"
                raise ArgumentError(
                    f"{now}; it cannot become {name!r}. Leave out ",
                    Option(role),
                    ", or use a new ",
                    Option("name"),
                    ".",
                )
        label, id, target = self.label or asked.label, self.id or asked.id, self.target or asked.target
        keep, ignore, text = self.keep + asked.keep, self.ignore + asked.ignore, self.text + asked.text
        if target is not None:
            _require_fit_target(target, label, id, text)
        return Roles.of(label, id, keep, ignore, text, target)


def _require_fit_target(target: str, label: str | None, id: str | None, text: tuple[str, ...]) -> None:
    if label is not None:
        raise ArgumentError(
            f"An index has a label or a target, not both {label!r} and {target!r}. Give the other to ",
            Option("keep"), ". ", Call("predict"), " can estimate any stored column of numbers.",
        )  # fmt: skip
    if target in (id, *text):
        raise ArgumentError(
            f"The target {target!r} has to hold numbers, so it cannot be the id or text. For classes, use ",
            Option("label", target),
            ".",
        )


def _name(name: str | int | None) -> str | None:
    return None if name is None else str(name)


def _names(names: Names | None) -> tuple[str, ...]:
    if names is None:
        return ()
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return tuple(dict.fromkeys(map(str, names if several else [names])))  # type: ignore[arg-type]
