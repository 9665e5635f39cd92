"""What users ask of an index. Each task is a function of a Reader."""
