"""Erasing deleted values from PostgreSQL's tables and from its planner's statistics."""

import time

import sqlalchemy as sa

# The server keeps a deleted row for any older snapshot in this database or on a standby, and for replication
# slots. This statement's own snapshot is among them, and it is as old as the oldest writer in any database.
_OLD_SNAPSHOTS = sa.text("""
    SELECT count(*) FROM (
        SELECT backend_xmin AS oldest FROM pg_stat_activity
        WHERE (datname = current_database() OR datname IS NULL)
            AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
        UNION ALL SELECT xmin FROM pg_replication_slots
    ) AS holders WHERE age(oldest) >= age(CAST(:transaction AS xid))""")
_KEY = sa.text(
    "SELECT CAST(CAST(indexrelid AS regclass) AS text) FROM pg_index "
    "WHERE indrelid = CAST(:table AS regclass) AND indisprimary"
)
# Whole-number columns hold only our own bookkeeping, and the planner needs their statistics.
_VALUE_COLUMNS = sa.text("""
    SELECT attname, format_type(atttypid, atttypmod), attstorage = 'e', EXISTS (
        SELECT FROM pg_stats JOIN pg_namespace ON nspname = schemaname
        WHERE pg_namespace.oid = relnamespace AND tablename = relname AND pg_stats.attname = own.attname)
    FROM pg_attribute AS own JOIN pg_class ON pg_class.oid = attrelid
    WHERE attrelid = CAST(:table AS regclass) AND attnum > 0 AND NOT attisdropped
        AND format_type(atttypid, NULL) NOT IN ('integer', 'bigint')""")


def outwait_snapshots(connection: sa.Connection, deadline: float) -> bool:
    """Wait until nobody can see what has been deleted so far. Give False if somebody still can at `deadline`."""
    transaction = connection.exec_driver_sql("SELECT CAST(mod(txid_current(), 4294967296) AS text)").scalar()
    while connection.scalar(_OLD_SNAPSHOTS, {"transaction": transaction}):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def rewrite(connection: sa.Connection, table: str) -> None:
    """Copy a table's live rows to a new file. Unlike VACUUM FULL, CLUSTER can do that within a transaction."""
    connection.exec_driver_sql(f"CLUSTER {table} USING {connection.scalar(_KEY, {'table': table})}")
    connection.exec_driver_sql(f"ALTER TABLE {table} SET WITHOUT CLUSTER")
    stop_sampling(connection, table)
    connection.exec_driver_sql(f"ANALYZE {table}")


def stop_sampling(connection: sa.Connection, table: str) -> None:
    """Keep a table's ids and values out of `pg_stats`, and remove those that are there."""
    changes = []
    for name, kind, is_external, is_sampled in connection.execute(_VALUE_COLUMNS, {"table": table}).all():
        changes.append(f'ALTER "{name}" SET STATISTICS 0')
        if is_sampled:  # only a change of type lets an owner remove samples, and it resets the storage
            changes.append(f'ALTER "{name}" TYPE {kind}')
            changes += [f'ALTER "{name}" SET STORAGE EXTERNAL'] * is_external
    if changes:
        connection.exec_driver_sql(f"ALTER TABLE {table} {', '.join(changes)}")
