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
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

LANES = 8
_VECTOR_BYTES = 8 * LANES
_I64, _I32, _F64 = ir.IntType(64), ir.IntType(32), ir.DoubleType()


def aligned(shape: tuple[int, ...], kind: Any) -> NDArray[Any]:
    """An uninitialised array that starts a cache line, and that a vector may be read beyond the end of."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    raw = np.empty(size + 2 * _VECTOR_BYTES, np.uint8)
    start = -raw.ctypes.data % _VECTOR_BYTES
    return np.ndarray(shape, kind, raw, start)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, element: Any) -> None:
        self.element = element
        super().__init__(name)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.element, LANES))


words = Vector("words", _I64)  # 512 bits, one for each row of a tile
reals = Vector("reals", _F64)  # 8 features or bucket edges
flags = Vector("flags", ir.IntType(1))
_WORDS, _REALS = ir.VectorType(_I64, LANES), ir.VectorType(_F64, LANES)


def _operator(
    function: Any, operand: Vector, result: Vector, emit: Callable[..., Any], arity: int = 2
) -> None:
    def unary(a: Any) -> Any:
        return result if a == operand else None

    def binary(a: Any, b: Any) -> Any:
        return result if a == b == operand else None

    type_callable(function)(lambda _: binary if arity == 2 else unary)
    lower_builtin(function, *[operand] * arity)(lambda _, builder, __, values: emit(builder, *values))


def _llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


_operator(operator.and_, words, words, ir.IRBuilder.and_)
_operator(operator.or_, words, words, ir.IRBuilder.or_)
_operator(operator.xor, words, words, ir.IRBuilder.xor)
_operator(operator.invert, words, words, ir.IRBuilder.not_, arity=1)
_operator(operator.add, reals, reals, ir.IRBuilder.fadd)
_operator(operator.sub, reals, reals, ir.IRBuilder.fsub)
_operator(operator.truediv, reals, reals, ir.IRBuilder.fdiv)
_operator(operator.mul, reals, reals, ir.IRBuilder.fmul)
_operator(abs, reals, reals, lambda builder, a: _llvm(builder, "llvm.fabs.v8f64", _REALS, a), arity=1)
# As for single numbers, a comparison with NaN is false.
_operator(operator.le, reals, flags, lambda builder, a, b: builder.fcmp_ordered("<=", a, b))
_operator(operator.gt, reals, flags, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_operator(operator.eq, reals, flags, lambda builder, a, b: builder.fcmp_ordered("==", a, b))


def _primitive(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a numba function from one that emits LLVM instructions."""

    def wrap(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            value = emit(builder, *values)
            return context.get_dummy_value() if result == types.void else value

        typed = result(*parameters), generate
        by_arity = [lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed]
        definition = by_arity[len(parameters) - 1]
        definition.__name__ = emit.__name__
        return intrinsic(definition)

    return wrap


def _at(builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(address, kind.as_pointer())


def _load(builder: Any, address: Any, element: Any) -> Any:
    return builder.load(_at(builder, address, ir.VectorType(element, LANES)), align=1)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_I32, len(order)), order))


def _splat(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, LANES), None)
    return _shuffle(builder, builder.insert_element(blank, value, _I32(0)), [0] * LANES)


@_primitive(words, types.int64)
def load_words(builder: Any, address: Any) -> Any:
    return _load(builder, address, _I64)


@_primitive(types.void, types.int64, words)
def store_words(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, _at(builder, address, _WORDS), align=1)


@_primitive(words, types.int64)
def fill_words(builder: Any, word: Any) -> Any:
    return _splat(builder, word)


@_primitive(types.int64, words)
def occupied(builder: Any, value: Any) -> Any:
    """One bit for each word that is not zero."""
    nonzero = builder.icmp_unsigned("!=", value, ir.Constant(_WORDS, None))
    return builder.zext(builder.bitcast(nonzero, ir.IntType(LANES)), _I64)


@_primitive(reals, types.float64)
def fill_reals(builder: Any, value: Any) -> Any:
    return _splat(builder, value)


@_primitive(reals, types.int64)
def load_float64(builder: Any, address: Any) -> Any:
    return _load(builder, address, _F64)


@_primitive(types.void, types.int64, reals)
def store_float64(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, _at(builder, address, _REALS), align=1)


