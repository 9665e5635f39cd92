"""A throw-away PostgreSQL server and its pooler, started from the installed binaries."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


def find_binaries():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = debian[-1] if debian else shutil.which("initdb")
    return Path(found).parent if found else None


def find_pgbouncer():
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class PostgresServer:
    password = "s3cret-word"

    def __init__(self, binaries, durable=False):
        self.binaries, self.durable = Path(binaries), durable
        self.user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
        self.numbers = itertools.count()

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="minicolumn-postgres-"))
        self.port = free_port()
        (self.folder / "password").write_text(self.password)
        if self.user:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, self.user)
        self.run("initdb", "-U", "postgres", "-A", "md5", "--pwfile=password", "-E", "UTF8", "-N")
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync={'on' if self.durable else 'off'}"
        self.run("pg_ctl", "-o", options, "-l", "log", "-w", "start")
        return self

    def __exit__(self, *_):
        self.run("pg_ctl", "-m", "immediate", "stop")
        shutil.rmtree(self.folder)

    def run(self, program, *arguments):
        command = [self.binaries / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        name = f"test_{next(self.numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_databases(self):
        """Each has hundreds of files, which are quick to remove only until they reach the disk."""
        for (name,) in self.execute("SELECT datname FROM pg_database WHERE datname LIKE 'test%'"):
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    @contextmanager
    def pooled(self, url, size):
        """Give the URL of the same database through a PgBouncer in transaction mode with `size` connections."""
        port = free_port()
        (self.folder / "users").write_text(f'"postgres" "{self.password}"\n')
        (self.folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = md5\nauth_file = users\n"
            f"pool_mode = transaction\ndefault_pool_size = {size}\nserver_round_robin = 1\n"
        )
        with subprocess.Popen(
            [find_pgbouncer(), "-q", "pooler.ini"], cwd=self.folder, user=self.user
        ) as pooler:
            try:
                while not _listens(port):
                    assert pooler.poll() is None, "PgBouncer did not start"
                    time.sleep(0.01)
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
