"""Small files, small segments, and what an index holds and answers, for tests of storage."""

import multiprocessing
import os
import traceback
from contextlib import contextmanager

import numpy as np
import pytest
import sqlalchemy as sa

import twin
from minicolumn.tasks.rows import stored_tables
from minicolumn.vectors.codec import VectorCodec

HEADER = "id,x,y,colour,label\n"
ROLES = {"label": "label", "id": "id"}
UNKEYED = {"label": "label", "keep": "id"}
QUERIES = {"x": [0.5, 7.25, None], "y": [3, 11, 40], "colour": ["red", "blue", "green"]}


@contextmanager
def segments_of(rows, run=1):
    """Make a few dozen rows take many commits and segments, of which `run` are put in order together."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(VectorCodec, "capacity", property(lambda _: rows))
        patch.setattr(VectorCodec, "run_rows", property(lambda _: run * rows))
        yield


def lines(numbers, shift=0):
    colours = ["red", "green", "blue"]
    return "".join(
        f"r{n},{n * 37 % 101 / 4},{n * 11 % 53 + shift},{colours[n % 3]},c{n % 4}\n" for n in numbers
    )


def write(path, numbers, shift=0):
    path.write_text(HEADER + lines(numbers, shift))
    return path


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def rows_of(index):
    """All live rows in their order."""
    with index._index.reader() as reader:
        return [row for table in stored_tables(reader, None, 0) for row in table.to_pylist()]


def ids_of(index):
    return [row["id"] for row in rows_of(index)]


def named(numbers):
    return [f"r{n}" for n in numbers]


def state_of(index):
    """The rows, the spreads, and the answers to a few queries."""
    if not len(index):
        return None
    return rows_of(index), twin.spreads_of(index), twin.answers(index.query(QUERIES, k=20))


def random_rows(count, seed=0, features=3):
    return np.random.default_rng(seed).random((count, features))


def sql(url, statement, **parameters):
    """Run a statement behind minicolumn's back."""
    address = url.replace("postgresql:", "postgresql+psycopg:") if "://" in url else f"sqlite:///{url}"
    with sa.create_engine(address, poolclass=sa.NullPool).begin() as connection:
        result = connection.execute(sa.text(statement), parameters)
        return result.all() if result.returns_rows else None


class Child:
    """A function running in a forked process, which starts with everything imported and compiled."""

    def __init__(self, function, *arguments):
        self.receiver, sender = multiprocessing.Pipe(duplex=False)
        self.pid = os.fork()
        if self.pid == 0:
            try:
                sender.send((True, function(*arguments)))
            except BaseException:
                sender.send((False, traceback.format_exc()))
            finally:
                os._exit(0)
        sender.close()

    def kill(self):
        """Whether it was still running."""
        os.kill(self.pid, 9)
        os.waitpid(self.pid, 0)
        with self.receiver:
            try:
                self.receiver.recv()
            except EOFError:
                return True
        return False

    def result(self):
        worked, value = self.receiver.recv() if self.receiver.poll(120) else (False, "the child hangs")
        self.kill()
        assert worked, value
        return value
