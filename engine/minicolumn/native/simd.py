"""Portable 512-bit vectors, raw pointers and atomics for numba.

LLVM splits a vector into whatever registers the processor has. Addresses are plain integers, so a
table of them lets one kernel walk many segments' arrays; the caller keeps those arrays alive.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

CPU_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
LANES = 8
_VECTOR_BYTES = 8 * LANES
_HUGE_PAGE = 2**21
_I64, _I32, _F64 = ir.IntType(64), ir.IntType(32), ir.DoubleType()


def aligned(shape: tuple[int, ...], kind: Any) -> NDArray[Any]:
    """An uninitialised array that starts a cache line, and that a vector may be read beyond the end of."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    # NumPy asks Linux for huge pages from 4 MB on, which makes scattered reads much quicker.
    step = _HUGE_PAGE if size >= _HUGE_PAGE else _VECTOR_BYTES
    raw = np.empty(size + step + _VECTOR_BYTES, np.uint8)
    start = -raw.ctypes.data % step
    return np.ndarray(shape, kind, raw, start)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, element: ir.Type, lanes: int = LANES) -> None:
        self.llvm = ir.VectorType(element, lanes)
        super().__init__(name)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.llvm)


words = Vector("words", _I64)  # 512 bits, one for each row of a tile
reals = Vector("reals", _F64)  # 8 features or bucket edges
flags = Vector("flags", ir.IntType(1))
_WORDS, _REALS = words.llvm, reals.llvm


def define_operator(
    function: Any, operand: Vector, result: Vector, emit: Callable[..., Any], arity: int = 2
) -> None:
    def unary(a: Any) -> Any:
        return result if a == operand else None

    def binary(a: Any, b: Any) -> Any:
        return result if a == b == operand else None

    type_callable(function)(lambda _: binary if arity == 2 else unary)
    lower_builtin(function, *[operand] * arity)(lambda _, builder, __, values: emit(builder, *values))


