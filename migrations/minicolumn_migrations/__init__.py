"""Alembic revisions of the stored format."""
