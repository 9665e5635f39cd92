"""The tables as the newest migration leaves them. docs/format.md describes their contents."""

from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, MetaData, Table, Text

REVISIONS = ("0001", "0002", "0003")  # oldest first; a reader needs no migration to use any of them
VERSION_TABLE = "minicolumn_version"

metadata = MetaData()
Serial = BigInteger().with_variant(Integer, "sqlite")

indexes = Table(
    "minicolumn_indexes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("stamp", BigInteger, nullable=False),
    Column("checksum", BigInteger, nullable=False),
    Column("summary", Text, nullable=False),
    Column("settings", Text, nullable=False),
)

parts = Table(
    "minicolumn_parts",
    metadata,
    Column("index_id", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("checksum", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

sources = Table(
    "minicolumn_sources",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("index_id", BigInteger, nullable=False),
    Column("path", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("checksum", BigInteger, nullable=False),
    Column("progress", Text, nullable=False),
)

ids = Table(
    "minicolumn_ids",
    metadata,
    Column("index_id", BigInteger, primary_key=True),
    Column("id", LargeBinary, primary_key=True),
    Column("row_number", BigInteger, nullable=False),
)

segments = Table(
    "minicolumn_segments",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("index_id", BigInteger, nullable=False),
    Column("first_row", BigInteger, nullable=False),
    Column("row_count", Integer, nullable=False),
    Column("postings_checksum", BigInteger, nullable=False),
    Column("checksum", BigInteger, nullable=False),
    Column("layout", Text, nullable=False),
    Column("live", LargeBinary, nullable=False),
)

postings = Table(
    "minicolumn_postings",
    metadata,
    Column("segment_id", BigInteger, primary_key=True),
    Column("feature", Integer, primary_key=True),
    Column("bucket", Integer, primary_key=True),
    Column("low", Double, nullable=False),
    Column("high", Double, nullable=False),
    Column("count", Integer, nullable=False),
    Column("bitmap", LargeBinary, nullable=False),
)

blocks = Table(
    "minicolumn_blocks",
    metadata,
    Column("segment_id", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("checksum", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

edges = Table(
    "minicolumn_edges",
    metadata,
    Column("index_id", BigInteger, primary_key=True),
    Column("projection", Text, primary_key=True),
    Column("source", Integer, primary_key=True),
    Column("checksum", BigInteger, nullable=False),
    Column("encoding", Text, nullable=False),
    Column("targets", LargeBinary, nullable=False),
)
