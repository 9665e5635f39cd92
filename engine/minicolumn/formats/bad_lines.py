"""Carrying on past a line of standard input that cannot be answered."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import TypeVar

from minicolumn.errors import InputError
from minicolumn.formats.cells import Chunk
from minicolumn.formats.cutting import TextChunk
from minicolumn.formats.streams import STANDARD_INPUT

Answer = TypeVar("Answer")
REPORT: ContextVar[Callable[[InputError], None] | None] = ContextVar("report", default=None)


@contextmanager
def reporting_bad_lines(report: Callable[[InputError], None]) -> Iterator[None]:
    """Within this block, a query on standard input that cannot be read does not end the answers.

    Its error goes to `report`, after the answers to the lines before it. It takes no query number.
    """
    token = REPORT.set(report)
    try:
        yield
    finally:
        REPORT.reset(token)


def answer_lines(chunk: Chunk, answer: Callable[[Chunk], Iterable[Answer]]) -> Iterator[Answer]:
    """Answer a chunk. Where bad lines are reported, halve one that fails until each of those stands alone."""
    try:
        answers: Iterable[Answer] = list(answer(chunk))
    except InputError as error:
        report = REPORT.get()
        if report is None or not isinstance(chunk, TextChunk) or chunk.origin.name != STANDARD_INPUT:
            raise
        if sum(piece.count for piece in chunk.pieces) == 1:
            report(error)
            return
        answers = (each for half in _halves(chunk) for each in answer_lines(half, answer))
    yield from answers


def _halves(chunk: TextChunk) -> list[TextChunk]:
    """Cut a chunk of several records in two, and leave out a half that is blank."""
    pieces = chunk.pieces
    if len(pieces) == 1:
        (piece,) = pieces
        data, middle = piece.content, piece.count // 2
        assert isinstance(data, bytes)  # a pipe cannot be read again
        ends = chunk.parser.dialect.find_ends(data)
        offset, lines = int(ends.offsets[middle - 1]), piece.lines_before + int(ends.lines[middle - 1])
        pieces = [
            replace(piece, content=data[:offset], count=middle, is_last=False),
            replace(piece, content=data[offset:], count=piece.count - middle, lines_before=lines),
        ]
        pieces = [half for half in pieces if chunk.parser.content.search(half.load()[0])]
    halves = pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :]
    return [replace(chunk, pieces=half) for half in halves if half]
