"""From what a user calls a database to its backend. No message here may repeat a password."""

import re
from urllib.parse import parse_qsl, unquote, urlsplit

import sqlalchemy as sa

from minicolumn.errors import ArgumentError, Option
from minicolumn.store.backends import Backend
from minicolumn.store.postgresql import PostgreSQL
from minicolumn.store.sqlite import SQLite

# A URL that lost a slash, or libpq's keywords. As a path, it would put the password into a file's name.
_MEANT_FOR_A_SERVER = re.compile(
    r"(^|/)postgres(ql)?(\+\w+)?:|^postgres(ql)?(\+\w+)?/.*@|(^|[\s;?&])(ssl)?password\s*=|^(host|dbname)=\S+ \w+=",
    re.IGNORECASE,
)
_MEANT_FOR_SQLITE = re.compile(r"(sqlite3?(\+\w+)?|file):", re.IGNORECASE)
_SQLITE_FORMS = "Write sqlite:///relative.db, sqlite:////absolute.db or just the file's path."


def backend_for(address: str, lock_timeout: float | None = None) -> Backend:
    """Give the backend that an address means. Each part of a URL is obeyed or refused."""
    if _MEANT_FOR_SQLITE.match(address):
        return _sqlite(address, lock_timeout)
    if "://" not in address and not _MEANT_FOR_A_SERVER.search(address):
        return SQLite(address, lock_timeout)
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # An unescaped @ in a password puts the rest of it into the host's or the database's name.
    if url is None or (url.password is not None and address.count("@") > 1 + (url.username or "").count("@")):
        raise ArgumentError(
            # An example with a password would be masked like a real one.
            "The database URL is malformed. Write postgresql://user@host/name, and give the password in "
            "PGPASSWORD. Within a URL, its special characters must be percent-encoded, such as %40 for the at sign."
        )
    kind, _, driver = url.drivername.partition("+")
    if kind not in ("postgresql", "postgres"):
        raise ArgumentError(f"Cannot use a {kind} database; give a SQLite path or a PostgreSQL URL.")
    _require_driver(kind, driver, "psycopg")
    if str(url.query.get("client_encoding", "utf8")).lower() not in ("utf8", "utf-8"):
        raise ArgumentError("minicolumn talks to the server in UTF-8. Remove client_encoding from the URL.")
    return PostgreSQL(url, lock_timeout)


def _sqlite(address: str, lock_timeout: float | None) -> SQLite:
    if address == "sqlite://":  # SQLAlchemy's spelling of :memory:
        return SQLite(":memory:", lock_timeout)
    base, _, query = address.partition("?")
    if not (parts := re.fullmatch(r"sqlite(?:\+(\w+))?:///(.+)", base, re.DOTALL)):
        raise ArgumentError(f"A SQLite URL has three slashes, no host, and then a path. {_SQLITE_FORMS}")
    _require_driver("sqlite", parts[1], "pysqlite")
    path, options = sa.make_url(base).database or "", set(parse_qsl(query, keep_blank_values=True))
    for name, _ in sorted(options - {("mode", "ro"), ("uri", "true")}):
        advice = (
            ("To limit waiting, use ", Option("lock_timeout"), ".") if name == "timeout" else ("Remove it.",)
        )
        raise ArgumentError(f"A SQLite URL takes only mode=ro and uri=true, not this {name!r}. ", *advice)
    if path.startswith("file:"):
        uri = urlsplit(parts[2])
        if ("uri", "true") not in options or uri.netloc or uri.fragment:
            raise ArgumentError(f"A path that starts with file: needs uri=true and no host. {_SQLITE_FORMS}")
        path = unquote(uri.path)
    return SQLite(path, lock_timeout, read_only=("mode", "ro") in options)


def _require_driver(kind: str, named: str | None, used: str) -> None:
    if named and named != used:
        raise ArgumentError(f"minicolumn uses the driver {used}, not {named}. Start the URL with {kind}://.")
