"""The public class of a mac in a database."""

import os
from collections.abc import Callable, Generator, Iterator
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minicolumn.errors import InputError
from minicolumn.formats.writing import export_tables
from minicolumn.index.checked import Checked, findings
from minicolumn.index.handle import IndexHandle, describe
from minicolumn.ingest.commits import Ingested
from minicolumn.ingest.pipeline import Ingest, Paths
from minicolumn.mac.answers import answer_file
from minicolumn.mac.codes import CodeLists
from minicolumn.mac.edges import edge_array, edge_tables, projection_of
from minicolumn.mac.files import SequenceFiles
from minicolumn.mac.model import Model, weight_bytes
from minicolumn.mac.record import Columns, MacRecord
from minicolumn.mac.results import Completions, Familiarity
from minicolumn.mac.sequences import Frames, Given, from_rows, parse
from minicolumn.mac.sink import SequenceSink
from minicolumn.mac.stored import StoredModel, load
from minicolumn.progress import Report
from minicolumn.read_options import ReadOptions
from minicolumn.store import sources
from minicolumn.store.indexes import Json
from minicolumn.store.sizes import Sizes, stored_bytes

Path = str | os.PathLike[str]

_NOTHING = from_rows(np.empty((0, 0), np.int32), np.zeros(1, np.int64))


