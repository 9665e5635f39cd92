"""Erasing deleted values from a SQLite file without VACUUM, which may renumber the rows of the user's own tables."""

import sqlite3

from minicolumn.store import tables

_MOST_FILLER_PAGES = 1024  # in one value


def vacuum_is_harmless(connection: sqlite3.Connection) -> bool:
    """Tell whether each of the user's tables either has no rowids or declares them as its primary key."""
    ours = {*tables.metadata.tables, tables.VERSION_TABLE}
    names = connection.execute(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
    ).fetchall()
    return all(
        name in ours or name.startswith("sqlite_") or _keeps_rowids(connection, name) for (name,) in names
    )


def _keeps_rowids(connection: sqlite3.Connection, table: str) -> bool:
    # An INTEGER PRIMARY KEY has no index. The key of a table WITHOUT ROWID has one that leads to no rowid.
    query = """
        SELECT EXISTS (SELECT 1 FROM pragma_table_info(:table) WHERE pk) AND NOT EXISTS (
            SELECT 1 FROM pragma_index_list(:table) AS list, pragma_index_xinfo(list.name) AS part
            WHERE list.origin = 'pk' AND part.cid = -1)"""
    return bool(connection.execute(query, {"table": table}).fetchall()[0][0])


def erase_in_place(connection: sqlite3.Connection) -> None:
    """Rewrite our tables and overwrite all free pages, within the caller's write transaction."""
    connection.execute("PRAGMA secure_delete=ON").fetchall()
    try:
        # A page that is in use can still hold copies of cells that have since moved away.
        for table in tables.metadata.tables:
            connection.execute(f"CREATE TEMP TABLE minicolumn_copy AS SELECT * FROM main.{table}")
            connection.execute(f"DELETE FROM main.{table}")
            connection.execute(f"INSERT INTO main.{table} SELECT * FROM minicolumn_copy")
            connection.execute("DROP TABLE temp.minicolumn_copy")
        # The file shrinks only if it was created with auto_vacuum, as ours are. Each call frees one page.
        for _ in range(_pragma(connection, "freelist_count") if _pragma(connection, "auto_vacuum") else 0):
            connection.execute("PRAGMA incremental_vacuum(1)").fetchall()
        _overwrite_free_pages(connection)
    finally:
        connection.execute("PRAGMA secure_delete=FAST").fetchall()


def _overwrite_free_pages(connection: sqlite3.Connection) -> None:
    if not _pragma(connection, "freelist_count"):
        return
    half_page = _pragma(connection, "page_size") // 2
    connection.execute("CREATE TABLE minicolumn_filler (zeros)")
    while free := _pragma(connection, "freelist_count"):
        size = min(free, _MOST_FILLER_PAGES) * half_page
        connection.execute("INSERT INTO minicolumn_filler VALUES (zeroblob(?))", (size,))
    connection.execute("DROP TABLE minicolumn_filler")


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchall()[0][0])
