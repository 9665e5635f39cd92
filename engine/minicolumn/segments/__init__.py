"""What vectors and sets share: postings, segments, their cache and upkeep, and resumable ingest."""
