"""Fixtures: a fresh database on SQLite and on a throw-away PostgreSQL server."""

import os
import shutil
import signal

import pytest
from hypothesis import HealthCheck, settings

import minicolumn
from postgres_server import PostgresServer, find_binaries

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and the tests of interrupts need it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def postgres():
    binaries = find_binaries()
    if binaries is None:
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse("PostgreSQL's server binaries are not installed (Debian: apt-get install postgresql)")
    with PostgresServer(binaries) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def new_url(request, tmp_path_factory):
    """A function that gives the address of a new, empty database."""
    if request.param == "postgresql":
        server = request.getfixturevalue("postgres")
        yield server.new_database
        server.drop_databases()
        return
    folder = tmp_path_factory.mktemp("databases")
    names = iter(range(10**6))
    yield lambda: str(folder / f"{next(names)}.db")
    shutil.rmtree(folder)


@pytest.fixture
def url(new_url):
    return new_url()


@pytest.fixture
def db(url):
    """An open database, once on each backend."""
    with minicolumn.connect(url) as database:
        yield database


@pytest.fixture
def lite(tmp_path):
    """An open SQLite database, for tests of logic that does not touch SQL."""
    with minicolumn.connect(tmp_path / "lite.db") as database:
        yield database
