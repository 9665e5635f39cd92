"""How a mac reads a file of sequences, to learn them or to answer them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from minicolumn.errors import InputError, NotFoundError, Option
from minicolumn.formats import ReadOptions, Source, find_column, open_lists
from minicolumn.mac.record import Columns
from minicolumn.mac.sequences import Given, SequenceError, Tokens, parse
from minicolumn.mac.stored import StoredModel

CHUNK_SEQUENCES = 4096
_SAMPLE = 16_384  # tokens that show how lines were parted
_JSON_LINES_ENDINGS = {".jsonl", ".ndjson"}
_TABLE_ENDINGS = {".json", ".parquet", ".pq", ".npy", ".csv", ".tsv", ".xlsx"}


@dataclass(frozen=True)
class SequenceFiles:
    """Opens files by the columns that were asked for, or else as the mac's earlier files were read."""

    stored: StoredModel
    asked: Columns

    def open(self, path: str | os.PathLike[str], options: ReadOptions, *, asking: bool) -> Source:
        """Open a file. Lines that are `asking` start with an id only if the learned ones did."""
        mac, endings = self.stored.record(), {ending.lower() for ending in Path(path).suffixes}
        # By its content alone, one line of frames is a JSON document of token sequences.
        is_json = endings & _JSON_LINES_ENDINGS or mac.settings.inputs
        if not (options.file_format or options.delimiter) and is_json and not endings & _TABLE_ENDINGS:
            options = replace(options, file_format="jsonl")
        # In plain text, a word that is also a column's name must not make a header of its line.
        known = mac.columns if endings & (_TABLE_ENDINGS | _JSON_LINES_ENDINGS) else Columns()
        line_ids = known.id is None and (not asking or mac.line_ids)
        tokens = self.stored.committed().vocabulary.tokens if mac.settings.wiring == "context" else []
        return open_lists(
            path,
            options,
            items=self.asked.items or known.items,
            id=self.asked.id or known.id,
            expect=[name for name in (known.items, known.id) if name],
            line_ids=self.asked.id is not None or line_ids,
            tokens=list(map(str, tokens[:_SAMPLE])),
        )

    def id_column(self, source: Source) -> str | None:
        """Give the column that has a file's ids, if any. One that was asked for must be there."""
        if not source.named and len(source.columns) == 2 and self.asked.id is None:
            return source.columns[0]  # lines with ids in front
        wanted = self.asked.id or self.stored.record().columns.id
        found = find_column(source.columns, wanted) if wanted else None
        if found is None and self.asked.id is not None and source.rows != 0:
            if not source.named:
                raise NotFoundError(
                    f"The sequences of {source.name} have no ids. Leave out ", Option("id"), "."
                )
            names = ", ".join(map(repr, source.columns[:12]))
            raise NotFoundError(
                f"{source.name} has no column {wanted!r}. Give ", Option("id"), f" one of {names}."
            )
        return found


def is_spelled(source: Source) -> bool:
    """Tell whether a file has no way to say that 0.5 is text and not a number."""
    return source.options.file_format not in ("json", "jsonl", "parquet", "npy")


def parse_column(lists: pa.ChunkedArray, spelled: bool) -> Given | None:
    """Give the sequences of one chunk of a file."""
    given = parse(lists)
    return replace(given, spelled=True) if spelled and isinstance(given, Tokens) else given


@contextmanager
def located(source: str, before: int) -> Iterator[None]:
    """Name a bad sequence by its place in its file, which has `before` sequences in earlier chunks."""
    try:
        yield
    except SequenceError as error:
        raise InputError(
            f"{source}, sequence {before + error.sequence} (counting from 0): {error.problem}"
        ) from None
