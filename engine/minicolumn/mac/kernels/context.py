"""Context wiring, for tokens: a code's winners are drawn from hashes of the latest tokens.

A code has four levels of four winners, drawn from the last 1, 2 and 4 tokens and from all so far. So the
weights within the first level hold the stored pairs, those within the first two the triples, then runs of
five, then whole beginnings. Each level's first winner spells the token's number, which lets recall read it.
"""

import numpy as np
from numpy.typing import NDArray

from minicolumn.mac.kernels.weights import Net, Offsets, Units, appended, draw, has, link, mix
from minicolumn.native.compiler import helper, inlined, kernel

LEVELS, PER_LEVEL = 4, 4
WINNERS = LEVELS * PER_LEVEL
END, START, UNKNOWN = 0, -1, -2  # stored tokens are numbered from 1
SHORTEST_RECALL = 1  # a single token says too little about what follows


@helper
def _history(net: Net) -> Offsets:
    """The last three tokens and a hash of all, as they are before a sequence."""
    history = np.full(4, START)
    history[3] = net.seed
    return history


@inlined
def _push(history: Offsets, token: int) -> None:
    history[0], history[1], history[2], history[3] = token, history[0], history[1], mix(history[3], token)


@helper
def _context(net: Net, history: Offsets, level: int) -> int:
    if level == LEVELS - 1:
        return history[3]  # type: ignore[no-any-return]
    key = net.seed
    for back in range((1 << level) - 1):
        key = mix(key, history[back])
    return key


@inlined
def _band(net: Net) -> int:
    """The units that each winner is drawn from: one module, or several in a mac with modules to spare."""
    return net.modules // WINNERS * net.units


@helper
def _encode(net: Net, history: Offsets, token: int, code: Units) -> None:
    band = _band(net)
    for level in range(LEVELS):
        context, slot = _context(net, history, level), level * PER_LEVEL
        code[slot] = slot * band + (token + draw(context, slot, band)) % band
        key = mix(context, token)
        for other in range(slot + 1, slot + PER_LEVEL):
            code[other] = other * band + draw(key, other, band)


@helper
def _opening(net: Net, history: Offsets) -> Units:
    code = np.empty(WINNERS, np.int32)
    _encode(net, history, START, code)
    _push(history, START)
    return code


@helper
def _reaches(net: Net, code: Units, level: int, slot: int, target: int) -> bool:
    """Whether the winners of `code` up to a level all reach the target, a unit of this slot's band."""
    # Long contexts first: their rows are the emptiest.
    source = (level + 1) * PER_LEVEL - 1
    while source >= 0 and (source == slot or has(net.weights, code[source], target)):
        source -= 1
    return source < 0


@helper
def _linked(net: Net, code: Units, following: Units, level: int) -> bool:
    slot = (level + 1) * PER_LEVEL - 1
    while slot >= 0 and _reaches(net, code, level, slot, following[slot]):
        slot -= 1
    return slot < 0


@kernel
def learn(net: Net, tokens: Units, starts: Offsets) -> NDArray[np.int32]:
    """Store sequences with their starts and ends. Gives each token's code."""
    codes = np.empty((len(tokens), WINNERS), np.int32)
    endings = np.empty(
        (2, WINNERS), np.int32
    )  # the end comes twice, so that the first leads on like any token
    for index in range(len(starts) - 1):
        history = _history(net)
        code = _opening(net, history)
        for at in range(starts[index], starts[index + 1] + 2):
            past = at - starts[index + 1]
            token, following = tokens[at] if past < 0 else END, codes[at] if past < 0 else endings[past]
            _encode(net, history, token, following)
            if not _linked(net, code, following, LEVELS - 1):
                link(net, code, following, 0)
            _push(history, token)
            code = following
    return codes


@helper
def _levels_linked(net: Net, code: Units, following: Units) -> int:
    level = 0
    while level < LEVELS and _linked(net, code, following, level):
        level += 1
    return level


@kernel
def recognise(
    net: Net, tokens: Units, starts: Offsets, whole: bool, familiarity: NDArray[np.float64]
) -> NDArray[np.int32]:
    """Each token's code. `familiarity` gets the share of levels that expect it.

    The last token of a `whole` sequence is only as familiar as the end after it.
    """
    codes = np.empty((len(tokens), WINNERS), np.int32)
    ending = np.empty(WINNERS, np.int32)
    for index in range(len(starts) - 1):
        history = _history(net)
        code = _opening(net, history)
        for at in range(starts[index], starts[index + 1]):
            _encode(net, history, tokens[at], codes[at])
            levels = 0 if tokens[at] == UNKNOWN else _levels_linked(net, code, codes[at])
            _push(history, tokens[at])
            code = codes[at]
            if whole and at == starts[index + 1] - 1:
                _encode(net, history, END, ending)
                levels = min(levels, _levels_linked(net, code, ending))
            familiarity[at] = levels / LEVELS
    return codes


@helper
def _leads_on(net: Net, code: Units, level: int) -> bool:
    """Whether a code has a successor. A context with thousands of successors also reaches codes that have none."""
    slot, band = level * PER_LEVEL, _band(net)
    unit = slot * band
    while unit < (slot + 1) * band and not _reaches(net, code, level, slot, unit):
        unit += 1
    return unit < (slot + 1) * band


@helper
def _next_token(net: Net, history: Offsets, code: Units, known: int, trial: Units) -> int:
    """The lowest-numbered token that the longest possible context expects, or UNKNOWN."""
    band = _band(net)
    for level in range(LEVELS - 1, SHORTEST_RECALL - 1, -1):
        slot = level * PER_LEVEL
        place = draw(_context(net, history, level), slot, band)
        best = known + 1
        for remainder in range(band):
            if remainder >= best:
                break
            if _reaches(net, code, level, slot, slot * band + place):
                for token in range(remainder, best, band):
                    _encode(net, history, token, trial)
                    if _linked(net, code, trial, level) and _leads_on(net, trial, level):
                        best = token
                        break
            place = place + 1 if place + 1 < band else 0
        if best <= known:
            return best
    return UNKNOWN


@kernel
def complete(net: Net, tokens: Units, starts: Offsets, known: int, steps: int) -> tuple[Units, Offsets]:
    """Up to `steps` tokens after each prompt, and then END if the sequence ends there."""
    found, offsets = np.empty(0, np.int32), np.zeros(len(starts), np.int64)
    trial, one = np.empty(WINNERS, np.int32), np.empty(1, np.int32)
    used = 0
    for index in range(len(starts) - 1):
        history = _history(net)
        code = _opening(net, history)
        stop = starts[index + 1]
        for at in range(starts[index], stop + steps + 1):
            token = tokens[at] if at < stop else _next_token(net, history, code, known, trial)
            if at >= stop:
                if token == UNKNOWN or (at == stop + steps and token != END):
                    break
                one[0] = token
                found = appended(found, used, one)
                used += 1
                if token == END:
                    break
            _encode(net, history, token, code)
            _push(history, token)
        offsets[index + 1] = used
    return found[:used], offsets
