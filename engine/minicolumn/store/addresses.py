"""From what a user calls a database to its backend. No message here may repeat a password."""

import re

import sqlalchemy as sa

from minicolumn.errors import ArgumentError
from minicolumn.store.backends import Backend
from minicolumn.store.postgresql import PostgreSQL
from minicolumn.store.sqlite import SQLite

# A URL that lost a slash, or libpq's keywords. As a path, it would put the password into a file's name.
_MEANT_FOR_A_SERVER = re.compile(r"^postgres(ql)?(\+\w+)?[:/].*@|^postgres(ql)?:|(^|[\s;])password\s*=", re.I)


def backend_for(address: str) -> Backend:
    if "://" not in address and not _MEANT_FOR_A_SERVER.search(address):
        return SQLite(address)
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is not None and url.get_backend_name() == "sqlite":
        return SQLite(url.database or ":memory:")
    # An unescaped @ in a password puts the rest of it into the host's or the database's name.
    if url is None or (url.password is not None and address.count("@") > 1 + (url.username or "").count("@")):
        raise ArgumentError(
            "The database URL is malformed. Write postgresql://user:password@host:port/name, "
            "with special characters of the password percent-encoded (@ as %40)."
        )
    if url.get_backend_name() in ("postgresql", "postgres"):
        return PostgreSQL(url)
    raise ArgumentError(
        f"Cannot use a {url.get_backend_name()} database; give a SQLite path or a PostgreSQL URL."
    )
