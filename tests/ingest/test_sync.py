"""`sync` makes an index equal to a table, whatever happened to either before."""

import csv
import datetime
import itertools
import os
import random
import sys
import threading

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

import minicolumn
from minicolumn import ArgumentError, InputError, NotFoundError, ReadOptions
from minicolumn.store import postgresql_tables
from states import QUERIES, Child, rows_of, segments_of, sql

COLUMNS = ["id", "x", "y", "colour", "label", "note"]
CREATE = "CREATE TABLE t (id integer PRIMARY KEY, x float8, y bigint, colour text, label text, note text)"
ROLES = {"label": "label", "keep": "note"}
VALUES = {
    "x": st.sampled_from([None, 0.0, -0.0, 0.1, -0.1, 7.25, 1e300]),
    "y": st.sampled_from([None, 0, 1, -1, 2**32, 2**32 + 1]),
    "colour": st.sampled_from([None, "red", "Red", "blue"]),
    "label": st.sampled_from([None, "cat", "dog"]),
    "note": st.sampled_from([None, "a", 'a,"b"\nc', "é"]),
}


def fill(url, count=40):
    sql(url, CREATE)
    rows = (
        f"({n}, {n / 4}, {n * 11 % 53}, '{['red', 'blue'][n % 2]}', 'c{n % 3}', 'n{n}')" for n in range(count)
    )
    sql(url, f"INSERT INTO t VALUES {', '.join(rows)}")


def table_of(url):
    return [tuple(row) for row in sql(url, "SELECT * FROM t ORDER BY id")]


def held_by(index):
    return sorted(
        ((int(row["id"]), *map(row.get, COLUMNS[1:])) for row in rows_of(index)), key=lambda row: row[0]
    )


def counts(result):
    return result.added, result.updated, result.removed, result.unchanged


def die_within_sync(url, calls):
    """Sync, but be killed at the given call of a Python function."""
    left = itertools.count(calls, -1)
    with minicolumn.connect(url, threads=1) as db:
        index = db.index()
        sys.setprofile(lambda _, event, __: event == "call" and next(left) <= 0 and os.kill(os.getpid(), 9))
        index.sync(force=True)
        sys.setprofile(None)


