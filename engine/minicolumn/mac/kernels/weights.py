"""What every wiring does with a matrix of binary weights: set them, and sum or intersect their rows.

A mac has modules of units, and a code is one winning unit in each of some modules. The matrix has a row for
each source and a bit for each target unit, packed into 64-bit words. To learn a step is to set the weight from
every unit of one code to every unit of the next (`link`). To recall it is to find the units that all of the
first code reaches (`reached`), or most of it (`summed`). Weights are never cleared, so a stored step is always
reached. What grows as the mac fills is the chance that other units are reached too; these are the strays.

Nothing here is random: each draw is a hash of the seed and the data (`mix`, `draw`).
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from minicolumn.native.compiler import helper, inlined, kernel
from minicolumn.native.simd import (
    address_of,
    atomic_load,
    count_bits,
    fill_words,
    int64s,
    load_words,
    lowest_bit,
    store_words,
)

VECTOR_BYTES = 64  # rows are padded to a multiple of this

Words = NDArray[np.uint64]
Units = NDArray[np.int32]
Counts = NDArray[np.uint16]
Offsets = NDArray[np.int64]


class Net(NamedTuple):
    """A mac as the kernels see it. Rows for the units come first, then any rows for inputs."""

    weights: Words
    own: Words  # for each module its units, then an empty row for sources outside the mac
    modules: int
    units: int  # in each module
    seed: int
    random: bool  # the paper's rule
    sizes: Offsets  # inputs in the smallest and the largest stored frame
    stop: Offsets  # one number, which is set when the caller is interrupted


class Sequences(NamedTuple):
    """Sequences of frames or codes, laid end to end."""

    values: Units
    frames: Offsets  # where each frame starts in `values`, and where the last ends
    starts: Offsets  # likewise for each sequence in `frames`


# 64 counters, one for each bit of a word. LLVM does not vectorise these two loops by itself.
_LANES, _BITS = ir.VectorType(ir.IntType(16), 64), ir.VectorType(ir.IntType(1), 64)


def _counters(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _LANES.as_pointer()), [arguments[1]])


@intrinsic  # type: ignore[untyped-decorator]
def add_bits(_: Any, counts: Any, word: Any, rows: Any) -> Any:
    """Add the bits of a tuple of words to a word's counters."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _counters(context, builder, signature, arguments)
        sums = builder.load(pointer, align=2)
        for row in range(len(rows)):
            bits = builder.bitcast(builder.extract_value(arguments[2], row), _BITS)
            sums = builder.add(sums, builder.zext(bits, _LANES))
        builder.store(sums, pointer, align=2)

    return types.void(counts, types.int64, rows), generate