class Mac:
    """A sequence memory. A sequence is a list of tokens, or of frames; a frame lists its active inputs."""

    kind: Literal["mac"] = "mac"

    def __init__(self, handle: IndexHandle) -> None:
        self.name, self._handle, self._stored = handle.name, handle, StoredModel(handle)

    def __repr__(self) -> str:
        return repr(self._handle)

    def __len__(self) -> int:
        """Give the number of sequences learned."""
        return int(self._handle.record().summary["rows"])

    def __bool__(self) -> bool:
        return True

    def info(self) -> Json:
        """Give the index's name, kind, size and more."""
        return describe(self._handle.record())

    def sizes(self) -> Sizes:
        """Tell about how many bytes the index takes on disk, and in memory when all of it is loaded."""
        with self._handle.reading() as (connection, record):
            settings = MacRecord.of(record).settings
            return Sizes(stored_bytes(connection, record), weight_bytes(settings) if settings.wiring else 0)

    def require(
        self,
        *,
        modules: int | None = None,
        units: int | None = None,
        inputs: int | None = None,
        wiring: str | None = None,
        rule: str | None = None,
        seed: int | None = None,
    ) -> None:
        """Raise unless the mac has the given settings. They are fixed when it is created."""
        self._stored.record().settings.require(
            self.name, modules=modules, units=units, inputs=inputs, wiring=wiring, rule=rule, seed=seed
        )

    def learn(self, sequences: Any, *, overfill: bool = False) -> CodeLists:
        """Store all of the sequences or none, and give the winning units of each frame or token.

        Sequences that would take the mac past its capacity are refused, unless `overfill` is true.
        """
        if (given := parse(sequences)) is None:
            return CodeLists.of(_NOTHING)
        with self._stored.learning(overfill=overfill) as lesson:
            return lesson.learn(given)

    def ingest(
        self,
        paths: Paths,
        *,
        items: str | None = None,
        id: str | None = None,
        read: ReadOptions | None = None,
        append: bool = False,
        overfill: bool = False,
        progress: Report | None = None,
    ) -> list[Ingested]:
        """Learn the sequences of files and folders, committing as it goes. Running it again is always safe.

        In a table, `items` is the column of sequences, or of single events that `id` groups into sequences.
        It stops before the mac would pass its capacity, unless `overfill` is true.
        """
        sink = SequenceSink(self._handle, self._files(items, id), append, overfill)
        return Ingest(sink, read or ReadOptions(), append, progress=progress).run(paths)

    def replay(self, codes: Any, steps: int | None = None) -> list[list[list[int]]]:
        """Give the next `steps` codes after each code, empty once nothing fires; by default, up to the end."""
        codes = list(codes) if np.iterable(codes) else [codes]
        if not codes:
            return []
        if not isinstance(given := parse([codes]), Frames):
            raise InputError("Give a list of codes, each a list of unit numbers as `learn` returns them.")
        model = self._stored.committed(given)
        prompts = given.checked(model.settings.total, "Give codes as `learn` returns them.", "unit")
        replayed = CodeLists.of(model.replay(prompts, model.steps(steps)))
        return [after + [[] for _ in range((steps or 0) - len(after))] for after in replayed]

    def recall(self, prompts: Any, steps: int | None = None) -> Completions:
        """Give the frames or tokens after each prompt: up to the end, or at most `steps`.

        Each prompt gets a list that also has `ended` and the prompt's `familiarity`. It is empty, and has
        not ended, where the prompt calls up nothing.
        """
        given = parse(prompts)
        return _recall(self._stored.committed(given), given, steps)

    def score(self, sequences: Any) -> Familiarity:
        """Rate how familiar each sequence and each of its frames or tokens is, from 0 to 1."""
        given = parse(sequences)
        return _score(self._stored.committed(given), given)

    def recall_batches(
        self,
        path: Path,
        steps: int | None = None,
        *,
        items: str | None = None,
        id: str | None = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
    ) -> Generator[pa.Table, None, None]:
        """Do `recall` for a file or folder of any size, and yield Arrow tables. It is read as `ingest` reads."""

        def answer(model: Model, given: Given | None) -> pa.Table:
            return _recall(model, given, steps).to_arrow().drop_columns("query")

        return answer_file(self._files(items, id), path, self._answering(path, answer), read, progress)

    def score_batches(
        self,
        path: Path,
        *,
        items: str | None = None,
        id: str | None = None,
        read: ReadOptions | None = None,
        progress: Report | None = None,
    ) -> Generator[pa.Table, None, None]:
        """Do `score` for a file or folder of any size, and yield Arrow tables. It is read as `ingest` reads."""

        def answer(model: Model, given: Given | None) -> pa.Table:
            return _score(model, given).to_arrow().drop_columns("query")

        return answer_file(self._files(items, id), path, self._answering(path, answer), read, progress)

    def edges(self, projection: str = "horizontal") -> NDArray[np.int32]:
        """Give the weights that are set, as (source, target) rows: from units, or with "input" from inputs."""
        return edge_array(projection_of(self._stored.committed(), projection))

    def export(self, path: Path, *, file_format: str | None = None, progress: Report | None = None) -> int:
        """Write the edges as Parquet, CSV or JSON Lines, and give their number.

        Full wiring adds the column `projection`, which says whether a source is a unit or an input.
        """
        tables = edge_tables(self._stored.committed(), progress)
        return export_tables(tables, path, file_format, self._handle.protected())

    def compact(self, progress: Report | None = None) -> None:
        """Give free space back to the disk."""
        self._handle.store.vacuum()

    def check(self, *, repair: bool = False, progress: Report | None = None) -> Checked:
        """Verify every stored row. Weights are all that a mac keeps, so `repair` has nothing to rebuild from."""

        def problems() -> Iterator[str]:
            with self._handle.reading() as (connection, record):
                load(connection, record, self._stored.budget)
                sources.every(connection, record.id)
            yield from ()

        return Checked(findings(problems))

    def _files(self, items: str | None, id: str | None) -> SequenceFiles:
        return SequenceFiles(self._stored, Columns(items, id))

    def _answering(
        self, path: Path, answer: Callable[[Model, Given | None], pa.Table]
    ) -> Callable[[Given | None], pa.Table]:
        """Answer all chunks of a file from one committed state, and standard input from the latest."""
        model: Model | None = None

        def answer_chunk(given: Given | None) -> pa.Table:
            nonlocal model
            if model is None or path == "-":
                model = self._stored.committed(given)
            return answer(model, given)

        return answer_chunk


def _recall(model: Model, given: Given | None, steps: int | None) -> Completions:
    token_type = pa.int64() if model.vocabulary.are_integers else pa.string()
    recalled = [] if given is None else model.recall(given, model.steps(steps))
    return Completions(recalled, pa.list_(pa.int32()) if model.settings.inputs else token_type)


def _score(model: Model, given: Given | None) -> Familiarity:
    if given is None:
        return Familiarity(np.empty(0), _NOTHING.starts, CodeLists.of(_NOTHING))
    return model.score(given)
