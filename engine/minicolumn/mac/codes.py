"""The codes that a mac gives back, without a Python object for each unit until it is asked for."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import overload

from minicolumn.mac.kernels.weights import Sequences

CodeList = list[list[int]]  # of one sequence: for each frame or token, the winning units


class CodeLists(Sequence[CodeList]):
    """The winning units of each sequence's frames or tokens. It reads and compares as a list does.

    A sequence's lists are made each time that it is asked for, since a million codes as lists take 700 MB.
    """

    def __init__(self, count: int, codes_of: Callable[[int], CodeList]) -> None:
        self._numbers, self._codes_of = range(count), codes_of

    @classmethod
    def of(cls, sequences: Sequences) -> "CodeLists":
        return cls(len(sequences.starts) - 1, partial(_listed, sequences))

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, which: int) -> CodeList: ...
    @overload
    def __getitem__(self, which: slice) -> list[CodeList]: ...
    def __getitem__(self, which: int | slice) -> CodeList | list[CodeList]:
        if isinstance(which, slice):
            return [self._codes_of(number) for number in self._numbers[which]]
        return self._codes_of(self._numbers[which])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | CodeLists):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return repr(self[:])


def _listed(sequences: Sequences, number: int) -> CodeList:
    edges = sequences.frames[sequences.starts[number] : sequences.starts[number + 1] + 1]
    values = sequences.values[edges[0] : edges[-1]].tolist()
    return [values[start:end] for start, end in pairwise((edges - edges[0]).tolist())]
