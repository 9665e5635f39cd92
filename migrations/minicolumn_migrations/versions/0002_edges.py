"""The weights of macs."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "minicolumn_edges",
        sa.Column("index_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("projection", sa.Text, primary_key=True),
        sa.Column("source", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("checksum", sa.BigInteger, nullable=False),
        sa.Column("encoding", sa.Text, nullable=False),
        sa.Column("targets", sa.LargeBinary, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Bitmaps do not compress, and trying takes longer than writing them.
        op.execute("ALTER TABLE minicolumn_edges ALTER COLUMN targets SET STORAGE EXTERNAL")
