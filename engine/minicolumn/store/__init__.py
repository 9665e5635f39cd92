"""Every table and SQL statement."""
