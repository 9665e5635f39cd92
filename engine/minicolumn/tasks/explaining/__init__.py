"""`explain`, for classes and for numbers."""
