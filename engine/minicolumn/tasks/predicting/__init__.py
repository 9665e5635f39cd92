"""`predict`, and the range of its estimates."""
