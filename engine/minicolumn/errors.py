"""Every error that a user can cause."""

import importlib
from types import ModuleType


class Error(Exception):
    """The base of all minicolumn errors. The message names the cause and the fix."""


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
    """An index of that name exists already."""


class StorageError(Error):
    """The database cannot be reached, read or written."""


class DamageError(StorageError):
    """Stored bytes fail their checksum or contradict each other."""

    def __init__(self, finding: str) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return f"Damaged data: {self.finding}. Run `minicolumn check --repair`, or restore a backup."


class NewerFormatError(StorageError):
    """The database was written by a newer release."""


class MissingExtraError(Error, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs the '{extra}' extra. In your minicolumn checkout, run: pip install \".[{extra}]\""
        ) from error
