"""Users' sequences as the flat arrays that kernels take, and back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minicolumn.errors import InputError
from minicolumn.mac.kernels.weights import Offsets, Sequences
from minicolumn.ragged import starts_of

Token = str | int
_SHAPE = "Give a list of sequences, each a list of tokens or of frames; a frame is a list of input numbers."


class SequenceError(InputError):
    """Something is wrong with one of the given sequences."""

    def __init__(self, sequence: int, problem: str) -> None:
        super().__init__(f"Sequence {sequence}: {problem}")
        self.args, self.sequence, self.problem = (sequence, problem), sequence, problem


@dataclass(frozen=True)
class Tokens:
    values: list[Any]
    starts: Offsets


@dataclass(frozen=True)
class Frames:
    """Frames as they were given; `checked` makes them fit for a kernel."""

    values: NDArray[Any]
    frames: Offsets
    starts: Offsets

    def checked(self, inputs: int, advice: str, noun: str = "input") -> Sequences:
        """Each frame in rising order, if all hold distinct numbers below `inputs`."""
        sizes = np.diff(self.frames)
        if not sizes.all():
            raise self._error(int(sizes.argmin()), "is empty. A frame needs at least one active input.")
        values = self.values
        if values.dtype.kind not in "iu":
            for place, value in enumerate(values.tolist()):
                if not (_is_whole(type(value)) or (isinstance(value, float) and value.is_integer())):
                    raise self._value_error(
                        place, f"which is not a whole number. List the active {noun}s by number."
                    )
        if len(values) and not 0 <= values.min() <= values.max() < inputs:
            place = int(np.argmax((values < 0) | (values >= inputs)))
            raise self._value_error(place, f"but this mac's {noun}s are 0 to {inputs - 1}. {advice}")
        values = values.astype(np.int32)
        rising = values[1:] > values[:-1]
        rising[self.frames[1:-1] - 1] = True
        if not rising.all():
            bases = np.repeat(np.arange(len(sizes)) * inputs, sizes)
            keys = np.sort(bases + values)
            values = (keys - bases).astype(np.int32)
            if len(twice := np.flatnonzero(keys[1:] == keys[:-1])):
                problem = (
                    f"lists {noun} {values[twice[0]]} twice. List each active {noun} once, by its number."
                )
                raise self._error(int(keys[twice[0]]) // inputs, problem)
        return Sequences(values, self.frames, self.starts)

    def _value_error(self, place: int, problem: str) -> InputError:
        frame = int(np.searchsorted(self.frames, place, "right")) - 1
        return self._error(frame, f"holds {self.values[place : place + 1].tolist()[0]!r:.40}, {problem}")

    def _error(self, frame: int, problem: str) -> InputError:
        sequence = int(np.searchsorted(self.starts, frame, "right")) - 1
        return SequenceError(sequence, f"frame {frame - self.starts[sequence]} {problem}")


Given = Tokens | Frames


def _is_whole(kind: type) -> bool:
    return kind is not bool and issubclass(kind, Integral)


def _flattened(groups: Any) -> tuple[list[Any], Offsets]:
    if any(issubclass(kind, str | bytes | Mapping) for kind in set(map(type, groups))):
        raise InputError(f"Found text or a mapping where a list belongs. {_SHAPE}")
    try:
        sizes = np.fromiter(map(len, groups), np.int64, len(groups))
    except TypeError:
        raise InputError(f"Found a single value where a list belongs. {_SHAPE}") from None
    return list(chain.from_iterable(groups)), starts_of(sizes)


def parse(sequences: Any) -> Given | None:
    """Tell tokens from frames, and flatten them. None if there is no sequence."""
    if isinstance(sequences, np.ndarray) and sequences.ndim == 3 and sequences.size:
        count, length, size = sequences.shape
        return Frames(sequences.ravel(), np.arange(count * length + 1) * size, np.arange(count + 1) * length)
    # A data frame iterates over its columns.
    if (
        isinstance(sequences, str | bytes | Mapping)
        or hasattr(sequences, "columns")
        or not np.iterable(sequences)
    ):
        raise InputError(_SHAPE)
    sequences = sequences.to_pylist() if hasattr(sequences, "to_pylist") else list(sequences)
    if not sequences:
        return None
    if any(isinstance(sequence, set | frozenset) for sequence in sequences):
        raise InputError(f"A set has no order, so it cannot be a sequence. {_SHAPE}")
    items, starts = _flattened(sequences)
    if not (lengths := np.diff(starts)).all():
        raise SequenceError(int(lengths.argmin()), "it is empty. Leave it out.")
    if isinstance(items[0], str) or not isinstance(items[0], Iterable):
        for kind in set(map(type, items)):
            if not (issubclass(kind, str) or _is_whole(kind)):
                place = list(map(type, items)).index(kind)
                problem = f"{items[place]!r:.40} is among its tokens. A token is text or a whole number."
                raise SequenceError(int(np.searchsorted(starts, place, "right")) - 1, problem)
        return Tokens(items, starts)
    values, frames = _flattened(items)
    whole = all(map(_is_whole, set(map(type, values))))
    try:
        return Frames(np.fromiter(values, np.int64 if whole else object, len(values)), frames, starts)
    except OverflowError:
        return Frames(np.fromiter(values, object, len(values)), frames, starts)


def split(items: Sequence[Any] | NDArray[Any], starts: Offsets) -> list[Any]:
    return [items[start:end] for start, end in pairwise(starts.tolist())]


def nested(sequences: Sequences) -> list[list[list[int]]]:
    return split(split(sequences.values.tolist(), sequences.frames), sequences.starts)


def from_rows(codes: NDArray[np.int32], starts: Offsets) -> Sequences:
    """Codes of one size, a row each."""
    return Sequences(codes.ravel(), np.arange(len(codes) + 1) * codes.shape[1], starts)


def without_gaps(codes: Sequences) -> Sequences:
    """Leave out the -1 that stands for a module without a winner."""
    fired = codes.values >= 0
    return Sequences(codes.values[fired], starts_of(fired)[codes.frames], codes.starts)


class Vocabulary:
    """Tokens, numbered from 1 as they first appear. The number 7 and the text "7" are one token."""

    def __init__(self, tokens: Iterable[Token] = ()) -> None:
        self.tokens = list(tokens)
        self._numbers = {str(token): number for number, token in enumerate(self.tokens, 1)}

    def extend(self, tokens: list[Any]) -> None:
        for token in dict.fromkeys(tokens):
            if str(token) not in self._numbers:
                self.tokens.append(str(token) if isinstance(token, str) else int(token))
                self._numbers[str(token)] = len(self.tokens)

    def numbers(self, tokens: list[Any], unknown: int) -> NDArray[np.int32]:
        known = self._numbers
        return np.array([known.get(text, unknown) for text in map(str, tokens)], np.int32)
