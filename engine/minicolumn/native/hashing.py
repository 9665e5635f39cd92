"""Hashing rows of numbers."""

import numpy as np

from minicolumn.arrays import Hashes, Reals
from minicolumn.native.compiler import kernel
from minicolumn.native.simd import bits_of


@kernel
def hash_rows(columns: Reals, salts: Hashes, hashes: Hashes) -> None:
    """Add a hash of each cell to its row's. A sum does not depend on the order of the columns."""
    for feature in range(len(columns)):
        column, salt = columns[feature], salts[feature]
        for row in range(len(column)):
            # The SplitMix64 finaliser.
            mixed = np.uint64(bits_of(column[row] + 0.0) if column[row] == column[row] else -1) ^ salt
            mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
            mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
            hashes[row] += mixed ^ mixed >> np.uint64(31)
