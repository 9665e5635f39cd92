"""Context wiring, for tokens: a code's winners are drawn from hashes of the latest tokens.

The units are cut into 16 bands, and a code has one winner in each. The winners form four levels of four,
which are drawn from the last token, the last two, the last four, and all tokens so far. Learning sets the
weights from each code to the next. So the weights within the first level hold the stored pairs, those within
the first two levels hold the triples, and then come the runs of five and the whole beginnings.

To recognise a token is to draw its code, and see up to which level the code before reaches it.

To recall a token, we use that each level's first winner spells the token's number, apart from a multiple of
the band's size. Each unit of that band that the present code reaches suggests a few tokens. The answer is the
lowest of them whose whole code is reached. The longest context that has an answer decides.

How often a run of tokens has come is kept in the same weights: see `sightings`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from minicolumn.arrays import Reals
from minicolumn.mac.kernels import sightings
from minicolumn.mac.kernels.sightings import RUNS, WINNERS, band_size
from minicolumn.mac.kernels.weights import (
    Net,
    Offsets,
    Sequences,
    Units,
    appended,
    borrowed,
    draw,
    has,
    is_stopped,
    link_few,
    mix,
)
from minicolumn.native.compiler import helper, inlined, kernel

LEVELS = 4
PER_LEVEL = WINNERS // LEVELS
END, START, UNKNOWN = 0, -1, -2  # stored tokens are numbered from 1
SHORTEST_RECALL = 1  # a single token says too little about what follows
_PAST = RUNS[-1] - 1


class Walk(NamedTuple):
    """The scratch of every kernel here: how far it has come along one sequence."""

    past: Offsets  # the latest tokens, the last one first
    beginning: Offsets  # one number, which is a hash of all tokens so far
    code: Units  # of the last token
    following: Units  # the code of the token that is being tried after it


@helper
def _new_walk() -> Walk:
    past, beginning = np.empty(_PAST, np.int64), np.empty(1, np.int64)
    return Walk(past, beginning, np.empty(WINNERS, np.int32), np.empty(WINNERS, np.int32))


@helper
def _begin(net: Net, walk: Walk) -> None:
    for back in range(_PAST):
        walk.past[back] = START
    walk.beginning[0] = net.seed
    _try(net, walk, np.int64(START))
    _take(walk, np.int64(START))


@inlined
def _context(net: Net, walk: Walk, level: int) -> int:
    if level == LEVELS - 1:
        return walk.beginning[0]  # type: ignore[no-any-return]
    key = net.seed
    for back in range((1 << level) - 1):
        key = mix(key, walk.past[back])
    return key


@helper
def _try(net: Net, walk: Walk, token: int | np.int64) -> None:
    """Draw the code that this token would have next."""
    band = band_size(net)
    for level in range(LEVELS):
        context, slot = _context(net, walk, level), level * PER_LEVEL
        walk.following[slot] = slot * band + (token + draw(context, slot, band)) % band
        key = mix(context, int(token))
        for other in range(slot + 1, slot + PER_LEVEL):
            walk.following[other] = other * band + draw(key, other, band)


@helper
def _take(walk: Walk, token: int | np.int64) -> None:
    """Step on to the token that was tried last."""
    for back in range(_PAST - 1, 0, -1):
        walk.past[back] = walk.past[back - 1]
    walk.past[0], walk.beginning[0] = token, mix(walk.beginning[0], int(token))
    for slot in range(WINNERS):
        walk.code[slot] = walk.following[slot]


@inlined
def _token(tokens: Units, at: int, end: int) -> np.int64:
    return np.int64(tokens[at] if at < end else END)


@inlined
def _reaches(net: Net, code: Units, level: int, slot: int, target: int) -> bool:
    """Tell whether the winners of `code` up to a level all reach the target, a unit of this slot's band."""
    # Long contexts come first, because their rows are the emptiest.
    source = (level + 1) * PER_LEVEL - 1
    while source >= 0 and (source == slot or has(net.weights, code[source], target)):
        source -= 1
    return source < 0


@helper
def _is_expected(net: Net, walk: Walk, level: int | np.int64) -> bool:
    """Tell whether the code reaches the tried one, up to a level."""
    slot = (int(level) + 1) * PER_LEVEL - 1
    while slot >= 0 and _reaches(net, walk.code, int(level), slot, walk.following[slot]):
        slot -= 1
    return slot < 0


@helper
def _levels_expecting(net: Net, walk: Walk) -> int:
    if _is_expected(net, walk, np.int64(LEVELS - 1)):
        return LEVELS
    level = np.int64(0)
    while level < LEVELS - 1 and _is_expected(net, walk, level):
        level += 1
    return int(level)


