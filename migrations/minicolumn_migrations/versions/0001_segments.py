"""Indexes of vectors and sets."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def serial() -> sa.Column[int]:
    return sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def upgrade() -> None:
    big, small, text, blob = sa.BigInteger, sa.Integer, sa.Text, sa.LargeBinary
    op.create_table(
        "minicolumn_indexes",
        serial(),
        *required(name=text, kind=text, stamp=big, checksum=big, summary=text, settings=text),
        sa.UniqueConstraint("name", name="minicolumn_indexes_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "minicolumn_parts",
        *required(index_id=big, name=text, checksum=big, data=blob),
        sa.PrimaryKeyConstraint("index_id", "name"),
    )
    op.create_table(
        "minicolumn_sources",
        serial(),
        *required(index_id=big, path=text, fingerprint=text, checksum=big, progress=text),
        sqlite_autoincrement=True,
    )
    op.create_index("minicolumn_sources_path", "minicolumn_sources", ["path"], postgresql_using="hash")
    op.create_index("minicolumn_sources_fingerprint", "minicolumn_sources", ["fingerprint"])
    op.create_table(
        "minicolumn_ids",
        *required(index_id=big, id=blob, row_number=big),
        sa.PrimaryKeyConstraint("index_id", "id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "minicolumn_segments",
        serial(),
        *required(index_id=big, first_row=big, row_count=small, postings_checksum=big, checksum=big),
        *required(layout=text, live=blob),
        sqlite_autoincrement=True,
    )
    op.create_index("minicolumn_segments_order", "minicolumn_segments", ["index_id", "first_row"])
    op.create_table(
        "minicolumn_postings",
        *required(segment_id=big, feature=small, bucket=small, low=sa.Double, high=sa.Double),
        *required(count=small, bitmap=blob),
        sa.PrimaryKeyConstraint("segment_id", "feature", "bucket"),
    )
    op.create_table(
        "minicolumn_blocks",
        *required(segment_id=big, name=text, number=small, checksum=big, data=blob),
        sa.PrimaryKeyConstraint("segment_id", "name", "number"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # These bytes are compressed already; trying again only slows the load.
        for table, column in [("postings", "bitmap"), ("blocks", "data"), ("parts", "data")]:
            op.execute(f"ALTER TABLE minicolumn_{table} ALTER COLUMN {column} SET STORAGE EXTERNAL")
        # A posting that fits a page then needs no second table.
        op.execute("ALTER TABLE minicolumn_postings SET (toast_tuple_target = 8160)")
