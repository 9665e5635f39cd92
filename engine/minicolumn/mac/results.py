"""What `recall` and `score` give."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.mac.codes import CodeList, CodeLists
from minicolumn.mac.sequences import split
from minicolumn.results import Result, counted


class Recalled(list[Any]):
    """The frames or tokens after a prompt."""

    ended: bool = False  # the stored sequence ends here
    familiarity: float = 0.0  # of the prompt


class Completions(Result, list[Recalled]):
    """A list with the `Recalled` of each prompt."""

    def __init__(self, recalled: Iterable[Recalled], item_type: pa.DataType) -> None:
        super().__init__(recalled)
        self._item_type = item_type

    def to_arrow(self) -> pa.Table:
        """Give one record for each prompt. Tokens are numbers only if all that the mac knows are."""
        items = [list(map(str, each)) for each in self] if self._item_type == pa.string() else list(self)
        name = "frames" if pa.types.is_list(self._item_type) else "tokens"
        return pa.table(
            {
                "query": np.arange(len(self)),
                "familiarity": np.round([each.familiarity for each in self], 4),
                "ended": np.array([each.ended for each in self], bool),
                name: pa.array(items, pa.list_(self._item_type)),
            }
        )

    def _title(self) -> str:
        return f"What follows {counted(len(self), 'prompt')}"


@dataclass(frozen=True, repr=False)
class Familiarity(Result):
    """How well sequences are known, from 0 (no better than chance) to 1 (stored)."""

    _values: Reals
    _starts: Integers
    _codes: CodeLists

    @cached_property
    def sequences(self) -> Reals:
        """The mean over each sequence's frames or tokens."""
        return np.add.reduceat(self._values, self._starts[:-1]) / np.diff(self._starts)

    @cached_property
    def lowest(self) -> Reals:
        """The familiarity of each sequence's least familiar frame or token."""
        return np.minimum.reduceat(self._values, self._starts[:-1])

    @cached_property
    def frames(self) -> list[Reals]:
        """For each sequence, the familiarity of each frame or token."""
        return split(self._values, self._starts)

    @cached_property
    def codes(self) -> list[CodeList]:
        """For each sequence, the units that each frame or token called up."""
        return list(self._codes)

    def to_arrow(self) -> pa.Table:
        """Give one record for each sequence, with its values rounded as the command prints them."""
        frames = pa.ListArray.from_arrays(self._starts, self._values.round(4).astype(np.float64))
        means = {"familiarity": self.sequences.round(4), "lowest": self.lowest.round(4)}
        return pa.table({"query": np.arange(len(frames)), **means, "frames": frames})

    def _title(self) -> str:
        return f"The familiarity of {counted(len(self._starts) - 1, 'sequence')}"


def cut_to_steps(
    items: Iterable[list[Any]], steps: int, found: Flags, familiarity: Familiarity
) -> list[Recalled]:
    """Cut what was recalled to `steps`. Whatever was found and ran no further has ended."""
    results = []
    for after, is_found, value in zip(items, found.tolist(), familiarity.sequences.tolist(), strict=True):
        result = Recalled(after[:steps])
        result.ended, result.familiarity = is_found and len(after) <= steps, value
        results.append(result)
    return results
