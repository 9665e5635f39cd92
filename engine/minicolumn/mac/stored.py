"""A mac's model in the database: reading the committed one, and changing it in a transaction."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from minicolumn.errors import DamageError, InputError, LimitError, Option
from minicolumn.index.handle import IndexHandle
from minicolumn.mac.capacity import Witness, refusal
from minicolumn.mac.codes import CodeLists
from minicolumn.mac.context import Context
from minicolumn.mac.edges import PROJECTIONS, decode, encode, projection_of
from minicolumn.mac.full import Full
from minicolumn.mac.model import Model, row_blocks, weight_bytes
from minicolumn.mac.paired import Paired
from minicolumn.mac.record import MacRecord
from minicolumn.mac.sequences import Frames, Given, Tokens
from minicolumn.mac.settings import Settings
from minicolumn.mac.vocabulary import Vocabulary
from minicolumn.store import edges, indexes
from minicolumn.store.indexes import IndexRecord

_WIRINGS: dict[str, type[Model]] = {"paired": Paired, "full": Full, "context": Context}
_WITNESSES = "witnesses"
_FREE_BYTES = 2**27  # weights of this size count as part of the program, whatever the budget


class Lesson:
    """One write transaction. It learns on one copy of the committed model, which is saved at its end."""

    def __init__(
        self,
        connection: sa.Connection,
        record: IndexRecord,
        committed: Model | None,
        overfill: bool,
        budget: int,
    ) -> None:
        self.connection, self.record, self._overfill, self._budget = connection, record, overfill, budget
        self.mac = MacRecord.of(record)
        self.model = self._committed = committed

    @property
    def count(self) -> int:
        """The number of sequences that the mac holds, with those of this transaction."""
        return self.model.count if self.model else 0

    def learn(self, given: Given) -> CodeLists:
        """Learn some sequences, and give their codes. The first ones settle a new mac's wiring."""
        if self.model is None:
            if isinstance(given, Frames) and (np.diff(given.frames) == 1).all():
                raise InputError(
                    "Each of these frames has one input, and paired wiring cannot hold such sequences. "
                    "Give them as tokens: [3, 9] in place of [[3], [9]]."
                )
            settings = _settled(self.mac.settings, given)
            _require_memory(settings, self._budget, learning=True)  # the next lesson would fail otherwise
            self.model = _blank_model(settings, self._budget)
        elif self.model is self._committed:
            _require_memory(self.model.settings, self._budget, learning=True)
            self.model = self.model.fork()
        model = self.model
        return model.learn(
            given, None if self._overfill else lambda done: self._refuse_past(model, model.load(), done)
        )

    def _refuse_past(self, model: Model, load: float, share_done: float = 1.0) -> None:
        """Raise if the load is past the capacity. The transaction then rolls back, and the copy is dropped."""
        if load > 1 and not self._overfill:
            held = self._committed.count if self._committed else 0
            raise refusal(
                self.record.name, held, model.settings, load / share_done, min(model.frame_sizes, default=0)
            )

    def save(self) -> None:
        """Write what differs from the committed model, and put the rest into the record."""
        model, before = self.model, self._committed
        if model is not None and model is not before:
            load = model.load()
            self._refuse_past(model, load)
            for projection in PROJECTIONS:
                self._save_edges(projection, model, before)
            if len(model.vocabulary.tokens) != self.record.summary["tokens"]:
                model.vocabulary.save(self.connection, self.record.id)
            if model.witnesses != (before.witnesses if before else []):
                indexes.write_part(
                    self.connection, self.record.id, _WITNESSES, json.dumps(model.witnesses).encode()
                )
            self.mac = replace(self.mac, settings=model.settings, tally=model.tally())
            self.record.summary |= model.summary(load)
        self.mac.put_into(self.record)

    def _save_edges(self, projection: str, model: Model, before: Model | None) -> None:
        weights = projection_of(model, projection)
        differs = np.zeros(len(weights), np.bool_)
        for block in row_blocks(weights):
            old = projection_of(before, projection)[block] if before else 0
            differs[block] = (weights[block] != old).any(axis=1)
        changed = np.flatnonzero(differs)
        for block in row_blocks(changed):
            rows = encode(weights, changed[block], model.settings.total)
            edges.write(self.connection, self.record.id, projection, rows)


