"""A mac in a database."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from minicolumn.errors import ArgumentError, InputError, SourceChangedError
from minicolumn.formats.writing import export_tables
from minicolumn.index.checking import Checked, findings
from minicolumn.index.handle import IndexHandle, describe
from minicolumn.ingest.pipeline import Ingest, Ingested, Paths
from minicolumn.mac import files, stored
from minicolumn.mac.kernels.weights import Sequences
from minicolumn.mac.model import Familiarity, Model, Recalled
from minicolumn.mac.sequences import Frames, Given, Tokens, from_rows, nested, parse
from minicolumn.mac.settings import MOST_STEPS, Settings
from minicolumn.progress import Progress, Report
from minicolumn.read_options import ReadOptions
from minicolumn.store import sources
from minicolumn.store.indexes import IndexRecord

Path = str | os.PathLike[str]


@dataclass
class Lesson:
    """A write transaction, and the model that it will commit."""

    connection: sa.Connection
    record: IndexRecord
    model: Model | None

    def learn(self, given: Given) -> Sequences:
        before = self.model
        if before is None and isinstance(given, Frames) and (np.diff(given.frames) == 1).all():
            raise InputError(
                "Each of these frames has one input, and paired wiring cannot hold such sequences. "
                "Give them as tokens: [3, 9] in place of [[3], [9]]."
            )
        self.model = before.fork() if before else _blank_model(self.record, given)
        codes = self.model.learn(given)
        stored.save(self.connection, self.record, self.model, before)
        return codes


def _blank_model(record: IndexRecord, given: Given | None) -> Model:
    return stored.new_model(Settings(**record.settings["mac"]).settled(tokens=isinstance(given, Tokens)))


class Mac:
    """A sequence memory. A sequence is a list of tokens, or of frames; a frame lists its active inputs."""

    kind = "mac"
    _loaded: tuple[int, Model | None] = (-1, None)  # with the stamp of the commit that it is from

    def __init__(self, handle: IndexHandle) -> None:
        self.name, self._handle, self._store = handle.name, handle, handle.store

    def __repr__(self) -> str:
        return repr(self._handle)

    def info(self) -> dict[str, Any]:
        """Give the index's name, kind, size and more."""
        return describe(self._handle.record())

    def compact(self, progress: Report | None = None) -> None:
        """Give free space back to the disk."""
        self._store.vacuum()

    def __len__(self) -> int:
        """The number of sequences learned."""
        return int(self._handle.record().summary["rows"])

    def require(self, **settings: Any) -> None:
        """Raise unless the mac has these settings. They are fixed when it is created."""
        own = self._handle.record().settings["mac"]
        for name, value in settings.items():
            if value is not None and own.get(name) != value:
                raise ArgumentError(
                    f"The mac {self.name!r} was created with {name} {own.get(name) or 'left to the default'}, not "
                    f"{value}. Leave the setting out, or name a new mac with --index."
                )

    def learn(self, sequences: Any) -> list[list[list[int]]]:
        """Store sequences, all or none. Gives, per sequence and frame, the winning units."""
        if (given := parse(sequences)) is None:
            return []
        with self._learning() as lesson:
            codes = lesson.learn(given)
        return nested(codes)

    def ingest(
        self,
        paths: Paths,
        *,
        items: str | None = None,
        id: str | None = None,
        read: ReadOptions | None = None,
        append: bool = False,
        progress: Report | None = None,
    ) -> list[Ingested]:
        """Learn the sequences of files and folders, committing as it goes. Running it again is always safe.

        In a table, `items` is the column of sequences, or of single events that `id` groups into sequences.
        """
        learner = files.SequenceLearner(self, files.Columns(items, id), append)
        ingest = Ingest(learner, read or ReadOptions(), append, progress=progress)
        try:
            return ingest.run(paths)
        except SourceChangedError as error:
            raise SourceChangedError(
                f"{str(error).rpartition(' Use --append')[0]} A mac cannot forget: use --append to learn the "
                "file beside its old sequences, or drop the mac and learn again."
            ) from None

    def replay(self, codes: Any, steps: int | None = None) -> list[list[list[int]]]:
        """For each code, the next `steps` codes, empty once nothing fires. Without `steps`, up to the end."""
        codes = list(codes) if np.iterable(codes) else [codes]
        if not codes:
            return []
        if not isinstance(given := parse([codes]), Frames):
            raise InputError("Give a list of codes, each a list of unit numbers as `learn` returns them.")
        model = self._model(given)
        prompts = given.checked(model.settings.total, "Give codes as `learn` returns them.", "unit")
        replayed = nested(model.replay(prompts, _steps(model, steps)))
        return [after + [[] for _ in range((steps or 0) - len(after))] for after in replayed]

    def recall(self, prompts: Any, steps: int | None = None) -> list[Recalled]:
        """For each prompt, the frames or tokens after it: up to the end, or at most `steps`.

        Each result is a list that also has `ended` and the prompt's `familiarity`. It is empty, and has
        not ended, where the prompt calls up nothing.
        """
        return self._recall(parse(prompts), steps)

    def score(self, sequences: Any) -> Familiarity:
        """How familiar each sequence and each of its frames is, from 0 to 1."""
        return self._score(parse(sequences))

    def recall_batches(self, path: Path, steps: int | None = None, **reading: Any) -> Iterator[Any]:
        """`recall` for a file of any size, as Arrow tables. It takes `ingest`'s items, id, read and progress."""

        def answer(given: Given | None) -> dict[str, Any]:
            results, model = self._recall(given, steps), self._model(given)
            return files.recalled_columns(results, None if model.settings.inputs else model.vocabulary.tokens)

        return files.answers(self, path, answer, **reading)

    def score_batches(self, path: Path, **reading: Any) -> Iterator[Any]:
        """`score` for a file of any size, likewise."""
        return files.answers(self, path, lambda given: files.scored_columns(self._score(given)), **reading)

    def edges(self, projection: str = "horizontal") -> NDArray[np.int32]:
        """The weights that are set, as (source, target) rows: from units, or with "input" from inputs."""
        model = self._model(None)
        blocks = stored.edge_blocks(model.net.weights[stored.projection_rows(model, projection)])
        return np.concatenate([np.empty((0, 2), np.int32), *blocks])

    def export(self, path: Path, *, file_format: str | None = None, progress: Report | None = None) -> int:
        """Write the edges as Parquet, CSV or JSON Lines, and give their number.

        Full wiring adds the column `projection`, which says whether a source is a unit or an input.
        """
        model = self._model(None)

        def tables() -> Iterator[Any]:
            done, total = 0, max(self.info()["edges"], 1)
            for projection in stored.PROJECTIONS:
                for pairs in stored.edge_blocks(model.net.weights[stored.projection_rows(model, projection)]):
                    yield files.edge_table(projection if model.settings.wiring == "full" else None, pairs)
                    done += len(pairs)
                    if progress:
                        progress(Progress("export", done, min(done / total, 1)))

        return export_tables(tables(), path, file_format, self._store.backend.address)

    def check(self, *, repair: bool = False, progress: Report | None = None) -> Checked:
        """Verify every stored row. Weights are all that a mac keeps, so `repair` has nothing to rebuild from."""

        def problems() -> Iterator[str]:
            with self._handle.reading() as (connection, record):
                stored.load(connection, record)
                sources.every(connection, record.id)
            yield from ()

        return Checked(findings(problems))

    def _recall(self, given: Given | None, steps: int | None) -> list[Recalled]:
        model = self._model(given)
        return [] if given is None else model.recall(given, _steps(model, steps))

    def _score(self, given: Given | None) -> Familiarity:
        if given is None:
            return Familiarity(np.empty(0), from_rows(np.empty((0, 0), np.int32), np.zeros(1, np.int64)))
        return self._model(given).score(given)

    @classmethod
    def _blank_record(cls, name: str, asked: dict[str, Any]) -> IndexRecord:
        settings = Settings.asked(**asked)
        record = IndexRecord(0, name, cls.kind, 0, {"rows": 0, "segments": 0}, {"mac": asdict(settings)})
        empty = {"edges": 0, "tokens": 0, "saturation": 0.0, "room": None, "nearly_full": False}
        record.summary |= stored.describe(settings) | empty
        return record

    def _model(self, given: Given | None) -> Model:
        """The model as last committed, by whichever process. A mac with no wiring yet gives one that fits."""
        stamp, model = self._loaded
        if model and stamp == self._store.stamp(self.name):
            return model
        with self._handle.reading() as (connection, record):
            return self._current(connection, record) or _blank_model(record, given)

    def _current(self, connection: sa.Connection, record: IndexRecord) -> Model | None:
        stamp, model = self._loaded
        if stamp != record.stamp:
            model = stored.load(connection, record)
            self._loaded = record.stamp, model
        return model

    @contextmanager
    def _learning(self) -> Iterator[Lesson]:
        with self._handle.writing() as (connection, record):
            lesson = Lesson(connection, record, self._current(connection, record))
            yield lesson
        self._loaded = record.stamp, lesson.model


def _steps(model: Model, steps: int | None) -> int:
    """By default, enough for any stored sequence: an overfull mac may never come to an end."""
    if steps is None:
        return model.longest
    if not isinstance(steps, Integral) or not 0 <= steps <= MOST_STEPS:
        raise ArgumentError(f"steps must be a whole number from 0 to {MOST_STEPS:,}, not {steps!r}.")
    return int(steps)
