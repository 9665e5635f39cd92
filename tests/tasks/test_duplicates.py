"""Finding rows that are stored more than once."""

import numpy as np
import pytest

import cleaning_twin
import minicolumn
import twin
from minicolumn import ArgumentError, LimitError


def indexed(db, rows, **roles):
    index = db.create_vectors(**roles)
    index.add(rows)
    return index


def pairs_of(found):
    table = found.to_arrow()
    return list(zip(table["id"].to_pylist(), table["other_id"].to_pylist(), strict=True))


def assert_same(found, pairs, group):
    assert pairs_of(found) == sorted(pairs, key=lambda pair: (group[pair[0]], pair))
    assert found.to_arrow()["group"].to_pylist() == [group[one] for one, _ in pairs_of(found)]
    sizes = np.bincount(list(group.values()))
    assert found.groups().to_pylist() == [
        {"id": row, "group": group[row], "size": sizes[group[row]]}
        for row in sorted(group, key=lambda row: (group[row], row))
    ]
    assert found.extra_ids.tolist() == sorted(row for row in group if group[row] != row)
    assert found.group_count == len(set(group.values()))


@pytest.mark.parametrize("min_votes, k", [(2, 1), (3, 2), (3, 500), (4, 10)])
def test_votes_equal_the_twin(lite, min_votes, k):
    stored = twin.random_table(np.random.default_rng(k), ["small", "small", "text", "small"], 140, 0.1)
    index = indexed(lite, stored)
    spreads = twin.spreads_of(index)

    def rank(row, other):
        table = {name: [cell] for name, cell in zip(stored, other, strict=True)}
        (votes,), (distance,) = twin.compare(table, dict(zip(stored, row, strict=True)), spreads, radius=0)
        return (-votes, distance) if votes >= min_votes else None

    expected = cleaning_twin.duplicates(list(zip(*stored.values(), strict=True)), rank, k)
    assert_same(index.duplicates(k, min_votes=min_votes), *expected)


@pytest.mark.parametrize("options", [{}, {"measure": "l1"}, {"measure": "l2"}])
def test_a_distance_has_to_hold_from_both_rows(lite, options):
    stored = twin.random_table(np.random.default_rng(0), ["tenths", "tenths", "text"], 150, 0.15)
    index, power = indexed(lite, stored), 2 if options.get("measure") == "l2" else 1
    spreads = twin.spreads_of(index)

    def rank(*rows):
        one, other = (dict(zip(stored, row, strict=True)) for row in rows)
        sums = [
            sum(cleaning_twin.terms(*pair, spreads, power).values()) for pair in [(one, other), (other, one)]
        ]
        has_vote = options or any(cell is not None for cell in rows[0])
        return 0 if max(sums) ** (1 / power) <= 0.3 and has_vote else None

    expected = cleaning_twin.duplicates(list(zip(*stored.values(), strict=True)), rank, 150)
    assert_same(index.duplicates(150, max_distance=0.3, **options), *expected)


@pytest.mark.parametrize("options", [{}, {"min_score": 0.5, "k": 2}, {"min_score": 1}])
def test_sets_equal_the_twin(lite, options):
    rng = np.random.default_rng(0)
    sets = [[f"t{n}" for n in rng.choice(9, rng.integers(0, 7), replace=False)] for _ in range(150)]
    index = lite.create_sets()
    index.add(sets)

    def rank(one, other):
        score = len(one & other) / max(len(one | other), 1)
        return -score if score >= options.get("min_score", 0.8) else None

    found = index.duplicates(**options)
    assert_same(found, *cleaning_twin.duplicates(list(map(frozenset, sets)), rank, options.get("k", 10)))
    scores = [-rank(set(sets[one]), set(sets[other])) for one, other in pairs_of(found)]
    assert found.to_arrow()["score"].to_pylist() == pytest.approx(scores)


