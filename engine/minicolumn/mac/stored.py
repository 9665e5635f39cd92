"""A mac's model in the database: reading the committed one, and changing it in a transaction."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from minicolumn.errors import DamageError, InputError
from minicolumn.index.handle import IndexHandle
from minicolumn.mac.context import Context
from minicolumn.mac.edges import PROJECTIONS, decode, encode, projection_of
from minicolumn.mac.full import Full
from minicolumn.mac.kernels.weights import Sequences
from minicolumn.mac.model import Model
from minicolumn.mac.paired import Paired
from minicolumn.mac.record import MacRecord
from minicolumn.mac.sequences import Frames, Given, Tokens, Vocabulary
from minicolumn.mac.settings import Settings
from minicolumn.store import edges, indexes
from minicolumn.store.indexes import IndexRecord

_WIRINGS: dict[str, type[Model]] = {"paired": Paired, "full": Full, "context": Context}
_VOCABULARY = "tokens"


class Lesson:
    """One write transaction. It learns on one copy of the committed model, which is saved at its end."""

    def __init__(
        self, connection: sa.Connection, record: IndexRecord, committed: Model | None, overfill: bool
    ) -> None:
        self.connection, self.record, self._overfill = connection, record, overfill
        self.mac = MacRecord.of(record)
        self.model = self._committed = committed

    @property
    def count(self) -> int:
        """The number of sequences that the mac holds, with those of this transaction."""
        return self.model.count if self.model else 0

    def learn(self, given: Given) -> Sequences:
        if self.model is None:
            if isinstance(given, Frames) and (np.diff(given.frames) == 1).all():
                raise InputError(
                    "Each of these frames has one input, and paired wiring cannot hold such sequences. "
                    "Give them as tokens: [3, 9] in place of [[3], [9]]."
                )
            self.model = _blank_model(self.mac.settings, given)
        elif self.model is self._committed:
            self.model = self.model.fork()
        return self.model.learn(given)

    def save(self) -> None:
        """Write the rows that differ from the committed ones, and put the rest into the record."""
        model, before = self.model, self._committed
        if model is not None and model is not before:
            for projection in PROJECTIONS:
                weights = projection_of(model, projection)
                changed = (weights != (projection_of(before, projection) if before else 0)).any(axis=1)
                rows = encode(weights, np.flatnonzero(changed), model.settings.total)
                edges.write(self.connection, self.record.id, projection, rows)
            tokens = model.vocabulary.tokens
            if len(tokens) != self.record.summary["tokens"]:
                indexes.write_part(self.connection, self.record.id, _VOCABULARY, json.dumps(tokens).encode())
            self.mac = replace(self.mac, settings=model.settings, tally=model.tally())
            self.record.summary |= _sizes(model) | model.summary()
        self.mac.put_into(self.record)


class StoredModel:
    """Leads to the model of one mac, and keeps it in memory until somebody commits another."""

    def __init__(self, handle: IndexHandle) -> None:
        self._handle = handle
        self._loaded: tuple[int, Model | None] = (-1, None)  # with the stamp of its commit

    def record(self) -> MacRecord:
        return MacRecord.of(self._handle.record())

    def committed(self, given: Given | None = None) -> Model:
        """Give the model as any process last committed it. A mac with no wiring yet gives one that fits."""
        stamp, model = self._loaded
        if model and stamp == self._handle.stamp():
            return model
        with self._handle.reading() as (connection, record):
            return self._model_of(connection, record) or _blank_model(MacRecord.of(record).settings, given)

    @contextmanager
    def learning(self, *, overfill: bool) -> Iterator[Lesson]:
        with self._handle.writing() as (connection, record):
            lesson = Lesson(connection, record, self._model_of(connection, record), overfill)
            yield lesson
            lesson.save()
        self._loaded = record.stamp, lesson.model

    def _model_of(self, connection: sa.Connection, record: IndexRecord) -> Model | None:
        stamp, model = self._loaded
        if stamp != record.stamp:
            model = load(connection, record)
            self._loaded = record.stamp, model
        return model


def load(connection: sa.Connection, record: IndexRecord) -> Model | None:
    """Read and verify the stored model. There is none until the wiring is settled."""
    mac = MacRecord.of(record)
    if not mac.settings.wiring:
        return None
    model = _WIRINGS[mac.settings.wiring](mac.settings)
    if mac.tally is None:
        return model
    for projection in PROJECTIONS:
        decode(edges.read(connection, record.id, projection), projection_of(model, projection))
    model.vocabulary = Vocabulary(json.loads(indexes.read_part(connection, record.id, _VOCABULARY) or "[]"))
    model.restore(mac.tally)
    # Checksums cannot show that a whole row is gone.
    for name, count in _sizes(model).items():
        if count != record.summary[name]:
            raise DamageError(
                f"the mac's record counts {record.summary[name]} {name}, and its rows hold {count}"
            )
    return model


def _blank_model(asked: Settings, given: Given | None) -> Model:
    settings = asked.settled(tokens=isinstance(given, Tokens))
    return _WIRINGS[settings.wiring](settings)


def _sizes(model: Model) -> dict[str, int]:
    return {"edges": model.edge_count(), "tokens": len(model.vocabulary.tokens)}
