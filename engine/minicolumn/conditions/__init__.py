"""Conditions on rows: read from what a user wrote, fitted to the columns, and judged. Nothing here reads a database."""
