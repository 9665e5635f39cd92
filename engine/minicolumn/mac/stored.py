"""A model to and from its rows in the database."""

import json
from array import array
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pyroaring import BitMap

from minicolumn.errors import ArgumentError, DamageError
from minicolumn.mac.context import Context
from minicolumn.mac.full import Full
from minicolumn.mac.kernels.weights import Words, listed
from minicolumn.mac.model import Model
from minicolumn.mac.paired import Paired
from minicolumn.mac.sequences import Vocabulary, split
from minicolumn.mac.settings import Settings
from minicolumn.ragged import starts_of
from minicolumn.store import edges, indexes
from minicolumn.store.edges import EdgeRow
from minicolumn.store.indexes import IndexRecord

PROJECTIONS = ("horizontal", "input")
_VOCABULARY = "tokens"
_ROARING_HEADER = 16
_BLOCK_ROWS = 256


def new_model(settings: Settings) -> Model:
    wirings: dict[str, type[Model]] = {"paired": Paired, "full": Full, "context": Context}
    return wirings[settings.wiring](settings)


def projection_rows(model: Model, projection: str) -> slice:
    if projection not in PROJECTIONS:
        raise ArgumentError(f"projection must be {' or '.join(map(repr, PROJECTIONS))}, not {projection!r}.")
    total = model.settings.total
    return slice(0, total) if projection == PROJECTIONS[0] else slice(total, len(model.net.weights))


def edge_blocks(weights: Words) -> Iterator[NDArray[np.int32]]:
    """(source, target) rows in rising order, a few sources at a time."""
    for first in range(0, len(weights), _BLOCK_ROWS):
        block = weights[first : first + _BLOCK_ROWS]
        sources = np.arange(first, first + len(block), dtype=np.int32)
        yield np.column_stack(
            [sources.repeat(np.bitwise_count(block).sum(axis=1, dtype=np.intp)), listed(block)]
        )


def _encoded(weights: Words, sources: NDArray[np.intp], units: int) -> list[EdgeRow]:
    """Each source's targets in the shorter form. Roaring takes two bytes a target, so it suits sparse rows."""
    width = -(-units // 8)
    counts = np.bitwise_count(weights[sources]).sum(axis=1, dtype=np.int64)
    sparse = _ROARING_HEADER + 2 * counts < width
    targets = array("I", listed(weights[sources[sparse]]).tobytes())
    plain = weights.view(np.uint8)[:, :width]
    return [
        *(
            EdgeRow(source, "roaring", BitMap(own, optimize=False).serialize())
            for source, own in zip(
                sources[sparse].tolist(), split(targets, starts_of(counts[sparse])), strict=True
            )
        ),
        *(EdgeRow(source, "bits", plain[source].tobytes()) for source in sources[~sparse].tolist()),
    ]


def _decode(rows: list[EdgeRow], weights: Words) -> None:
    plain = weights.view(np.uint8)
    if dense := [row for row in rows if row.encoding == "bits"]:
        bits = np.frombuffer(b"".join(row.targets for row in dense), np.uint8).reshape(len(dense), -1)
        plain[[row.source for row in dense], : bits.shape[1]] = bits
    if sparse := [row for row in rows if row.encoding != "bits"]:
        lists = [BitMap.deserialize(row.targets).to_array() for row in sparse]
        targets = np.frombuffer(b"".join(lists), np.uint32)
        starts = np.array([row.source for row in sparse]) * plain.shape[1]
        places = starts.repeat([len(own) for own in lists]) + (targets >> 3)
        # The bits are distinct, so adding them sets them; NumPy's add.at is its fast one.
        np.add.at(plain.reshape(-1), places, (1 << (targets & 7)).astype(np.uint8))


def describe(settings: Settings) -> dict[str, Any]:
    """The settings that `info` shows."""
    return {name: value or None for name, value in asdict(settings).items() if name != "seed"}


def load(connection: sa.Connection, record: IndexRecord) -> Model | None:
    """The stored model, verified. None until the wiring is settled."""
    settings = Settings(**record.settings["mac"])
    if not settings.wiring:
        return None
    model = new_model(settings)
    if "counts" not in record.settings:
        return model
    for projection in PROJECTIONS:
        _decode(
            edges.read(connection, record.id, projection),
            model.net.weights[projection_rows(model, projection)],
        )
    model.vocabulary = Vocabulary(json.loads(indexes.read_part(connection, record.id, _VOCABULARY) or "[]"))
    model.restore(record.settings["counts"])
    # Checksums cannot show that a whole row is gone.
    for name, count in _sizes(model).items():
        if count != record.summary[name]:
            raise DamageError(
                f"the mac's record counts {record.summary[name]} {name}, and its rows hold {count}"
            )
    return model


def save(connection: sa.Connection, record: IndexRecord, model: Model, before: Model | None) -> None:
    """Write the rows that differ from those of `before`, and put the rest into the record."""
    weights = model.net.weights
    changed = (weights != (before.net.weights if before else 0)).any(axis=1)
    for projection in PROJECTIONS:
        rows = projection_rows(model, projection)
        encoded = _encoded(weights[rows], np.flatnonzero(changed[rows]), model.settings.total)
        edges.write(connection, record.id, projection, encoded)
    tokens = model.vocabulary.tokens
    if len(tokens) != record.summary.get("tokens", 0):
        indexes.write_part(connection, record.id, _VOCABULARY, json.dumps(tokens).encode())
    record.settings |= {"mac": asdict(model.settings), "counts": model.counts()}
    record.summary |= describe(model.settings) | _sizes(model) | model.summary()


def _sizes(model: Model) -> dict[str, int]:
    return {"edges": int(np.bitwise_count(model.net.weights).sum()), "tokens": len(model.vocabulary.tokens)}
