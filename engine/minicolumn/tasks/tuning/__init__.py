"""Choosing settings by held-out error, and fitting the adjustments that go with them."""