@intrinsic  # type: ignore[untyped-decorator]
def at_least(_: Any, counts: Any, word: Any, threshold: Any) -> Any:
    """Give a bit for each of a word's counters that reaches the threshold."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_counters(context, builder, signature, arguments), align=2)
        one = builder.insert_element(_LANES(None), arguments[2], ir.IntType(32)(0))
        limits = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned(">=", values, limits), ir.IntType(64))

    return types.int64(counts, types.int64, types.uint16), generate


@intrinsic  # type: ignore[untyped-decorator]
def borrowed(_: Any, record: Any) -> Any:
    """Give a kernel's tuple argument with arrays that are not reference-counted. Python keeps them alive.

    numba would count them atomically at every call that passes them on, many times a step.
    """

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        result = arguments[0]
        for place, kind in enumerate(record):
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder, builder.extract_value(result, place))
                array.meminfo = array.meminfo.type(None)
                result = builder.insert_value(result, array._getvalue(), place)
        return result

    return record(record), generate


@inlined
def mix(state: int, value: int) -> int:
    """Hash a value into a state (SplitMix64's finaliser). All of a mac's randomness comes from here."""
    z = np.uint64(state) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(value) + np.uint64(0x632BE59BD9B4E019)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z ^ (z >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def draw(key: int, module: int, choices: int) -> int:
    """Give a number below `choices` that depends on the key and the module alone."""
    return ((mix(key, module) & 0xFFFFFFFF) * choices) >> 32


@helper
def mix_all(key: int, values: Units) -> int:
    for value in values:
        key = mix(key, value)
    return mix(key, -1)


@inlined
def frame_at(sequences: Sequences, frame: int) -> Units:
    return sequences.values[sequences.frames[frame] : sequences.frames[frame + 1]]


@inlined
def module_of(units: int, unit: int) -> int:
    return np.int64(np.uint32(unit) // np.uint32(units))  # type: ignore[return-value]


@inlined
def has(weights: Words, source: int, target: int) -> bool:
    return bool((weights[source, target >> 6] >> np.uint64(target & 63)) & np.uint64(1))


@inlined
def set_weight(weights: Words, source: int, target: int) -> None:
    weights[source, target >> 6] |= np.uint64(1) << np.uint64(target & 63)


@inlined
def is_stopped(net: Net) -> bool:
    """Tell whether the caller was interrupted. Kernels ask at each step; what they return then is not used."""
    return bool(atomic_load(address_of(net.stop)))


@inlined
def note_size(net: Net, size: int) -> None:
    net.sizes[0] = min(net.sizes[0], size) if net.sizes[0] else size
    net.sizes[1] = max(net.sizes[1], size)


@helper
def drawn_code(units: int, modules: Units, key: int) -> Units:
    code = np.empty(len(modules), np.int32)
    for slot in range(len(modules)):
        code[slot] = modules[slot] * units + draw(key, modules[slot], units)
    return code


@helper
def link_few(net: Net, sources: Units, targets: Units) -> None:
    """Do what `link` does one weight at a time, which is quicker where the targets are few for a row's width."""
    for source in sources:
        first = module_of(net.units, source) * net.units
        for target in targets:
            if not first <= target < first + net.units:
                set_weight(net.weights, source, target)


@helper
def link(net: Net, sources: Units, targets: Units, first_row: int, spare_row: Words) -> None:
    """Set the weight from each source to each target, except inside a module. Sources count from `first_row`."""
    width, wanted = net.weights.shape[1] * 8, address_of(spare_row)
    rows, masks = address_of(net.weights) + first_row * width, address_of(net.own)
    for at in range(0, width, VECTOR_BYTES):
        store_words(wanted + at, fill_words(0))
    for slot in range(len(targets)):
        int64s(wanted)[targets[slot] >> 6] |= 1 << (targets[slot] & 63)
    for slot in range(len(sources)):
        row = rows + sources[slot] * width
        own = masks + (net.modules if first_row else module_of(net.units, sources[slot])) * width
        for at in range(0, width, VECTOR_BYTES):
            store_words(row + at, load_words(row + at) | (load_words(wanted + at) & ~load_words(own + at)))


@kernel
def summed(weights: Words, sources: Units) -> Counts:
    """Count for each unit how many of the sources reach it."""
    counts = np.zeros(weights.shape[1] * 64, np.uint16)
    fives = len(sources) - len(sources) % 5  # five rows share one load and store of the counters
    for at in range(0, fives, 5):
        a, b, c, d, e = sources[at], sources[at + 1], sources[at + 2], sources[at + 3], sources[at + 4]
        for word in range(weights.shape[1]):
            words = weights[a, word], weights[b, word], weights[c, word], weights[d, word], weights[e, word]
            add_bits(counts, word, words)
    for at in range(fives, len(sources)):
        for word in range(weights.shape[1]):
            add_bits(counts, word, (weights[sources[at], word],))
    return counts


@helper
def reached(net: Net, code: Units) -> Units:
    """Give the units, in rising order, that the whole code reaches. A unit's own module counts as reaching it."""
    width = net.weights.shape[1] * 8
    common = np.full((1, net.weights.shape[1]), ~np.uint64(0))
    for source in code:
        row = address_of(net.weights) + source * width
        # A lone unit has no evidence at all about its own module.
        own = address_of(net.own) + (module_of(net.units, source) if len(code) > 1 else net.modules) * width
        for at in range(0, width, VECTOR_BYTES):
            kept = address_of(common) + at
            store_words(kept, load_words(kept) & (load_words(row + at) | load_words(own + at)))
    return listed(common)


@kernel
def listed(rows: Words) -> Units:
    """Give the positions of the set bits of each row in turn."""
    count = 0
    for packed in rows.flat:
        count += count_bits(np.int64(packed))
    found = np.empty(count, np.int32)
    count = 0
    for row in range(len(rows)):
        for word in range(rows.shape[1]):
            bits = np.int64(rows[row, word])
            while bits:
                found[count] = word * 64 + lowest_bit(bits)
                count += 1
                bits &= bits - 1
    return found


@helper
def appended(values: Units, used: int, more: Units) -> Units:
    """Put `more` after the first `used` values, in a larger array if need be."""
    if used + len(more) > len(values):
        larger = np.empty(2 * (used + len(more)), np.int32)
        for place in range(used):
            larger[place] = values[place]
        values = larger
    for place in range(len(more)):
        values[used + place] = more[place]
    return values
