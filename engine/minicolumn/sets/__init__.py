"""Indexes of sets: patterns of any length, whose elements are numbers or text tokens."""