@kernel
def learn(net: Net, sequences: Sequences, counting: bool) -> None:
    """Store sequences of token numbers with their ends, and if `counting`, the sightings of their runs."""
    net, tokens, starts = borrowed(net), sequences.values, sequences.starts
    walk, longest = _new_walk(), 0
    for index in range(len(starts) - 1):
        longest = max(longest, starts[index + 1] - starts[index])
    seen = np.empty((longest + 1, len(RUNS)), np.uint8)
    for index in range(len(starts) - 1):
        first, end = starts[index], starts[index + 1]
        is_counted = counting and _look_up_sightings(net, walk, tokens[first:end], seen)
        _begin(net, walk)
        for at in range(first, end + 2):  # the end comes twice, so that the first leads on like any token
            if is_stopped(net):
                return
            token = _token(tokens, at, end)
            _try(net, walk, token)
            link_few(net, walk.code, walk.following)
            if is_counted and at <= end:
                sightings.add(net, walk.past, int(token), seen[at - first])
            _take(walk, token)


@helper
def _look_up_sightings(net: Net, walk: Walk, tokens: Units, seen: NDArray[np.uint8]) -> bool:
    """Fill `seen` for each token and the end, and tell whether the sequence is new.

    All counts are read before any is raised, so that a run counts once however often a sequence has it.
    """
    _begin(net, walk)
    levels = 0
    for at in range(len(tokens) + 1):
        if is_stopped(net):
            return False
        token = _token(tokens, at, len(tokens))
        _try(net, walk, token)
        levels = _levels_expecting(net, walk)
        sightings.look_up(net, walk.past, int(token), levels, seen[at])
        _take(walk, token)
    return levels < LEVELS


@kernel
def recognise(net: Net, sequences: Sequences, whole: bool, counting: bool) -> Reals:
    """Give each token's familiarity. The last token of a `whole` sequence is only as familiar as its end.

    A token of a stored beginning has 1. Any other is rated by its sightings if `counting`, and else by the
    share of the levels that expect it.
    """
    net, tokens, starts = borrowed(net), sequences.values, sequences.starts
    walk, seen, familiarity = _new_walk(), np.empty(len(RUNS), np.uint8), np.empty(len(tokens))
    for index in range(len(starts) - 1):
        end = starts[index + 1]
        _begin(net, walk)
        for at in range(starts[index], end + whole):
            if is_stopped(net):
                return familiarity
            token = _token(tokens, at, end)
            _try(net, walk, token)
            levels = 0 if token == UNKNOWN else _levels_expecting(net, walk)
            value = levels / LEVELS
            if counting and token != UNKNOWN and levels < LEVELS:
                sightings.look_up(net, walk.past, int(token), levels, seen)
                value = sightings.familiarity(seen)
            if at < end:
                familiarity[at] = value
            else:
                familiarity[end - 1] = min(familiarity[end - 1], value)
            _take(walk, token)
    return familiarity


@kernel
def codes_of(net: Net, tokens: Units) -> Units:
    """Give the codes of one sequence, a row for each token. They do not depend on the weights."""
    walk, codes = _new_walk(), np.empty((len(tokens), WINNERS), np.int32)
    _begin(net, walk)
    for at in range(len(tokens)):
        _try(net, walk, np.int64(tokens[at]))
        _take(walk, np.int64(tokens[at]))
        for slot in range(WINNERS):
            codes[at, slot] = walk.code[slot]
    return codes


@helper
def _leads_on(net: Net, code: Units, level: int) -> bool:
    """Tell whether a code has a successor. A context with very many successors also reaches codes with none."""
    slot, band = level * PER_LEVEL, band_size(net)
    unit = slot * band
    while unit < (slot + 1) * band and not _reaches(net, code, level, slot, unit):
        unit += 1
    return unit < (slot + 1) * band


@helper
def _next_token(net: Net, walk: Walk, known: int) -> int:
    """Give the lowest of the `known` tokens that the longest possible context expects, or UNKNOWN."""
    band = band_size(net)
    for level in range(LEVELS - 1, SHORTEST_RECALL - 1, -1):
        slot = level * PER_LEVEL
        place = draw(_context(net, walk, level), slot, band)
        best = known + 1
        for remainder in range(band):
            if remainder >= best or is_stopped(net):
                break
            if _reaches(net, walk.code, level, slot, slot * band + place):
                for token in range(remainder, best, band):
                    _try(net, walk, token)
                    if _is_expected(net, walk, level) and _leads_on(net, walk.following, level):
                        best = token
                        break
            place = place + 1 if place + 1 < band else 0
        if best <= known:
            return best
    return UNKNOWN


@kernel
def complete(net: Net, prompts: Sequences, known: int, steps: int) -> tuple[Units, Offsets]:
    """Give up to `steps` tokens after each prompt, then END if the sequence ends there, and their starts."""
    net, tokens, starts = borrowed(net), prompts.values, prompts.starts
    found, offsets = np.empty(0, np.int32), np.zeros(len(starts), np.int64)
    walk, one, used = _new_walk(), np.empty(1, np.int32), 0
    for index in range(len(starts) - 1):
        _begin(net, walk)
        end = starts[index + 1]
        for at in range(starts[index], end + steps + 1):
            if is_stopped(net):
                return found, offsets
            token = np.int64(tokens[at]) if at < end else _next_token(net, walk, known)
            if at >= end:
                if token == UNKNOWN or (at == end + steps and token != END):
                    break
                one[0] = token
                found = appended(found, used, one)
                used += 1
                if token == END:
                    break
            _try(net, walk, token)
            _take(walk, token)
        offsets[index + 1] = used
    return found[:used], offsets
