"""`classify`, and the links between labels."""
