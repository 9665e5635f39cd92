"""The rows that a call asks about, on their way to a search."""