class StoredModel:
    """Leads to the model of one mac, and keeps it in memory until somebody commits another."""

    def __init__(self, handle: IndexHandle) -> None:
        self._handle, self.budget = handle, handle.resources.cache.budget
        self._loaded: tuple[int, Model | None] = (-1, None)  # with the stamp of its commit
        self._recorded: tuple[int, MacRecord | None] = (-1, None)

    def record(self) -> MacRecord:
        """Give the committed record. An ingest asks several times for each file."""
        stamp, mac = self._recorded
        if mac is None or stamp != self._handle.stamp():
            record = self._handle.record()
            mac = MacRecord.of(record)
            self._recorded = record.stamp, mac
        return mac

    def committed(self, given: Given | None = None) -> Model:
        """Give the model as any process last committed it. A mac with no wiring yet gives one that fits."""
        stamp, model = self._loaded
        if model and stamp == self._handle.stamp():
            return model
        with self._handle.reading() as (connection, record):
            model = self._model_of(connection, record)
        return model or _blank_model(_settled(MacRecord.of(record).settings, given), self.budget)

    @contextmanager
    def learning(self, *, overfill: bool) -> Iterator[Lesson]:
        """Open a write transaction, which saves what its lesson has learned."""
        with self._handle.writing() as (connection, record):
            lesson = Lesson(connection, record, self._model_of(connection, record), overfill, self.budget)
            yield lesson
            lesson.save()
        self._loaded = record.stamp, lesson.model

    def _model_of(self, connection: sa.Connection, record: IndexRecord) -> Model | None:
        stamp, model = self._loaded
        if stamp != record.stamp:
            model = load(connection, record, self.budget)
            self._loaded = record.stamp, model
        return model


def load(connection: sa.Connection, record: IndexRecord, budget: int) -> Model | None:
    """Read and verify the stored model. There is none until the wiring is settled."""
    mac = MacRecord.of(record)
    if not mac.settings.wiring:
        return None
    model = _blank_model(mac.settings, budget)
    if mac.tally is None:
        return model
    for projection in PROJECTIONS:
        weights = projection_of(model, projection)
        for block in row_blocks(weights):
            # The last block takes any rows past the end too, so that their checksums are verified.
            sources = block if block.stop < len(weights) else slice(block.start, None)
            decode(edges.read(connection, record.id, projection, sources), weights)
    model.vocabulary = Vocabulary.load(connection, record.id)
    model.witnesses = [
        Witness(*each) for each in json.loads(indexes.read_part(connection, record.id, _WITNESSES) or "[]")
    ]
    model.restore(mac.tally)
    # Checksums cannot show that a whole row is gone.
    for name, count in model.sizes().items():
        if count != record.summary[name]:
            raise DamageError(
                f"the mac's record counts {record.summary[name]} {name}, and its rows hold {count}"
            )
    return model


def _settled(asked: Settings, given: Given | None) -> Settings:
    return asked.settled(tokens=isinstance(given, Tokens))


def _blank_model(settings: Settings, budget: int) -> Model:
    _require_memory(settings, budget, learning=False)
    return _WIRINGS[settings.wiring](settings)


def _require_memory(settings: Settings, budget: int, *, learning: bool) -> None:
    """Raise if the weights do not fit the budget. Any step may read any of them, so none can stay on disk."""
    needed = weight_bytes(settings) * (1 + learning)
    if needed > max(budget, _FREE_BYTES):
        megabytes = -(-needed // 10**6)
        raise LimitError(
            f"This mac needs {megabytes:,} MB of memory to {'learn' if learning else 'answer'}, and the budget is "
            f"{budget // 10**6:,} MB. Open the database with ",
            Option("memory", f"{megabytes}MB"),
            ".",
        )
