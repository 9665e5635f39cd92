"""A mac's answers to a file of sequences, as Arrow tables."""

import os
from collections.abc import Callable, Generator, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from minicolumn.formats import Chunk, ReadOptions, Source, Want, answer_lines, open_all
from minicolumn.mac.files import CHUNK_SEQUENCES, SequenceFiles, is_spelled, located, parse_column
from minicolumn.mac.sequences import Given
from minicolumn.progress import Progress, Report

_CHUNK_BYTES = 2**22


def answer_file(
    files: SequenceFiles,
    path: str | os.PathLike[str],
    answer: Callable[[Given | None], pa.Table],
    read: ReadOptions | None,
    progress: Report | None,
) -> Generator[pa.Table, None, None]:
    """Yield a table for each chunk of a file, or of a folder's files. No sequence at all gives one empty table.

    `query` is a sequence's id, or else its number, which runs on from file to file.
    """
    options, done = read or ReadOptions(), 0

    def answer_chunk(source: Source, first: int, chunk: Chunk) -> Iterator[pa.Table]:
        items, ids = source.items or "", files.id_column(source)
        wants: dict[str, Want] = {name: "verbatim" for name in (items, ids) if name is not None}
        if len(table := chunk.read(wants, {}).table):
            with located(source.name, done - first):
                answers = answer(parse_column(table[items], is_spelled(source)))
            yield answers.add_column(0, "query", table[ids] if ids else [np.arange(done, done + len(table))])

    for source in open_all(path, lambda each: files.open(each, options, asking=True), options):
        files.id_column(source)  # which refuses an id that the source lacks
        first = done
        for chunk in source.chunks(CHUNK_SEQUENCES, most_bytes=_CHUNK_BYTES):
            for answers in answer_lines(chunk, partial(answer_chunk, source, first)):
                yield answers
                done += len(answers)
            if progress:
                progress(Progress(source.name, done, chunk.fraction))
    if not done:
        yield answer(None).add_column(0, "query", [np.arange(0)])