@pytest.mark.parametrize("people, repeated, typos", [(2000, 600, 4), (6000, 3, 2), (12, 1, 1)])
def test_the_default_finds_records_with_typos(lite, people, repeated, typos):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, [8, 300, 900, 2000, 200, 3000, 10**5, 10**6, 1500], (people, 9))
    again = rows[:repeated].copy()
    for row in again:
        row[rng.choice(9, rng.integers(1, typos + 1), replace=False)] += 10**7 + rng.integers(10**6)
    found = indexed(lite, np.vstack([rows, again])).duplicates()
    assert pairs_of(found) == [(row, people + row) for row in range(repeated)]
    assert 3 < found.min_votes <= 9 - typos


@pytest.mark.parametrize(
    "options",
    [
        {"min_votes": 3},
        {"min_votes": 4},
        {"min_votes": 5, "within": {"1": 1}},
        {"min_votes": 7, "weights": {"2": 3, "3": 0, "4": 2}},
        {"min_votes": 6, "within": {"1": 30}},
    ],
)
def test_ruling_rows_out_by_sorting_loses_no_pair(lite, options):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 40, (6000, 6)).astype(float)
    rows[3000:] = np.where(rng.random((3000, 6)) < 0.5, rows[:3000], rows[3000:])
    rows[rng.random(rows.shape) < 0.05] = np.nan
    rows = rows[
        np.sort(np.unique(np.nan_to_num(rows[:, [0, 1, 3, 4, 5]], nan=-1), axis=0, return_index=True)[1])
    ]
    index = indexed(lite, rows)
    hits = index.query(rows, k=60, radius=0, **options)
    assert hits.found.max() < 60
    expected = {
        (one, other) for one, others in enumerate(hits.rows.tolist()) for other in others if other > one
    }
    assert len(expected) > 10
    assert set(pairs_of(index.duplicates(60, **options))) == expected


def test_the_default_takes_only_identical_rows_where_near_ones_are_common(lite):
    grid = np.indices((3,) * 6).reshape(6, -1).T.astype(float)
    grid[5, :4] = np.nan
    found = indexed(lite, np.vstack([grid, grid[[5, 9]]])).duplicates()
    assert (pairs_of(found), found.min_votes) == ([(5, 729), (9, 730)], None)
    assert found.to_arrow()["votes"].to_pylist() == [2, 6]


def test_a_crowd_gives_a_pair_for_each_row_and_hides_no_other_match(lite):
    index = lite.create_vectors()
    for _ in range(2):
        index.add(np.repeat([[1, 1, 1], [1, 1, 2], [7, 8, 9]], 10_000, axis=0))
    found = index.duplicates(min_votes=2)
    assert (len(found), found.group_count) == (60_000 - 2, 2)
    assert (0, 10_000) in pairs_of(found)


def test_ids_filters_weights_and_deleting_the_extra_rows(db):
    rows = {
        "key": list("abcde"),
        "name": ["ann", "bo", "ann", "ann", "bo"],
        "height": [170, 180, 170, 171, 150],
    }
    index = indexed(db, rows | {"batch": [1, 1, 2, 2, 2]}, id="key", keep="batch")
    assert index.duplicates().to_arrow().to_pylist() == [
        {"id": "a", "other_id": "c", "votes": 2, "distance": 0, "group": "a"}
    ]
    assert pairs_of(index.duplicates(within={"height": 1})) == [("a", "c"), ("a", "d")]
    assert pairs_of(index.duplicates(within={"height": 1}, where="batch = 2")) == [("c", "d")]
    by_name = index.duplicates(weights={"height": 0})
    assert pairs_of(by_name) == [("a", "c"), ("a", "d"), ("b", "e")]
    assert index.delete(by_name.extra_ids) == 3
    assert len(index.duplicates(weights={"height": 0})) == 0


def test_an_empty_index_has_no_duplicates(lite):
    for index in (lite.create_vectors("rows"), lite.create_sets("sets")):
        found = index.duplicates()
        assert (len(found), len(found.groups()), len(found.extra_ids)) == (0, 0, 0)


def test_refusals(tmp_path):
    with minicolumn.connect(tmp_path / "a.db", memory="4MB") as db:
        index = indexed(db, {"same": np.zeros(3000), "n": np.arange(3000)})
        with pytest.raises(LimitError, match="more pairs than the memory budget holds"):
            index.duplicates(100, min_votes=1)
        with pytest.raises(ArgumentError, match="max_distance"):
            index.duplicates(measure="l2")
