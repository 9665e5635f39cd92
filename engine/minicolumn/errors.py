"""Every error that a user can cause, and the advice that one carries."""

import importlib
from dataclasses import dataclass
from types import ModuleType

from minicolumn.passwords import hide_passwords


@dataclass(frozen=True)
class Option:
    """An argument that a message names. Python shows it as `text='zip'`, and the command as `--text zip`."""

    name: str  # the argument's name in Python
    value: object = None  # the value to give it, or None to name the argument alone

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


class ReadOption(Option):
    """A field of `ReadOptions` that a message names."""

    def __str__(self) -> str:
        return f"ReadOptions({super().__str__()}{'...' if self.value is None else ''})"


@dataclass(frozen=True)
class Call:
    """A method that a message advises. The command line shows it as the command of the same name."""

    method: str  # the method's name
    arguments: tuple[str, ...] = ()  # its arguments by position
    options: tuple[Option, ...] = ()  # its arguments by name

    def __str__(self) -> str:
        return f"`{self.method}({', '.join([*map(repr, self.arguments), *map(str, self.options)])})`"


Part = str | Option | Call


class Error(Exception):
    """The base of all minicolumn errors. The message names the cause and the fix."""

    def __init__(self, *parts: Part) -> None:
        super().__init__(*parts)
        self.parts = parts

    def __str__(self) -> str:
        return hide_passwords("".join(map(str, self.parts)))

    @property
    def options(self) -> list[Option]:
        """The arguments that the message names."""
        return [part for part in self.parts if isinstance(part, Option)]


class ArgumentError(Error, ValueError):
    """An option or argument cannot be used as given."""


class InputError(Error, ValueError):
    """A file or table cannot be read, or does not fit the index."""


class LimitError(InputError):
    """The input is past a stated limit."""


class SourceChangedError(InputError):
    """A file that was ingested before now has other content."""


class NotFoundError(Error, LookupError):
    """A file, database, index, column or id does not exist."""


class ExistsError(Error):
    """An index or table of that name exists already."""


class StorageError(Error):
    """The database cannot be reached, read or written."""


class DamageError(StorageError):
    """Stored bytes fail their checksum or contradict each other."""

    def __init__(self, finding: str) -> None:
        repair = Call("check", options=(Option("repair", True),))
        super().__init__(f"Damaged data: {finding}. Run ", repair, ", or restore a backup.")
        self.args, self.finding = (finding,), finding  # a pickle calls the class with `args`


class NewerFormatError(StorageError):
    """The database was written by a newer release."""


class MissingExtraError(Error, ImportError):
    """An optional dependency is not installed."""


class UnknownTextWarning(UserWarning):
    """A query has text that no stored row has in that column, perhaps because of its letter case."""


class StaleError(Exception):
    """Work was prepared for a state that has passed. Nothing was committed, and the caller starts again."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs the '{extra}' extra. In your minicolumn checkout, run: pip install \".[{extra}]\""
        ) from error