@_primitive(reals, types.int64)
def load_float32(builder: Any, address: Any) -> Any:
    return builder.fpext(_load(builder, address, ir.FloatType()), _REALS)


@_primitive(reals, types.int64)
def load_int16(builder: Any, address: Any) -> Any:
    return builder.sitofp(_load(builder, address, ir.IntType(16)), _REALS)


@_primitive(reals, types.int64)
def load_uint8(builder: Any, address: Any) -> Any:
    return builder.uitofp(_load(builder, address, ir.IntType(8)), _REALS)


@_primitive(reals, flags, reals, reals)
def choose(builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    return builder.select(condition, if_true, if_false)


@_primitive(words, words, flags)
def tally(builder: Any, counts: Any, condition: Any) -> Any:
    """Add one to each word whose flag is set."""
    return builder.sub(counts, builder.sext(condition, _WORDS))


@_primitive(words, reals)
def whole_numbers(builder: Any, value: Any) -> Any:
    return builder.sext(builder.fptosi(value, ir.VectorType(_I32, LANES)), _WORDS)


@_primitive(types.int64, flags)
def count_true(builder: Any, condition: Any) -> Any:
    return builder.ctpop(builder.zext(builder.bitcast(condition, ir.IntType(LANES)), _I64))


@_primitive(types.float64, reals)
def total(builder: Any, value: Any) -> Any:
    """The sum of the lanes, by adding the upper half to the lower three times."""
    for half in (4, 2, 1):
        lower, upper = list(range(half)), list(range(half, 2 * half))
        value = builder.fadd(_shuffle(builder, value, lower), _shuffle(builder, value, upper))
    return builder.extract_element(value, _I32(0))


@_primitive(types.int64, types.int64)
def variable(builder: Any, value: Any) -> Any:
    """Hide that a number is a constant, or numba would compile the function that gets it once more."""
    return value


@_primitive(types.int64, types.int64)
def count_bits(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_primitive(types.int64, types.int64)
def lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, cgutils.false_bit)


@_primitive(types.int64, types.int64)
def bit_length(builder: Any, word: Any) -> Any:
    return builder.sub(_I64(64), builder.ctlz(word, cgutils.false_bit))


@_primitive(types.int64, types.float64)
def bits_of(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, _I64)


@_primitive(types.float64, types.int64)
def real_of(builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, _F64)


@_primitive(types.float64, types.float64)
def rounded(builder: Any, value: Any) -> Any:
    return _llvm(builder, "llvm.rint.f64", _F64, value)


@_primitive(types.void, types.int64)
def prefetch(builder: Any, address: Any) -> None:
    pointer = _at(builder, address, ir.IntType(8))
    _llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _I32(0), _I32(3), _I32(1))


@_primitive(types.int64, types.int64, types.int64)
def atomic_add(builder: Any, address: Any, amount: Any) -> Any:
    """Add to the integer at the address, and give what it was."""
    return builder.atomic_rmw("add", _at(builder, address, _I64), amount, "monotonic")


@_primitive(types.int64, types.int64, types.int64)
def atomic_swap(builder: Any, address: Any, value: Any) -> Any:
    return builder.atomic_rmw("xchg", _at(builder, address, _I64), value, "acquire")


@_primitive(types.int64, types.int64)
def atomic_load(builder: Any, address: Any) -> Any:
    return builder.load_atomic(_at(builder, address, _I64), "monotonic", 8)


@_primitive(types.void, types.int64, types.int64)
def atomic_store(builder: Any, address: Any, value: Any) -> None:
    builder.store_atomic(value, _at(builder, address, _I64), "release", 8)


def _pointer_to(kind: Any, element: Any) -> Any:
    return _primitive(types.CPointer(kind), types.int64)(
        lambda builder, address: _at(builder, address, element)
    )


# Each turns an address into a pointer that can be indexed.
int64s = _pointer_to(types.int64, _I64)
int32s = _pointer_to(types.int32, _I32)
uint16s = _pointer_to(types.uint16, ir.IntType(16))
uint8s = _pointer_to(types.uint8, ir.IntType(8))
float64s = _pointer_to(types.float64, _F64)


@intrinsic  # type: ignore[untyped-decorator]
def address_of(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, values[0]).data, _I64)

    return types.int64(array), generate
