import csv

import pytest

import minicolumn


@pytest.fixture
def picker(tmp_path):
    """Store some columns, and give a function from a condition to the numbers of the rows that it picks."""
    with minicolumn.connect(":memory:") as db:

        def make(*batches, in_file=True, **roles):
            index = db.create_vectors(f"t{len(list(db))}", **roles)
            for columns in batches:
                columns = columns | {"always": [1] * len(next(iter(columns.values())))}
                if in_file:
                    path = tmp_path / f"{index.name}_{len(index)}.csv"
                    with open(path, "w", newline="", encoding="utf-8") as file:
                        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
                    index.ingest(path, read=minicolumn.ReadOptions(header=True))
                else:
                    index.add(columns)

            def pick(where):
                query = dict.fromkeys(feature.name for feature in index.features) | {"always": 1}
                hits = index.query([query], k=len(index), where=where)
                return sorted(hits.rows[0, : hits.found[0]].tolist())

            return pick

        yield make
