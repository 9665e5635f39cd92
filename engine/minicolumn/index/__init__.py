"""Indexes of rows in segments: a Reader is one committed state, and a Writer is one transaction."""