def call_llvm(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


define_operator(operator.and_, words, words, ir.IRBuilder.and_)
define_operator(operator.or_, words, words, ir.IRBuilder.or_)
define_operator(operator.xor, words, words, ir.IRBuilder.xor)
define_operator(operator.invert, words, words, ir.IRBuilder.not_, arity=1)
define_operator(operator.add, reals, reals, ir.IRBuilder.fadd)
define_operator(operator.sub, reals, reals, ir.IRBuilder.fsub)
define_operator(operator.truediv, reals, reals, ir.IRBuilder.fdiv)
define_operator(operator.mul, reals, reals, ir.IRBuilder.fmul)
define_operator(
    abs, reals, reals, lambda builder, a: call_llvm(builder, "llvm.fabs.v8f64", _REALS, a), arity=1
)
# As for single numbers, a comparison with NaN is false.
define_operator(operator.le, reals, flags, lambda builder, a, b: builder.fcmp_ordered("<=", a, b))
define_operator(operator.gt, reals, flags, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
define_operator(operator.eq, reals, flags, lambda builder, a, b: builder.fcmp_ordered("==", a, b))


def primitive(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a numba function from one that emits LLVM instructions."""

    def wrap(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> Any:
            value = emit(builder, *values)
            return context.get_dummy_value() if result == types.void else value

        typed = result(*parameters), generate
        by_arity = [
            lambda _, a: typed,
            lambda _, a, b: typed,
            lambda _, a, b, c: typed,
            lambda _, a, b, c, d: typed,
        ]
        definition = by_arity[len(parameters) - 1]
        definition.__name__ = emit.__name__
        return intrinsic(definition)

    return wrap


def pointer(builder: ir.IRBuilder, address: ir.Value, kind: ir.Type) -> ir.Value:
    return builder.inttoptr(address, kind.as_pointer())


def _load(builder: ir.IRBuilder, address: ir.Value, element: ir.Type) -> ir.Value:
    return builder.load(pointer(builder, address, ir.VectorType(element, LANES)), align=1)


def shuffle(builder: ir.IRBuilder, vector: ir.Value, order: list[int]) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_I32, len(order)), order))


def splat(builder: ir.IRBuilder, value: ir.Value, lanes: int = LANES) -> ir.Value:
    blank = ir.Constant(ir.VectorType(value.type, lanes), None)
    return shuffle(builder, builder.insert_element(blank, value, _I32(0)), [0] * lanes)


@primitive(words, types.int64)
def load_words(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return _load(builder, address, _I64)


@primitive(types.void, types.int64, words)
def store_words(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    builder.store(value, pointer(builder, address, _WORDS), align=1)


@primitive(words, types.int64)
def fill_words(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    return splat(builder, word)


def _ternary(builder: ir.IRBuilder, table: int, *values: ir.Value) -> ir.Value:
    """Emit AVX-512's operation on three bits by a truth table. Left to itself, LLVM takes twice as many."""
    return call_llvm(builder, "llvm.x86.avx512.pternlog.q.512", _WORDS, *values, _I32(table))


@primitive(words, words, words)
def same_bits(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return _ternary(builder, 0xA5, a, a, b) if "+avx512f" in CPU_FEATURES else builder.not_(builder.xor(a, b))


@primitive(words, words, words, words)
def parity(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
    return (
        _ternary(builder, 0x96, a, b, c) if "+avx512f" in CPU_FEATURES else builder.xor(a, builder.xor(b, c))
    )


@primitive(words, words, words, words)
def majority(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
    if "+avx512f" in CPU_FEATURES:
        return _ternary(builder, 0xE8, a, b, c)
    return builder.or_(builder.and_(b, c), builder.and_(a, builder.xor(b, c)))


@primitive(types.int64, words)
def occupied(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """One bit for each word that is not zero."""
    nonzero = builder.icmp_unsigned("!=", value, ir.Constant(_WORDS, None))
    return builder.zext(builder.bitcast(nonzero, ir.IntType(LANES)), _I64)


@primitive(words, words, types.int64)
def keep_words(builder: ir.IRBuilder, value: ir.Value, bits: ir.Value) -> ir.Value:
    """Clear each word whose bit is not set in the lowest byte of `bits`."""
    kept = builder.bitcast(builder.trunc(bits, ir.IntType(LANES)), flags.llvm)
    return builder.select(kept, value, ir.Constant(_WORDS, None))


@primitive(reals, types.float64)
def fill_reals(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return splat(builder, value)


@primitive(reals, types.int64)
def load_float64(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return _load(builder, address, _F64)


@primitive(types.void, types.int64, reals)
def store_float64(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    builder.store(value, pointer(builder, address, _REALS), align=1)


@primitive(reals, types.int64)
def load_float32(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.fpext(_load(builder, address, ir.FloatType()), _REALS)


@primitive(types.void, types.int64, reals)
def store_float32(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    kind = ir.VectorType(ir.FloatType(), LANES)
    builder.store(builder.fptrunc(value, kind), pointer(builder, address, kind), align=1)


@primitive(reals, reals)
def some_bits(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """Give a number from 0 to 127 that comes from the middle of each fraction, to tell hashes apart."""
    bits = builder.trunc(builder.lshr(builder.bitcast(value, _WORDS), _WORDS(30)), ir.VectorType(_I32, LANES))
    return builder.sitofp(builder.and_(bits, bits.type(127)), _REALS)


@primitive(reals, types.int64)
def load_int16(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.sitofp(_load(builder, address, ir.IntType(16)), _REALS)


@primitive(reals, types.int64)
def load_uint8(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.uitofp(_load(builder, address, ir.IntType(8)), _REALS)


@primitive(reals, types.int64)
def load_half_bytes(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    word = splat(builder, builder.load(pointer(builder, address, _I32), align=1))
    halves = builder.and_(builder.lshr(word, word.type(list(range(0, 32, 4)))), word.type(15))
    return builder.sitofp(halves, _REALS)


@primitive(reals, flags, reals, reals)
def choose(builder: ir.IRBuilder, condition: ir.Value, if_true: ir.Value, if_false: ir.Value) -> ir.Value:
    return builder.select(condition, if_true, if_false)


@primitive(reals, reals)
def square_roots(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return call_llvm(builder, "llvm.sqrt.v8f64", _REALS, value)


@primitive(types.int64, flags)
def bits_where(builder: ir.IRBuilder, condition: ir.Value) -> ir.Value:
    return builder.zext(builder.bitcast(condition, ir.IntType(LANES)), _I64)


@primitive(types.int64, flags)
def count_true(builder: ir.IRBuilder, condition: ir.Value) -> ir.Value:
    return builder.ctpop(builder.zext(builder.bitcast(condition, ir.IntType(LANES)), _I64))


def add_lanes(
    builder: ir.IRBuilder, value: ir.Value, add: Callable[[ir.Value, ir.Value], ir.Value]
) -> ir.Value:
    """Add the upper half of the lanes to the lower until one is left."""
    while half := value.type.count // 2:
        lower, upper = list(range(half)), list(range(half, 2 * half))
        value = add(shuffle(builder, value, lower), shuffle(builder, value, upper))
    return builder.extract_element(value, _I32(0))


@primitive(types.float64, reals)
def total(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return add_lanes(builder, value, builder.fadd)


@primitive(types.int64, types.int64)
def variable(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """Hide that a number is a constant, or numba would compile the function that gets it once more."""
    return value


@primitive(types.boolean, types.boolean)
def flag(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """Do as `variable` does, for True or False."""
    return value


@primitive(types.int64, types.int64)
def count_bits(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    return builder.ctpop(word)


@primitive(types.int64, types.int64)
def lowest_bit(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    return builder.cttz(word, cgutils.false_bit)


@primitive(types.int64, types.int64)
def bit_length(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    return builder.sub(_I64(64), builder.ctlz(word, cgutils.false_bit))


@primitive(types.int64, types.float64)
def bits_of(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return builder.bitcast(value, _I64)


@primitive(types.float64, types.int64)
def real_of(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    return builder.bitcast(bits, _F64)


@primitive(types.float64, types.float64)
def rounded(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return call_llvm(builder, "llvm.rint.f64", _F64, value)


@primitive(types.float64, types.float64)
def square_root(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return call_llvm(builder, "llvm.sqrt.f64", _F64, value)


@primitive(types.int64, types.int64, types.int64)
def least(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    """Give the lower of two integers. numba compiles its own `min` anew in each process, which is slow."""
    return builder.select(builder.icmp_signed("<", first, second), first, second)


@primitive(types.int64, types.int64, types.int64)
def most(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    return builder.select(builder.icmp_signed(">", first, second), first, second)


@primitive(types.void, types.int64)
def prefetch(builder: ir.IRBuilder, address: ir.Value) -> None:
    line = pointer(builder, address, ir.IntType(8))
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), line, _I32(0), _I32(3), _I32(1))


@primitive(types.int64, types.int64, types.int64)
def atomic_add(builder: ir.IRBuilder, address: ir.Value, amount: ir.Value) -> ir.Value:
    """Add to the integer at the address, and give what it was."""
    return builder.atomic_rmw("add", pointer(builder, address, _I64), amount, "monotonic")


@primitive(types.int64, types.int64, types.int64)
def atomic_swap(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> ir.Value:
    return builder.atomic_rmw("xchg", pointer(builder, address, _I64), value, "acquire")


@primitive(types.int64, types.int64)
def atomic_load(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.load_atomic(pointer(builder, address, _I64), "monotonic", 8)


@primitive(types.void, types.int64, types.int64)
def atomic_store(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    builder.store_atomic(value, pointer(builder, address, _I64), "release", 8)


def _pointer_to(kind: Any, element: Any) -> Any:
    return primitive(types.CPointer(kind), types.int64)(
        lambda builder, address: pointer(builder, address, element)
    )


# Each turns an address into a pointer that can be indexed.
int64s = _pointer_to(types.int64, _I64)
int32s = _pointer_to(types.int32, _I32)
uint16s = _pointer_to(types.uint16, ir.IntType(16))
uint8s = _pointer_to(types.uint8, ir.IntType(8))
float32s = _pointer_to(types.float32, ir.FloatType())
float64s = _pointer_to(types.float64, _F64)


@intrinsic  # type: ignore[untyped-decorator]
def address_of(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, __: Any, values: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, values[0]).data, _I64)

    return types.int64(array), generate
