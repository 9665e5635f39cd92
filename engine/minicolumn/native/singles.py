"""Arithmetic on the 64 bytes of a vector of octets, taken as 16 float32s, or as 32 int16s and their int32 sums."""

from llvmlite import ir
from numba import types

from minicolumn.native.octets import octets
from minicolumn.native.simd import add_lanes, call_llvm, primitive, shuffle

_SINGLES = ir.VectorType(ir.FloatType(), 16)
_SHORTS, _INTEGERS = ir.VectorType(ir.IntType(16), 32), ir.VectorType(ir.IntType(32), 16)


def _singles(builder: ir.IRBuilder, *values: ir.Value) -> list[ir.Value]:
    return [builder.bitcast(value, _SINGLES) for value in values]


@primitive(octets, octets, octets)
def gap_between(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    return builder.bitcast(builder.fsub(*_singles(builder, first, second)), octets.llvm)


@primitive(octets, octets, octets)
def gap_or(builder: ir.IRBuilder, gaps: ir.Value, others: ir.Value) -> ir.Value:
    """Replace each gap that is NaN."""
    gaps, others = _singles(builder, gaps, others)
    return builder.bitcast(builder.select(builder.fcmp_ordered("ord", gaps, gaps), gaps, others), octets.llvm)


@primitive(octets, octets, octets)
def add_size(builder: ir.IRBuilder, sums: ir.Value, gaps: ir.Value) -> ir.Value:
    sums, gaps = _singles(builder, sums, gaps)
    return builder.bitcast(
        builder.fadd(sums, call_llvm(builder, "llvm.fabs.v16f32", _SINGLES, gaps)), octets.llvm
    )


@primitive(octets, octets, octets)
def add_square(builder: ir.IRBuilder, sums: ir.Value, gaps: ir.Value) -> ir.Value:
    sums, gaps = _singles(builder, sums, gaps)
    return builder.bitcast(call_llvm(builder, "llvm.fmuladd.v16f32", _SINGLES, gaps, gaps, sums), octets.llvm)


@primitive(types.float32, octets)
def total_of_singles(builder: ir.IRBuilder, sums: ir.Value) -> ir.Value:
    return add_lanes(builder, builder.bitcast(sums, _SINGLES), builder.fadd)


@primitive(octets, octets, octets, octets)
def add_short_products(builder: ir.IRBuilder, sums: ir.Value, first: ir.Value, second: ir.Value) -> ir.Value:
    """Add the products of two neighbouring lanes to each sum, which LLVM knows as one instruction."""
    wide = ir.VectorType(_INTEGERS.element, _SHORTS.count)
    products = builder.mul(*(builder.sext(builder.bitcast(each, _SHORTS), wide) for each in (first, second)))
    pairs = builder.add(*(shuffle(builder, products, list(range(odd, _SHORTS.count, 2))) for odd in (0, 1)))
    return builder.bitcast(builder.add(builder.bitcast(sums, _INTEGERS), pairs), octets.llvm)


@primitive(types.int32, octets)
def total_of_integers(builder: ir.IRBuilder, sums: ir.Value) -> ir.Value:
    return add_lanes(builder, builder.bitcast(sums, _INTEGERS), builder.add)
