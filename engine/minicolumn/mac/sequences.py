"""Users' sequences as the flat arrays that kernels take, and back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, count, islice, pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from minicolumn.arrays import Codes
from minicolumn.errors import InputError
from minicolumn.formats import is_list
from minicolumn.limits import MOST_CELL_BYTES
from minicolumn.mac.kernels.weights import Offsets, Sequences
from minicolumn.mac.vocabulary import Token
from minicolumn.ragged import starts_of

NO_REAL_TOKENS = (
    "A token is text or a whole number, and a mac knows only whether two are equal, not whether they are close. "
    "Round real numbers to a few whole-numbered levels, or store windows of them as rows of an index of vectors."
)
_BATCH = 2**18
_SHAPE = "Give a list of sequences, each a list of tokens or of frames; a frame is a list of input numbers."


class SequenceError(InputError):
    """Something is wrong with one of the given sequences."""

    def __init__(self, sequence: int, problem: str) -> None:
        super().__init__(f"Sequence {sequence}: {problem}")
        self.args, self.sequence, self.problem = (sequence, problem), sequence, problem

    @classmethod
    def at(cls, starts: Offsets, token: int, problem: str) -> "SequenceError":
        """Give the error for the sequence that has this place among all tokens."""
        return cls(_list_with(starts, token), problem)


@dataclass(frozen=True)
class Tokens:
    """Sequences of tokens, laid end to end."""

    distinct: list[Token]  # in the order in which they first come
    places: Codes  # of each token in `distinct`
    starts: Offsets
    spelled: bool = False  # they come from a file in which numbers are text too

    def __post_init__(self) -> None:
        for place, token in enumerate(self.distinct):
            if isinstance(token, str) and len(token) > MOST_CELL_BYTES:
                raise SequenceError.at(
                    self.starts,
                    int((self.places == place).argmax()),
                    f"it has a token of over {MOST_CELL_BYTES:,} characters. Cut long text into words.",
                )


@dataclass(frozen=True)
class Frames:
    """Frames as they were given; `checked` makes them fit for a kernel."""

    values: NDArray[Any]
    frames: Offsets
    starts: Offsets

    def checked(self, inputs: int, advice: str, noun: str = "input") -> Sequences:
        """Give each frame in rising order, if all hold distinct numbers below `inputs`."""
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
        frame = _list_with(self.frames, place)
        return self._error(frame, f"holds {self.values[place : place + 1].tolist()[0]!r:.40}, {problem}")

    def _error(self, frame: int, problem: str) -> InputError:
        sequence = _list_with(self.starts, frame)
        return SequenceError(sequence, f"frame {frame - self.starts[sequence]} {problem}")


Given = Tokens | Frames


def _list_with(starts: Offsets, item: int) -> int:
    """Give the number of the list that an item is in, where lists are laid end to end."""
    return int(np.searchsorted(starts, item, "right")) - 1


def _is_whole(kind: type) -> bool:
    return kind is not bool and issubclass(kind, Integral)


def _starts(groups: Sequence[Any]) -> Offsets:
    """Give the starts of lists that are laid end to end."""
    if any(issubclass(kind, str | bytes | Mapping) for kind in set(map(type, groups))):
        raise InputError(f"Found text or a mapping where a list belongs. {_SHAPE}")
    try:
        return starts_of(np.fromiter(map(len, groups), np.int64, len(groups)))
    except TypeError:
        raise InputError(f"Found a single value where a list belongs. {_SHAPE}") from None


def _batches(groups: Sequence[Any]) -> Iterator[list[Any]]:
    """Yield the items of all the lists in turn, so few at a time that they take little memory and time."""
    items = chain.from_iterable(groups)
    while batch := list(islice(items, _BATCH)):
        yield batch


def parse(sequences: Any) -> Given | None:
    """Tell tokens from frames, and flatten them. Give None if there is no sequence."""
    if isinstance(sequences, np.ndarray) and hasattr(sequences, "mask"):
        sequences = sequences.tolist()  # a masked cell becomes None, which is refused with its place
    if isinstance(sequences, np.ndarray) and sequences.size:
        if sequences.ndim == 3:
            rows, length, size = sequences.shape
            return Frames(
                sequences.ravel(), np.arange(rows * length + 1) * size, np.arange(rows + 1) * length
            )
        if sequences.ndim == 2 and sequences.dtype.kind in "iu":
            flat = np.asarray(sequences, sequences.dtype.newbyteorder("=")).ravel()
            return _from_arrow_tokens(pa.array(flat), np.arange(len(sequences) + 1) * sequences.shape[1])
    if isinstance(sequences, pa.Array | pa.ChunkedArray):
        return _from_arrow(sequences)
    is_table = hasattr(sequences, "columns")  # a data frame iterates over its columns
    if is_table or isinstance(sequences, str | bytes | Mapping) or not np.iterable(sequences):
        raise InputError(_SHAPE)
    return _from_lists(list(sequences))


def _from_lists(sequences: list[Any]) -> Given | None:
    if not sequences:
        return None
    if any(isinstance(sequence, set | frozenset) for sequence in sequences):
        raise InputError(f"A set has no order, so it cannot be a sequence. {_SHAPE}")
    starts = _starts(sequences)
    if not (lengths := np.diff(starts)).all():
        raise SequenceError(int(lengths.argmin()), "it is empty. Leave it out.")
    first = next(iter(sequences[0]))
    if isinstance(first, str) or not isinstance(first, Iterable):
        return _from_token_lists(sequences, starts)
    frames = list(chain.from_iterable(sequences))
    edges = _starts(frames)
    return Frames(np.concatenate([np.empty(0, np.int64), *map(_inputs, _batches(frames))]), edges, starts)


def _inputs(values: list[Any]) -> NDArray[Any]:
    """Give whole numbers as such, and anything else as objects for `Frames.checked` to judge."""
    if all(map(_is_whole, set(map(type, values)))):
        with suppress(OverflowError):
            return np.fromiter(values, np.int64, len(values))
    return np.fromiter(values, object, len(values))


def _from_token_lists(sequences: list[Any], starts: Offsets) -> Tokens:
    place_of: dict[Token, int] = defaultdict(count().__next__)  # a new token gets the next place
    places, done = np.empty(starts[-1], np.int32), 0
    for batch in _batches(sequences):
        if wrong := {
            kind for kind in set(map(type, batch)) if not (issubclass(kind, str) or _is_whole(kind))
        }:
            at = next(at for at, token in enumerate(batch) if type(token) in wrong)
            is_real = isinstance(batch[at], float | np.floating | Decimal)
            raise SequenceError.at(
                starts,
                done + at,
                f"{format(batch[at]) if is_real else repr(batch[at]):.40} is among its tokens. "
                + (NO_REAL_TOKENS if is_real else "A token is text or a whole number."),
            )
        places[done : done + len(batch)] = np.fromiter(map(place_of.__getitem__, batch), np.int32, len(batch))
        done += len(batch)
    return Tokens(list(place_of), places, starts)


def _from_arrow(lists: pa.Array | pa.ChunkedArray) -> Given | None:
    """Take sound tokens and frames as they lie. Whatever is odd goes the slow way, which names the fault."""
    if opened := _opened(lists):
        items, starts = opened
        if pa.types.is_dictionary(items.type):
            items = items.cast(items.type.value_type)
        if pa.types.is_integer(items.type) or items.type in (pa.string(), pa.large_string()):
            return _from_arrow_tokens(items, starts)
        if (frames := _opened(items)) and pa.types.is_integer(frames[0].type):
            return Frames(frames[0].to_numpy(), frames[1], starts)
    return _from_lists([sequence or [] for sequence in lists.to_pylist()])


def _opened(lists: pa.Array | pa.ChunkedArray) -> tuple[pa.Array | pa.ChunkedArray, Offsets] | None:
    """Give the items and starts of Arrow lists, unless any list or item is missing or a list is empty."""
    if not (len(lists) and is_list(lists.type)) or lists.null_count:
        return None
    items, lengths = pc.list_flatten(lists), pc.list_value_length(lists).to_numpy()
    return (items, starts_of(lengths)) if lengths.all() and not items.null_count else None


def _from_arrow_tokens(items: pa.Array | pa.ChunkedArray, starts: Offsets) -> Tokens:
    encoded = (items.combine_chunks() if isinstance(items, pa.ChunkedArray) else items).dictionary_encode()
    return Tokens(encoded.dictionary.to_pylist(), encoded.indices.to_numpy(), starts)


def split(items: Sequence[Any] | NDArray[Any], starts: Offsets) -> list[Any]:
    """Give the lists that are laid end to end in `items`."""
    return [items[start:end] for start, end in pairwise(starts.tolist())]


def from_rows(codes: NDArray[np.int32], starts: Offsets) -> Sequences:
    """Give codes of one size, which are the rows of `codes`, as sequences."""
    return Sequences(codes.ravel(), np.arange(len(codes) + 1) * codes.shape[1], starts)


def without_gaps(codes: Sequences) -> Sequences:
    """Leave out the -1 that stands for a module without a winner."""
    fired = codes.values >= 0
    return Sequences(codes.values[fired], starts_of(fired)[codes.frames], codes.starts)


def part_of(sequences: Sequences, first: int, end: int) -> Sequences:
    """Give the sequences from `first` to before `end`."""
    starts = sequences.starts[first : end + 1]
    frames = sequences.frames[starts[0] : starts[-1] + 1]
    return Sequences(sequences.values[frames[0] : frames[-1]], frames - frames[0], starts - starts[0])


def frame_list(sequences: Sequences, frame: int) -> list[int]:
    """Give one frame or code, counted through all the sequences."""
    values: list[int] = sequences.values[sequences.frames[frame] : sequences.frames[frame + 1]].tolist()
    return values


def from_lists(codes: Sequence[list[int]]) -> Sequences:
    """Give codes as the frames of one sequence."""
    values = np.fromiter(chain.from_iterable(codes), np.int32)
    return Sequences(values, starts_of(list(map(len, codes))), np.array([0, len(codes)]))
