"""The compiled loops of vectors: arrays in, arrays out."""
