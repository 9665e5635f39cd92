"""The outcome of checking an index of any kind."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from minicolumn.errors import DamageError


@dataclass
class Checked:
    """The outcome of `check`. It is true if the index is sound."""

    problems: list[str] = field(default_factory=list)  # a sentence for each damage that is left
    repaired: list[str] = field(default_factory=list)  # a sentence for each damage that was repaired

    @property
    def ok(self) -> bool:
        """Whether no problem is left."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


def findings(test: Callable[..., Iterator[str]], *arguments: object) -> list[str]:
    """Give the problems that a test yields, or the damage that stopped it."""
    try:
        return list(test(*arguments))
    except DamageError as error:
        return [error.finding]
