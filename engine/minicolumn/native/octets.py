"""Vectors with a lane for each of 64 rows: a byte of each, or a 16-bit sum of each.

Their use is to look 64 bytes up in a small table at once. That takes one instruction with AVX-512 VBMI, and
two for each 32 or 16 bytes with AVX2 or on ARM, where tables are half as long for that reason.
"""

import operator
from functools import partial, reduce

from llvmlite import ir
from numba import types

from minicolumn.native.simd import (
    CPU_FEATURES,
    LANES,
    Vector,
    call_llvm,
    define_operator,
    pointer,
    primitive,
    reals,
    shuffle,
    splat,
)

ROWS = 64
TABLE_BYTES = 64 if "+avx512vbmi" in CPU_FEATURES else 32
MOST_SUM = 2**16 - 1
_I8, _I16, _I32, _I64 = map(ir.IntType, (8, 16, 32, 64))
_PIECE = 16  # bytes of the longest table that every processor can look up in

octets = Vector("octets", _I8, ROWS)
sums = Vector("sums", _I16, ROWS)


def _lanewise(name: str, builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    return call_llvm(builder, f"llvm.{name}.v{ROWS}{first.type.element}", first.type, first, second)


# Additions stop at the highest value, so a sum of lower bounds stays a lower bound.
define_operator(operator.add, octets, octets, partial(_lanewise, "uadd.sat"))
define_operator(operator.add, sums, sums, partial(_lanewise, "uadd.sat"))
define_operator(operator.sub, octets, octets, ir.IRBuilder.sub)
define_operator(operator.sub, sums, sums, ir.IRBuilder.sub)
define_operator(operator.mul, sums, sums, ir.IRBuilder.mul)


@primitive(octets, types.int64)
def load_octets(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.load(pointer(builder, address, octets.llvm), align=1)


@primitive(types.void, types.int64, octets)
def store_octets(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    builder.store(value, pointer(builder, address, octets.llvm), align=1)


@primitive(types.void, types.int64, reals)
def store_as_octets(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    """Store numbers from 0 to 255, rounded down, as a byte each."""
    kind = ir.VectorType(_I8, LANES)
    whole = builder.trunc(builder.fptosi(value, ir.VectorType(_I32, LANES)), kind)
    builder.store(whole, pointer(builder, address, kind), align=1)


@primitive(octets, types.int64)
def fill_octets(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return splat(builder, builder.trunc(value, _I8), ROWS)


@primitive(octets, types.int64, types.int64)
def octets_where(builder: ir.IRBuilder, bits: ir.Value, value: ir.Value) -> ir.Value:
    """Give the value in the lanes whose bits are set, and 0 in the others."""
    return _where(builder, bits, builder.trunc(value, _I8))


@primitive(octets, octets, octets)
def lesser(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    return _lanewise("umin", builder, first, second)


@primitive(octets, octets, octets)
def greater(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    return _lanewise("umax", builder, first, second)


@primitive(types.int64, octets, types.int64)
def octets_below(builder: ir.IRBuilder, value: ir.Value, end: ir.Value) -> ir.Value:
    """Give a bit for each lane that is below `end`."""
    return builder.bitcast(
        builder.icmp_unsigned("<", value, splat(builder, builder.trunc(end, _I8), ROWS)), _I64
    )


@primitive(octets, octets, octets, octets, octets)
def add_where_above(
    builder: ir.IRBuilder, total: ir.Value, amount: ir.Value, value: ir.Value, limit: ir.Value
) -> ir.Value:
    """Add the amount to the total in the lanes whose value is above their limit. It must not pass 255."""
    return builder.select(builder.icmp_unsigned(">", value, limit), builder.add(total, amount), total)


@primitive(types.int64, octets)
def total_of_octets(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    wide = builder.zext(value, sums.llvm)
    return builder.zext(call_llvm(builder, f"llvm.vector.reduce.add.v{ROWS}i16", _I16, wide), _I64)


@primitive(octets, octets, octets)
def look_up(builder: ir.IRBuilder, table: ir.Value, places: ir.Value) -> ir.Value:
    """Give the table's bytes at the places, which are below TABLE_BYTES."""
    if TABLE_BYTES == 64:
        return call_llvm(builder, "llvm.x86.avx512.permvar.qi.512", octets.llvm, table, places)
    lanes = 32 if "+avx2" in CPU_FEATURES else _PIECE
    halves = [shuffle(builder, table, [half + i % _PIECE for i in range(lanes)]) for half in (0, _PIECE)]
    found = []
    for first in range(0, ROWS, lanes):
        some = shuffle(builder, places, list(range(first, first + lanes)))
        low, high = (_look_up_piece(builder, half, some) for half in halves)
        found.append(builder.select(builder.icmp_signed(">", some, some.type(_PIECE - 1)), high, low))
    while len(found) > 1:
        order = ir.VectorType(_I32, 2 * found[0].type.count)(list(range(2 * found[0].type.count)))
        found = [builder.shuffle_vector(*found[i : i + 2], order) for i in range(0, len(found), 2)]
    return found[0]


def _look_up_piece(builder: ir.IRBuilder, table: ir.Value, places: ir.Value) -> ir.Value:
    """Look up in 16 bytes, by the lowest four bits of each place."""
    if places.type.count == 32:
        return call_llvm(builder, "llvm.x86.avx2.pshuf.b", places.type, table, places)
    places = builder.and_(places, places.type(_PIECE - 1))

    def insert(found: ir.Value, lane: int) -> ir.Value:
        byte = builder.extract_element(table, builder.extract_element(places, _I32(lane)))
        return builder.insert_element(found, byte, _I32(lane))

    return reduce(insert, range(_PIECE), places.type(ir.Undefined))  # LLVM makes this one instruction


@primitive(sums, octets)
def widen(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return builder.zext(value, sums.llvm)


@primitive(sums, types.int64)
def load_sums(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.load(pointer(builder, address, sums.llvm), align=2)


@primitive(types.void, types.int64, sums)
def store_sums(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    builder.store(value, pointer(builder, address, sums.llvm), align=2)


@primitive(sums, types.int64)
def fill_sums(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return splat(builder, builder.trunc(value, _I16), ROWS)


@primitive(sums, types.int64, types.int64)
def sums_where(builder: ir.IRBuilder, bits: ir.Value, value: ir.Value) -> ir.Value:
    """Give the value in the lanes whose bits are set, and 0 in the others."""
    return _where(builder, bits, builder.trunc(value, _I16))


@primitive(types.int64, sums, types.int64)
def at_most(builder: ir.IRBuilder, value: ir.Value, limit: ir.Value) -> ir.Value:
    """Give a bit for each sum that is not above a limit from 0 to MOST_SUM."""
    limits = splat(builder, builder.trunc(limit, _I16), ROWS)
    return builder.bitcast(builder.icmp_unsigned("<=", value, limits), _I64)


def _where(builder: ir.IRBuilder, bits: ir.Value, value: ir.Value) -> ir.Value:
    values = splat(builder, value, ROWS)
    return builder.select(
        builder.bitcast(bits, ir.VectorType(ir.IntType(1), ROWS)), values, values.type(None)
    )
