"""The compiled loops of the mac: arrays in, arrays out."""
