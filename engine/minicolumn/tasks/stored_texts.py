"""Telling the user when a query has text that no stored row has, since such a cell can match nothing."""

import inspect
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from minicolumn.errors import UnknownTextWarning
from minicolumn.index import cells
from minicolumn.index.reader import Reader
from minicolumn.index.schema import listed
from minicolumn.passwords import hide_passwords
from minicolumn.tasks.plain_rows import Row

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
        absent = set(texts)
        for stored in self._stored(feature.name):
            if len(stored) > _FEW_TEXTS:
                stored = stored.filter(pc.is_in(stored, pa.array(absent, cells.TEXT)))
            absent.difference_update(found := stored.to_pylist())
            if len(feature.known) < _MOST_KNOWN:
                feature.known.update(found)
            if not absent:
                break
        return sorted(absent)

    def _message(self, name: str, absent: list[str]) -> str:
        folded = pc.utf8_lower(pa.array(absent, cells.TEXT))
        twins: dict[str, str] = {}
        for stored in self._stored(name):
            places = pc.index_in(folded, pc.utf8_lower(stored))
            pairs = zip(absent, stored.take(places).to_pylist(), strict=True) if places.drop_null() else ()
            twins |= {text: twin for text, twin in pairs if twin is not None}
        shown = [hide_passwords(text)[:_LONGEST] for text in dict.fromkeys([*twins, *absent])]
        message = (
            f"No stored row has {listed(shown, _MOST_SHOWN)} in the column {name!r}, so that matches nothing."
        )
        if twins:
            stored_as = listed([hide_passwords(twin)[:_LONGEST] for twin in twins.values()], _MOST_SHOWN)
            return f"{message} Letter case counts, and the index has {stored_as}."
        return message

    def _stored(self, name: str) -> Iterator[pa.Array]:
        """Yield the distinct texts that the live rows of each segment have in a column."""
        reader = self._reader
        for number, segment in enumerate(reader.segments):

            def distinct(number: int = number) -> pa.Array:
                return cells.to_codes(reader.take(reader.places(number), [name])[0])[1]

            yield reader.loader.cached(segment, ("distinct", name, segment.live_digest), distinct)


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
