"""Named records in raw memory, which kernels read and write by attribute.

A record is declared as a class with annotations, each `int` or `float` and eight bytes long. The class is
never instantiated: it gives NumPy the layout, and mypy and the reader the names.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar, cast, get_args

import numba
import numpy as np
from llvmlite import ir
from numba import types

from minicolumn.native.compiler import inlined
from minicolumn.native.simd import int64s, primitive

Kind = TypeVar("Kind")

LINE = 64  # bytes of a line of the processor's cache, and of a vector


class Room(NamedTuple):
    """Marks a field as the address of so many bytes of scratch memory, which follow the record."""

    fixed: int = 0
    per_feature: int = 0


def dtype_of(kind: type) -> np.dtype[np.void]:
    fields = kind.__annotations__.items()
    return np.dtype([(name, np.float64 if hint is float else np.int64) for name, hint in fields], align=True)


def field_of(kind: type, name: str) -> int:
    """Tell which of a record's words a field is."""
    return list(kind.__annotations__).index(name)


def finder(kind: type[Kind]) -> Callable[[int], Kind]:
    """Make the kernel function that gives the record at an address."""
    return cast(Callable[[int], Kind], dtype_finder(dtype_of(kind)))


def dtype_finder(dtype: np.dtype[np.void]) -> Callable[[int], np.void]:
    pointer = ir.ArrayType(ir.IntType(8), dtype.itemsize).as_pointer()
    find = primitive(numba.from_dtype(dtype), types.int64)(
        lambda builder, address: builder.inttoptr(address, pointer)
    )
    return cast(Callable[[int], np.void], find)


def room_of(kind: type) -> Room:
    """Tell how much memory a record takes together with its rooms."""
    return Room(*map(sum, zip(Room(_lines(dtype_of(kind).itemsize)), *_rooms(kind), strict=True)))


def rooms_of(kind: type) -> tuple[tuple[int, int, int], ...]:
    """Give what `furnish` needs: for each room, the number of its field and where it starts."""
    fixed, per_feature, starts = _lines(dtype_of(kind).itemsize), 0, []
    for number, room in enumerate(_rooms(kind)):
        if any(room):
            starts.append((number, fixed, per_feature))
            fixed, per_feature = fixed + room.fixed, per_feature + room.per_feature
    return tuple(starts)


@inlined
def furnish(address: int, rooms: tuple[tuple[int, int, int], ...], width: int) -> None:
    """Write the addresses of a record's rooms into it."""
    for number, fixed, per_feature in rooms:
        int64s(address)[number] = address + fixed + per_feature * width


def _rooms(kind: type) -> list[Room]:
    hints = kind.__annotations__.values()
    rooms = (get_args(hint)[1] if hasattr(hint, "__metadata__") else Room() for hint in hints)
    return [Room(_lines(room.fixed), room.per_feature) for room in rooms]


def _lines(size: int) -> int:
    return -(-size // LINE) * LINE
