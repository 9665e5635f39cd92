"""Tables that wait in a temporary file, so that they can be written once all of them are known."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa

from minicolumn.errors import StorageError

_MOST_HELD_BYTES = 2**26


class Spool:
    """This keeps the first tables in memory, and the rest on the disk. They may differ in their types."""

    def __init__(self, budget: int = _MOST_HELD_BYTES) -> None:
        self._room = budget
        self._tables: list[pa.Table | int] = []  # a number is the size of one in the file
        self._file: IO[bytes] | None = None

    def add(self, table: pa.Table) -> None:
        if (size := table.get_total_buffer_size()) <= self._room:
            self._room -= size
            self._tables.append(table)
            return
        with _explained():
            self._file = file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            start = file.tell()
            with pa.ipc.new_stream(file, table.schema) as stream:
                stream.write_table(table)
            file.flush()
            self._tables.append(file.tell() - start)

    def drain(self) -> Iterator[pa.Table]:
        """Yield the tables in their order, and let go of each."""
        self._tables.reverse()
        if self._file is not None:
            self._file.seek(0)
        while self._tables:
            if isinstance(table := self._tables.pop(), int) and self._file is not None:
                table = pa.ipc.open_stream(self._file.read(table)).read_all()
            yield table

    def close(self) -> None:
        self._tables.clear()
        if self._file is not None:
            with _explained():
                self._file.close()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot keep rows in a temporary file: {error.strerror}. Set TMPDIR to a folder with more room."
        ) from None
