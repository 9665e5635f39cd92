"""Indexes of table rows."""