def test_random_changes_and_kills_end_as_a_fresh_ingest(new_url, tmp_path, monkeypatch):
    monkeypatch.setattr(postgresql_tables, "GROUPS", 16)  # so that changed and unchanged rows share groups
    url, ids, kills = new_url(), st.integers(0, 59), []
    moments, versions = random.Random(0), itertools.count(2)

    class Following(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            sql(url, "DROP TABLE IF EXISTS t")
            fill(url)
            self.db = minicolumn.connect(url)
            self.index = self.db.create_vectors()
            self.index.sync("t", **ROLES)

        @rule(keys=st.sets(ids, min_size=1, max_size=20), cells=st.fixed_dictionaries(VALUES))
        def insert(self, keys, cells):
            rows = ", ".join(f"({key}, :x, :y, :colour, :label, :note)" for key in keys)
            sql(url, f"INSERT INTO t VALUES {rows} ON CONFLICT DO NOTHING", **cells)

        @rule(
            first=ids, count=st.sampled_from([1, 2, 40]), column=st.sampled_from(list(VALUES)), data=st.data()
        )
        def update(self, first, count, column, data):
            where = f"id >= {first} AND id < {first + count}"
            sql(url, f"UPDATE t SET {column} = :value WHERE {where}", value=data.draw(VALUES[column]))

        @rule(first=ids, count=st.sampled_from([1, 10]))
        def delete(self, first, count):
            sql(url, f"DELETE FROM t WHERE id >= {first} AND id < {first + count}")

        @rule(key=ids, adds=st.booleans())
        def meddle(self, key, adds):
            if adds:
                self.index.add([{"id": key, "x": 99, "y": 99, "colour": "pink"}])
            elif key in [row[0] for row in held_by(self.index)]:
                self.index.delete([key])

        @rule()
        def kill(self):
            sql(url, f"UPDATE t SET y = {next(versions)} WHERE id % 4 > 0")  # enough for several commits
            before, child = held_by(self.index), Child(die_within_sync, url, moments.randrange(45_000))
            child.receiver.poll(60)
            was_killed, after = child.kill(), held_by(self.index)
            assert set(after) <= {*before, *table_of(url)} and self.index.check()
            kills.append(was_killed and after not in (before, table_of(url)))

        @rule()
        def sync(self):
            before, wanted = (
                {row[0]: row for row in held_by(self.index)},
                {row[0]: row for row in table_of(url)},
            )
            same = sum(before.get(key) == row for key, row in wanted.items())
            expected = (
                len(wanted.keys() - before),
                len(wanted.keys() & before) - same,
                len(before.keys() - wanted),
                same,
            )
            assert counts(self.index.sync(force=True)) == expected
            assert held_by(self.index) == list(wanted.values())

        def teardown(self):
            with self.db, minicolumn.connect(":memory:") as other:
                try:
                    self.kill()
                    self.sync()
                    with open(tmp_path / "t.csv", "w", newline="") as file:
                        csv.writer(file).writerows([COLUMNS, *table_of(url)])
                    fresh = other.create_vectors(id="id", **ROLES)
                    fresh.ingest(tmp_path / "t.csv")
                    assert held_by(fresh) == held_by(self.index) and self.index.check()
                    ours, theirs = (index.query(QUERIES, k=60).to_arrow() for index in (self.index, fresh))
                    assert ours["votes"] == theirs["votes"]
                    assert ours["distance"].to_pylist() == pytest.approx(theirs["distance"].to_pylist())
                finally:
                    self.db.drop("default")

    with segments_of(8):
        run_state_machine_as_test(Following, settings=settings(max_examples=5, stateful_step_count=14))
    assert any(kills)  # some came between two commits


def test_only_changed_rows_are_written_and_no_change_is_no_commit(db, url):
    fill(url)
    index = db.create_vectors()
    assert counts(index.sync("t", **ROLES)) == (40, 0, 0, 0)
    stamp = sql(url, "SELECT stamp FROM minicolumn_indexes")
    assert counts(index.sync()) == (0, 0, 0, 40)
    sql(url, "UPDATE t SET note = 'new' WHERE id = 3")
    sql(url, "UPDATE t SET x = x WHERE id = 4")
    sql(url, "UPDATE t SET id = 100 WHERE id = 5")
    assert counts(index.sync(dry_run=True)) == (1, 1, 1, 38)
    assert sql(url, "SELECT stamp FROM minicolumn_indexes") == stamp
    assert counts(index.sync()) == (1, 1, 1, 38)
    hits = index.query({"x": 1, "y": 1, "colour": "red"}, k=40)
    assert {key for key, row in zip(hits.ids[0], hits.rows[0], strict=True) if row >= 40} == {3, 100}


def test_an_interrupted_first_sync_goes_on_with_no_arguments(db, url):
    def stop(progress):
        if progress.source == "storing":
            raise KeyboardInterrupt

    fill(url)
    with segments_of(4):
        with pytest.raises(KeyboardInterrupt):
            db.open_or_create().sync("t", progress=stop, **ROLES)
        assert 0 < (stored := len(db.index())) < 40
        assert counts(db.index().sync()) == (40 - stored, 0, 0, stored)
    assert held_by(db.index()) == table_of(url)


@pytest.mark.parametrize(("left", "words"), [(0, "t has no rows"), (19, "t lacks 21 of the index's 40 rows")])
def test_removing_most_rows_takes_force(db, url, left, words):
    fill(url)
    (index := db.create_vectors()).sync("t", **ROLES)
    before = held_by(index)
    sql(url, f"DELETE FROM t WHERE id >= {left}")
    sql(url, "UPDATE t SET x = 99")
    with pytest.raises(ArgumentError, match=f"{words}.*force=True"):
        index.sync()
    assert index.sync(dry_run=True).removed == 40 - left and held_by(index) == before
    assert counts(index.sync(force=True)) == (0, left, 40 - left, 0) and held_by(index) == table_of(url)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("INSERT INTO t VALUES (3, 1, 'b')", "several rows with the id '3'"),
        ("INSERT INTO t VALUES (NULL, 1, 'b')", "Give each row an id"),
        ("INSERT INTO t VALUES (4, 1e308, 'b'), (3, 1, 'a')", "several rows"),
        ("ALTER TABLE t ADD z integer", "no column 'z'"),
        ("ALTER TABLE t RENAME c TO d", "lacks the index's column 'c'"),
    ],
)
def test_a_table_that_does_not_fit_changes_nothing(db, url, change, words):
    sql(url, "CREATE TABLE t (id integer, x float8, c text)")
    sql(url, "INSERT INTO t VALUES (1, 1, 'a'), (2, 1, 'a'), (3, 1, 'a')")
    with pytest.raises(ArgumentError, match=r"no primary key.*id="):
        db.open_or_create().sync("t")
    assert not list(db)
    (index := db.open_or_create()).sync("t", id="id")
    before = rows_of(index)
    sql(url, "UPDATE t SET x = 2 WHERE id = 1")
    sql(url, change)
    with pytest.raises(InputError, match=words):
        index.sync()
    assert rows_of(index) == before


