"""Any history of changes leaves what a plain dictionary holds."""

import itertools

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import minicolumn
import states
import twin

keys = st.integers(0, 25)
rows = st.fixed_dictionaries(
    {
        "x": st.none() | st.integers(-20, 20).map(lambda n: n / 4),
        "y": st.integers(0, 40).map(float),
        "colour": st.sampled_from(["red", "blue", "green", None]),
        "label": st.sampled_from(["a", "b", None]),
    }
)


def test_histories_agree_with_a_dictionary(url):
    names = map(str, itertools.count())

    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.db, self.name, self.model = minicolumn.connect(url), next(names), {}
            self.db.create_vectors(self.name, **states.ROLES)
            self.add([(0, {"x": 1.0, "y": 2.0, "colour": "red", "label": "a"})])

        @property
        def index(self):
            return self.db[self.name]

        @rule(batch=st.lists(st.tuples(keys, rows), min_size=1, max_size=12))
        def add(self, batch):
            assert self.index.add([{"id": f"r{key}", **row} for key, row in batch]) == len(batch)
            for key, row in batch:
                self.model.pop(f"r{key}", None)  # an upsert moves the row to the end
                self.model[f"r{key}"] = {"id": f"r{key}", **row}

        @rule(chosen=st.lists(keys, max_size=12))
        def delete(self, chosen):
            gone = [key for key in states.named(chosen) if self.model.pop(key, None)]
            assert self.index.delete(states.named(chosen)) == len(gone)

        @rule(limit=st.integers(0, 20))
        def delete_where(self, limit):
            kept = {key: row for key, row in self.model.items() if row["y"] >= limit}
            assert self.index.delete(where=f"y < {limit}", all=not kept) == len(self.model) - len(kept)
            self.model = kept

        @rule()
        def compact(self):
            self.index.compact()
            assert self.index.info()["deleted"] == 0

        @rule()
        def reopen(self):
            self.db.close()
            self.db = minicolumn.connect(url)

        @invariant()
        def holds_and_answers_as_the_model(self):
            index, ids = self.index, list(self.model)
            assert states.rows_of(index) == list(self.model.values()) and len(index) == len(ids)
            stored = {name: [row[name] for row in self.model.values()] for name in states.QUERIES}
            spreads = twin.spreads_of(index)
            ranked = [twin.ranking(stored, query, spreads)[:8] for query in twin.rows_of(states.QUERIES)]
            expected = [[(ids[row], *rest) for row, *rest in ranking] for ranking in ranked]
            assert twin.answers(index.query(states.QUERIES, k=8)) == expected

        def teardown(self):
            with self.db:
                assert self.index.check().problems == []

    with states.segments_of(4, run=3):
        run_state_machine_as_test(History, settings=settings(max_examples=8, stateful_step_count=25))
