"""Telling the user when a query has text that no stored row has, since such a cell can match nothing."""

import inspect
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.errors import UnknownTextWarning
from minicolumn.index import cells
from minicolumn.index.reader import Reader
from minicolumn.index.schema import listed
from minicolumn.passwords import hide_passwords
from minicolumn.tasks.asking.plain_rows import Row

_FEW_TEXTS = 4096  # of a segment, which are then all remembered
_MOST_KNOWN = 2**16
_MOST_SEARCHES = 100  # that end in a warning. By then, new text is plainly what this column is like.
_MOST_SHOWN, _LONGEST = 3, 60


@dataclass
class _Feature:
    """What is known of one text feature, for as long as nothing is committed."""

    name: str
    place: int
    known: set[str | None] = field(default_factory=lambda: {None})
    warnings: dict[frozenset[str], str] = field(default_factory=dict)  # by the texts that were in doubt


class StoredTexts:
    """Checks the queries of one call, and warns at most once of each feature."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._features = list(reader.memo("stored texts", lambda: _text_features(reader)))

    def check_rows(self, rows: Sequence[Row]) -> None:
        for feature in tuple(self._features):
            self._check(feature, {row[feature.place] for row in rows})

    def check_table(self, table: pa.Table) -> None:
        for feature in tuple(self._features):
            self._check(feature, set(cells.to_codes(table[feature.name])[1].to_pylist()))

    def _check(self, feature: _Feature, texts: set[str]) -> None:
        if texts <= feature.known or len(feature.warnings) >= _MOST_SEARCHES:
            return
        doubted = frozenset(texts - feature.known)
        message = feature.warnings.get(doubted)
        if message is None and (absent := self._absent(feature, doubted)):
            message = self._message(feature.name, absent)
            feature.warnings[doubted if len(doubted) <= _MOST_SHOWN else frozenset([message])] = message
        if message:
            self._features.remove(feature)
            warnings.warn(message, UnknownTextWarning, stacklevel=_users_level())

    def _absent(self, feature: _Feature, texts: Collection[str]) -> list[str]:
        """Look through the segments until all of the texts are found, and give those that never are."""
        absent, number = pa.array(texts, cells.TEXT), self._reader.codec.numbers[feature.name]
        hashes = cells.to_numbers(absent)
        for place, segment in enumerate(self._reader.segments):
            low, high = (-np.inf, np.inf) if segment.meta.box is None else segment.meta.box[:, number]
            if not ((low <= hashes) & (hashes <= high)).any():
                continue
            stored = self._stored(place, feature.name)
            if len(stored) > _FEW_TEXTS:
                stored = stored.filter(pc.is_in(stored, absent))
            if len(feature.known) < _MOST_KNOWN:
                feature.known.update(stored.to_pylist())
            is_left = ~np.asarray(pc.is_in(absent, stored))
            absent, hashes = absent.filter(is_left), hashes[is_left]
        return sorted(absent.to_pylist())

    def _message(self, name: str, absent: list[str]) -> str:
        folded = pc.utf8_lower(pa.array(absent, cells.TEXT))
        twins: dict[str, str] = {}
        for place in range(len(self._reader.segments)):
            stored = self._stored(place, name)
            places = pc.index_in(folded, pc.utf8_lower(stored))
            pairs = zip(absent, stored.take(places).to_pylist(), strict=True) if places.drop_null() else ()
            twins |= {text: twin for text, twin in pairs if twin is not None}
            if len(twins) >= min(len(absent), _MOST_SHOWN):
                break
        shown = list(dict.fromkeys([*twins, *absent]))
        shown[:_MOST_SHOWN] = map(_shortened, shown[:_MOST_SHOWN])
        message = (
            f"No stored row has {listed(shown, _MOST_SHOWN)} in the column {name!r}, so that matches nothing."
        )
        if twins:
            stored_as = listed(map(_shortened, list(twins.values())[:_MOST_SHOWN]))
            return f"{message} Letter case counts, and the index has {stored_as}."
        return message

    def _stored(self, place: int, name: str) -> pa.Array:
        """Give the distinct texts that the live rows of one segment have in a column."""
        reader, segment = self._reader, self._reader.segments[place]
        return reader.loader.cached(
            segment,
            ("distinct", name, segment.live_digest),
            lambda: cells.to_codes(reader.take(reader.places(place), [name])[0])[1],
        )


def _shortened(text: str) -> str:
    return hide_passwords(text)[:_LONGEST]


def _text_features(reader: Reader) -> list[_Feature]:
    """The elements of sets are left out, since a set with a new token is nothing unusual."""
    schema = reader.schema
    features = schema.features if reader.snapshot.record.kind == "vectors" and reader.row_count else ()
    return [_Feature(name, place) for place, name in enumerate(features) if schema.kinds.get(name) == "text"]


def _users_level() -> int:
    """Give the `stacklevel` of the nearest caller outside this package."""
    frame, level = inspect.currentframe(), 0
    while frame is not None and frame.f_globals.get("__name__", "").startswith("minicolumn."):
        frame, level = frame.f_back, level + 1
    return level