def test_new_columns_can_be_kept_or_ignored(db, url):
    fill(url)
    (index := db.create_vectors()).sync("t", **ROLES)
    sql(url, "ALTER TABLE t ADD secret text")
    assert counts(index.sync(ignore="secret")) == (0, 0, 0, 40)
    sql(url, "ALTER TABLE t ADD extra text")
    sql(url, "UPDATE t SET secret = 'x', extra = CASE WHEN id = 7 THEN 'seven' END")
    assert counts(index.sync(keep="extra")) == (0, 1, 0, 39)
    assert counts(index.sync()) == (0, 0, 0, 40) and index.get([7])["extra"].to_pylist() == ["seven"]


def test_names_stay_names_and_a_view_will_do(db, url):
    name, column = 'a.b"; DROP TABLE t; --%s?', '{0} "x" %'
    fill(url)
    quoted = ['"' + each.replace('"', '""') + '"' for each in (name, column)]
    sql(url, f'CREATE VIEW {quoted[0]} AS SELECT id AS {quoted[1]}, x AS "select" FROM t WHERE id < 5')
    (index := db.create_vectors()).sync(name, id=column)
    sql(url, "UPDATE t SET x = 9 WHERE id IN (1, 30)")
    assert counts(index.sync()) == (0, 1, 0, 4) and index.get([1])["select"].to_pylist() == [9]


def test_a_wrong_name_is_explained(db, url):
    sql(url, "CREATE TABLE diamonds (id integer PRIMARY KEY, x float8)")
    index = db.open_or_create()
    with pytest.raises(NotFoundError, match="Did you mean 'diamonds'"):
        index.sync("Diamond")
    with pytest.raises(ArgumentError, match="not been synced yet"):
        index.sync()
    with pytest.raises(ArgumentError, match="source=") as caught:
        index.sync("postgresql://ada:s3cret@/db")
    with pytest.raises(NotFoundError, match="no database at"):
        index.sync("t", source="/no/such.db")
    assert "s3cret" not in str(caught.value) and not list(db)
    assert counts(index.sync("diamonds")) == (0, 0, 0, 0)
    sql(url, "INSERT INTO diamonds VALUES (1, 2)")
    assert counts(index.sync()) == (1, 0, 0, 0)


