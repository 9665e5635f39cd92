"""From queries to hits: filters, the search across segments, and its results."""
