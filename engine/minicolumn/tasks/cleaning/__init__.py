"""`fill`, `outliers` and `duplicates`."""