def test_another_database_is_remembered_but_not_its_password(db, url, postgres, monkeypatch):
    fill(source := postgres.new_database())
    (index := db.create_vectors()).sync("t", source=source, **ROLES)
    assert not any(
        postgres.password.encode() in bytes(data) for (data,) in sql(url, "SELECT data FROM minicolumn_parts")
    )
    assert sql(source, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == [(1,)]
    sql(source, "DELETE FROM t WHERE id = 1")
    with pytest.raises(minicolumn.StorageError, match="PGPASSWORD"):
        index.sync()
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    assert counts(index.sync()) == (0, 0, 1, 39)


def test_a_sqlite_source_is_left_as_it_is(db, tmp_path, monkeypatch):
    source = tmp_path / "own.db"
    sql(str(source), "CREATE TABLE t (price TEXT, day TEXT, country TEXT, loose, note TEXT)")
    sql(
        str(source),
        "INSERT INTO t VALUES ('1.5', '03/04/2026', 'NA', 1, ' a'), "
        "('', NULL, ' DE', 2.5, ''), ('-9', NULL, '', '3', NULL)",
    )
    monkeypatch.chdir(tmp_path)
    before, index = source.read_bytes(), db.create_vectors()
    index.sync("T", source="own.db", id="rowid", keep="note", read=ReadOptions(dates="dmy", missing="-9"))
    monkeypatch.chdir("/")
    assert counts(index.sync()) == (0, 0, 0, 3) and source.read_bytes() == before
    assert index.get([1, 2, 3]).to_pydict() == {
        "rowid": [1, 2, 3],
        "price": [1.5, None, None],
        "day": [datetime.datetime(2026, 4, 3, tzinfo=datetime.UTC).timestamp(), None, None],
        "country": ["NA", " DE", ""],
        "loose": [1, 2.5, 3],
        "note": [" a", "", None],
    }


TYPES = [  # two values that the server's own hashes may confuse, and the features that they give
    ("smallint", "0", "NULL", 0, None),
    ("bigint", "1", "4294967296", 1, 2**32),
    ("numeric(8, 3)", "1.250", "-1.250", 1.25, -1.25),
    ("money", "1234.5", "-1", 1234.5, -1),
    ("real", "0.1", "'NaN'", 0.1, None),
    ("float8", "0", "0.30000000000000004", 0, 0.1 + 0.2),
    ("boolean", "true", "false", 1, 0),
    ("date", "'1970-01-02'", "'1969-12-31'", 86400, -86400),
    ("timestamp", "'1970-01-01 00:00:01.5'", "NULL", 1.5, None),
    ("timestamptz", "'1970-01-01 02:00+01'", "'1970-01-01 02:00+00'", 3600, 7200),
    ("time", "'00:01:00.5'", "'23:00'", 60.5, 82800),
    ("interval", "'1 day'", "'-1 second'", 86400, -1),
    ("text", "''", "NULL", "", None),
    ("text", "'12'", "E'\\\\.\\n\"NA\", '", "12", '\\.\n"NA", '),
    ("char(4)", "'a'", "'A'", "a", "A"),
    ("inet", "'10.0.0.0/8'", "NULL", "10.0.0.0/8", None),
    ("mood", "'sad'", "'fine'", "sad", "fine"),
    ("age", "3", "4", 3, 4),
]


def test_each_type_of_postgresql_arrives_and_each_change_is_seen(postgres):
    url = postgres.new_database()
    postgres.execute("CREATE TYPE mood AS ENUM ('sad', 'fine'); CREATE DOMAIN age AS integer", url)
    declared = ", ".join(f"c{n} {kind} DEFAULT {first}" for n, (kind, first, *_) in enumerate(TYPES))
    postgres.execute(f"CREATE TABLE t (id serial PRIMARY KEY, {declared}); INSERT INTO t DEFAULT VALUES", url)
    unusual = "?options=-cDateStyle%3DGerman%20-cTimeZone%3DAsia/Tokyo%20-cextra_float_digits%3D-5"
    with minicolumn.connect(":memory:") as db:
        (index := db.create_vectors()).sync("t", source=url + unusual)
        expected = {"id": 1} | {f"c{n}": case[3] for n, case in enumerate(TYPES)}
        assert index.get([1]).to_pylist() == [expected]
        for n, (kind, _, second, _, value) in enumerate(TYPES):
            postgres.execute(f"UPDATE t SET c{n} = {second}", url)
            assert index.sync(source=url + unusual).updated == 1, kind
            assert index.get([1]).to_pylist() == [expected := expected | {f"c{n}": value}]
        postgres.execute("ALTER TYPE mood RENAME VALUE 'fine' TO 'glad'", url)
        assert index.sync(source=url).updated == 1
        postgres.execute("UPDATE t SET c7 = 'infinity'", url)
        with pytest.raises(InputError, match="'c7' has the invalid value 'infinity'"):
            index.sync(source=url)


def test_the_server_sends_only_the_rows_near_a_change(postgres):
    fill(url := postgres.new_database(), 2000)
    with minicolumn.connect(url) as db:
        (index := db.create_vectors()).sync("public.t", **ROLES)
        sql(url, "UPDATE t SET x = y, y = x WHERE id = 9")
        sql(url, "DELETE FROM t WHERE id = 10")
        seen = []
        assert counts(index.sync(progress=seen.append)) == (0, 1, 1, 1998)
        assert max(step.rows for step in seen) < 10 and held_by(index) == table_of(url)


def test_arrays_become_features_or_sets(postgres):
    url = postgres.new_database()
    sql(url, "CREATE TABLE t (id integer PRIMARY KEY, emb real[], tags text[])")
    sql(url, "INSERT INTO t VALUES (1, '{0.5,NULL}', '{a,\"b,c\"}'), (2, NULL, '{}'), (3, '{1,2}', NULL)")
    sql(url, "CREATE VIEW long AS SELECT id, unnest(tags) AS tag FROM t")
    with minicolumn.connect(url) as db:
        (vectors := db.create_vectors("v")).sync("t", ignore="tags")
        (sets := db.create_sets("s", items="tags")).sync("t", ignore="emb")
        (long := db.create_sets("l")).sync("long", id="id")
        assert vectors.get([1, 2, 3]).to_pydict() == {
            "id": [1, 2, 3],
            "emb.0": [0.5, None, 1],
            "emb.1": [None, None, 2],
        }
        assert (
            sorted(sets.get([1])["tags"][0].as_py())
            == sorted(long.get([1])["tag"][0].as_py())
            == ["a", "b,c"]
        )
        sql(url, "UPDATE t SET tags = '{\"b,c\",a,a}' WHERE id = 1")
        sql(url, "UPDATE t SET tags = '{d}', emb = '{3,4}' WHERE id = 2")
        assert [counts(index.sync()) for index in (vectors, sets, long)] == [
            (0, 1, 0, 2),
            (0, 1, 0, 2),
            (1, 0, 0, 1),
        ]


def test_a_role_syncs_the_rows_that_it_may_see(postgres, lite):
    fill(url := postgres.new_database())
    postgres.execute(f"CREATE ROLE follower LOGIN PASSWORD '{postgres.password}'")
    postgres.execute("GRANT SELECT ON t TO follower; ALTER TABLE t ENABLE ROW LEVEL SECURITY", url)
    postgres.execute("CREATE POLICY few ON t USING (id < 7)", url)
    assert (
        lite.create_vectors().sync("t", source=url.replace("//postgres:", "//follower:"), **ROLES).added == 7
    )


def test_two_syncs_at_once_leave_the_newer_table(db, url):
    fill(url)
    (index := db.create_vectors()).sync("t", **ROLES)
    sql(url, "UPDATE t SET x = 50 WHERE id = 1")
    overtaken = []

    def overtake(progress):
        if not overtaken:
            overtaken.append(
                threading.Thread(target=lambda: (sql(url, "UPDATE t SET x = 60 WHERE id = 1"), index.sync()))
            )
            overtaken[0].start()
            overtaken[0].join()

    assert counts(index.sync(progress=overtake)) == (0, 0, 0, 40)
    assert index.get([1])["x"].to_pylist() == [60]


def test_damage_to_what_is_remembered_is_overcome(db, url):
    fill(url)
    (index := db.create_vectors()).sync("t", **ROLES)
    sql(url, "UPDATE minicolumn_parts SET checksum = 0 WHERE name = 'sync groups'")
    sql(url, "DELETE FROM t WHERE id = 1")
    assert counts(index.sync()) == (0, 0, 1, 39)
    sql(url, "UPDATE minicolumn_parts SET checksum = 0 WHERE name = 'sync'")
    with pytest.raises(minicolumn.StorageError, match="Name the table"):
        index.sync()
    assert counts(index.sync("t")) == counts(index.sync()) == (0, 0, 0, 39)


def test_a_target_is_followed(db, url):
    sql(url, "CREATE TABLE t (id integer PRIMARY KEY, x float8, price numeric(6, 2))")
    sql(url, "INSERT INTO t VALUES (1, 1, 10.50), (2, 2, 20), (3, 3, NULL)")
    (index := db.create_vectors()).sync("t", target="price")
    index.delete([3])  # so that all rows are compared
    sql(url, "UPDATE t SET price = -20 WHERE id = 2")
    assert counts(index.sync()) == (1, 1, 0, 1)
    assert index.get([1, 2, 3])["price"].to_pylist() == [10.5, -20, None]


def test_info_names_the_table_that_an_index_follows(lite, tmp_path):
    fill(source := str(tmp_path / "source.db"))
    (index := lite.create_vectors()).sync("t", source=source, force=True)
    assert index.info()["follows"] == f"t in {source}"
