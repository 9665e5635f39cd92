"""The compiled loops of sets: arrays in, arrays out."""
