"""The postings in SQL are ordinary roaring bitmaps, and the kernel's vote bounds come from them."""

import numba
import numpy as np
import pytest
import sqlalchemy as sa
from pyroaring import BitMap

from minicolumn.native.heaps import Heaps
from minicolumn.native.octets import TABLE_BYTES
from minicolumn.native.records import LINE, furnish
from minicolumn.native.simd import address_of, flag, uint16s, variable
from minicolumn.search.bundles import Bundler
from minicolumn.vectors.kernels import layout
from minicolumn.vectors.kernels.comparing import open_job, use_heaps
from minicolumn.vectors.kernels.counting import count_misses
from minicolumn.vectors.kernels.visiting import open_pair, prepare
from minicolumn.vectors.matching import Matching
from minicolumn.vectors.measure import measure_for


@numba.njit
def kernel_misses(table, query, metric, best, progress, scratch, out):
    """Each row's bound, by the calls that a search makes."""
    job = open_job(
        address_of(scratch), address_of(query), address_of(metric), len(query), variable(layout.VOTES)
    )
    use_heaps(job, address_of(best))
    job.bundled, job.segment, job.counts_unions = address_of(table), table[0]["segment"], 1
    furnish(job.misses, layout.TABLE_ROOMS, len(query))
    address, start = address_of(scratch) + len(scratch) // 2, layout.progress_at(address_of(progress))
    pair = open_pair(job, address, variable(0), start, variable(0))
    prepare(job, pair, len(out) // 64)
    for strip in range(len(out) // 64):
        count_misses(job, pair, strip >> 6, 1 << (strip & 63), job.listed, flag(False))
        for row in range(64):
            out[64 * strip + row] = pair.sure + uint16s(job.listed + LINE)[row]


def test_vote_bounds_from_sql_and_pyroaring_match_the_kernel(db):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(9000, 70)), rng.integers(0, 2, 9000), np.full(9000, 3)])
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

    misses = np.zeros(9024, int)
    index.query(query)  # which builds the unions
    with index._index.reader() as reader:
        measure = measure_for(Matching(), reader)
        bundle = Bundler(reader, measure.form, ()).bundle([0], keep=True)
        probe, heaps = measure.plain_probes(query, 1)[0], Heaps(1, 1, 0, None, None)
        scratch = np.zeros(2 * layout.scratch_size(len(probe), 1), np.uint8)
        kernel_misses(
            bundle.table, probe, measure._metric, heaps.state, np.zeros(2, np.int64), scratch, misses
        )
        positions = reader.places(0).rows
    counted = np.count_nonzero(query == query) - misses[:9000]
    # Where tables are short, neighbouring buckets may share a code.
    assert (counted == bounds if TABLE_BYTES == 64 else counted >= bounds).all()
    votes = (np.abs(rows - query) <= reaches).sum(axis=1)[positions]
    assert (bounds >= votes).all() and (bounds - votes).mean() == pytest.approx(2, abs=1.5)
