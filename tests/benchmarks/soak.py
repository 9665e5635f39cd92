"""Kill an ingest at random moments, run it again, and compare the index with one that was never killed.

    python tests/benchmarks/soak.py [--kills 200] [--only sqlite|postgresql]

Segments hold 200 rows here, so that a short ingest makes many commits, upserts and merges.
"""

import argparse
import itertools
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import minicolumn
import states
from postgres_server import PostgresServer, find_binaries


def write_files(folder):
    """A file of several commits, small ones that merge, and one that repeats ids and has no last line end."""
    folder.mkdir()
    states.write(folder / "a.csv", range(700))
    for part in range(4):
        states.write(folder / f"b{part}.csv", range(700 + 10 * part, 710 + 10 * part))
    (folder / "c.csv").write_text(states.HEADER + states.lines(range(50, 350), shift=1).rstrip())


def ingest(url, folder, roles):
    with minicolumn.connect(url) as db:
        return sum(result.rows for result in db.open_or_create().ingest(folder, **roles))


def checked_state(url):
    with minicolumn.connect(url) as db:
        assert db.index().check().problems == []
        return states.state_of(db.index())


def soak(new_url, folder, kills, seed=0):
    """How many kills left each number of rows for the second run to add."""
    rng, left, cases = random.Random(seed), Counter(), []
    write_files(folder)
    with states.segments_of(200):
        for roles in (states.ROLES, states.UNKEYED):
            ingest(clean := new_url(), folder, roles)
            expected, url, began = checked_state(clean), new_url(), time.monotonic()
            states.Child(ingest, url, folder, roles).result()
            cases.append((roles, time.monotonic() - began, expected))
        for roles, duration, expected in itertools.cycle(cases):
            if left.total() == kills:
                return left
            child = states.Child(ingest, url := new_url(), folder, roles)
            time.sleep(rng.uniform(0, duration))
            if child.kill():
                left[ingest(url, folder, roles)] += 1
                assert checked_state(url) == expected, f"the resumed index differs after kill {left.total()}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    options = parser.parse_args()

    def run(name, new_url):
        left = soak(new_url, Path(scratch, name), options.kills, options.seed)
        print(f"{name}: {left.total()} kills at {len(left)} different commits; every resumed index was right")

    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "postgresql":
            paths = (f"{scratch}/{number}.db" for number in itertools.count())
            run("sqlite", paths.__next__)
        if options.only != "sqlite":
            with PostgresServer(find_binaries()) as server:
                run("postgresql", lambda: server.drop_databases() or server.new_database())


if __name__ == "__main__":
    main()
