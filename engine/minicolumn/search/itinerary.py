"""Which segments a search visits, and in which order.

The segments in memory come first, and give each probe a bar. The others are read in growing rounds, the most
promising first, and only while their boxes can still win.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from minicolumn.arrays import Flags, Integers, Reals
from minicolumn.index.reader import Reader
from minicolumn.search.bundles import Bundle, Bundler, SegmentForm, Share
from minicolumn.search.filters import Condition

# Tells which boxes can still win and are among so many best of some probe.
Promising = Callable[[Reals, int], Flags]

_GROWTH = 3  # of a round over the one before
_NUMBERING_BYTES = 9  # for each row, beside its segment's form


@dataclass
class _Start:
    """What the cache holds for a search. It is kept from call to call, until more segments come in."""

    form: SegmentForm
    sizes: dict[int, int]  # of all segments of the share, by their places in the snapshot
    resident: Bundle | None
    boxless: list[int]  # those that are not in memory, and have no box
    boxed: Integers  # the others that are not in memory
    boxes: Reals  # of those, as (segment, 2, feature)


def itinerary(
    reader: Reader,
    form: SegmentForm,
    conditions: tuple[Condition, ...],
    share: Share,
    promising: Promising,
    once: bool,
) -> Iterator[Bundle]:
    """Yield the bundles to search. Each must be searched before the next is asked for."""
    cache, name = reader.loader.cache, (reader.snapshot.record.stamp, conditions, share)
    if not isinstance(start := cache.bundle(reader.name, name), _Start):
        start = _start(reader, form, conditions, share)
        cache.keep_bundle(reader.name, name, start, start.resident.keys() if start.resident else ())
    if start.resident:
        yield start.resident
    waiting, boxes, chosen, most = start.boxed, start.boxes, start.boxless, 1
    while len(waiting) or chosen:
        picked = promising(boxes, most) if len(waiting) else np.empty(0, bool)
        if not (chosen := [*chosen, *waiting[picked].tolist()]):
            return
        fits = sum(start.sizes.values()) <= cache.budget
        if fits and not once and 2 * (len(waiting) - picked.sum()) < len(start.sizes):
            # Later calls would soon want the rest too, and need no boxes once all is in memory.
            chosen, picked = [*chosen, *waiting[~picked].tolist()], np.ones_like(picked)
        cache.drop_bundle(reader.name, name)
        bundler = Bundler(reader, start.form, conditions)
        yield from (
            [bundler.bundle(chosen, keep=True)] if fits else _through_a_window(bundler, chosen, start.sizes)
        )
        waiting, boxes, chosen, most = waiting[~picked], boxes[~picked], [], most * _GROWTH


def _start(reader: Reader, form: SegmentForm, conditions: tuple[Condition, ...], share: Share) -> _Start:
    """Choose the largest form in which all segments fit the budget, or else the smallest."""
    mine = {number: each for number, each in enumerate(reader.segments) if each.id % share.of == share.number}
    while True:
        sizes = {number: form.size(each) + _NUMBERING_BYTES * each.row_count for number, each in mine.items()}
        if sum(sizes.values()) <= reader.loader.cache.budget or (smaller := form.smaller()) is None:
            break
        form = smaller
    bundler = Bundler(reader, form, conditions)
    resident = [number for number in mine if bundler.is_at_hand(number)]
    absent = sorted(mine.keys() - set(resident))
    # A lone segment has no rival, so its box is not worth compiling a kernel for.
    boxes = {number: box for number in absent if (box := mine[number].meta.box) is not None and len(mine) > 1}
    return _Start(
        form,
        sizes,
        bundler.bundle(resident, keep=True) if resident else None,
        [number for number in absent if number not in boxes],
        np.array(list(boxes), np.int64),
        np.array(list(boxes.values())),
    )


def _through_a_window(bundler: Bundler, numbers: list[int], sizes: dict[int, int]) -> Iterator[Bundle]:
    """Yield segments that do not all fit the budget, a few at a time.

    Evicting the oldest would evict each segment just before its next turn. So those in the cache stay there.
    """
    cache = bundler.reader.loader.cache
    window = max(cache.budget // 4, *sizes.values())
    cache.make_room(window)
    groups: list[list[int]] = [[]]
    for number in numbers:
        if sum(sizes[other] for other in groups[-1]) + sizes[number] > window:
            groups.append([])
        groups[-1].append(number)
    for group in groups:
        keep = cache.used + sum(sizes[number] for number in group) + window <= cache.budget * 9 // 10
        bundle = bundler.bundle(group, keep)
        yield bundle
        bundle.loaded.clear()  # free it before the next one is read
