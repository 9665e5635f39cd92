"""The postings in SQL are ordinary roaring bitmaps, and the kernel's vote bounds come from them."""

import numba
import numpy as np
import pytest
import sqlalchemy as sa
from pyroaring import BitMap

from minicolumn.native.simd import address_of, fill_words, int32s, occupied, store_words, variable
from minicolumn.search.bundles import ALL_SEGMENTS, bundles
from minicolumn.vectors.kernels import counting
from minicolumn.vectors.matching import Matching
from minicolumn.vectors.measure import measure_for


@numba.njit
def kernel_misses(table, query, metric, scratch, out):
    """Each row's bound, by the calls that a search makes."""
    segment, width, allowed = table[0], len(query), variable(1000)
    planes = address_of(scratch)
    plan, chosen = planes + 4096, planes + 2048
    counting.begin_plan(plan, 1000)
    for step in range(0, width, counting.PLAN_STEP):
        counting.extend_plan(
            segment, address_of(query), address_of(metric), width, step, np.inf, plan, planes
        )
    counting.end_plan(plan, 1000)
    for tile in range(segment["tiles"]):
        counting.begin_count(allowed, planes)
        unions, nothing = segment["unions"] + tile * segment["tile_bytes"], variable(0)
        alive = counting.count_misses(unions, plan, fill_words(-1), allowed, planes, nothing, nothing)
        while occupied(alive):
            level, misses = counting.fewest_misses(alive, allowed, planes)
            alive = alive & ~level
            store_words(chosen, level)
            for bit in range(512):
                if int32s(chosen)[bit >> 5] >> (bit & 31) & 1:
                    out[512 * tile + bit] = misses + int32s(plan)[counting.SURE_MISSES]


def test_vote_bounds_from_sql_and_pyroaring_match_the_kernel(db):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(9000, 70)), rng.integers(0, 2, 9000), np.arange(9000) // 900])
    rows[:, :5][rng.random((9000, 5)) < 0.2] = np.nan
    index, query = db.create_vectors("t"), rows[7] + 0.01
    index.add(rows)
    reaches = np.array([feature.spread for feature in index.features]) * (1 + 1e-9)

    bounds, forms = np.zeros(9000, int), set()
    with db._store.reading() as connection:
        postings = connection.execute(
            sa.text("SELECT feature, low, high, count, bitmap FROM minicolumn_postings")
        )
        for feature, low, high, count, blob in postings:
            bitmap = BitMap.deserialize(bytes(blob))
            assert len(bitmap) == count
            forms |= {
                name for name, n in bitmap.get_statistics().items() if name.endswith("_containers") and n
            }
            if abs(query[feature] - min(max(query[feature], low), high)) <= reaches[feature]:
                bounds[list(bitmap)] += 1
    assert {"n_array_containers", "n_bitset_containers", "n_run_containers"} <= forms

    misses = np.zeros(9216, int)
    with index._index.reader() as reader:
        measure = measure_for(Matching(), reader)
        (bundle,) = bundles(reader, measure.form, (), ALL_SEGMENTS)
        kernel_misses(
            bundle.table, measure.plain_probes(query, 1)[0], measure._metric, np.zeros(4096, np.int64), misses
        )
        positions = reader.places(0).rows
    assert (np.count_nonzero(query == query) - misses[:9000] == bounds).all()
    votes = (np.abs(rows - query) <= reaches).sum(axis=1)[positions]
    assert (bounds >= votes).all() and (bounds - votes).mean() == pytest.approx(2, abs=1.5)
