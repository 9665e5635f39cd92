"""The names of the NumPy array types that the whole engine uses."""

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Integers = NDArray[np.int64]
Codes = NDArray[np.int32]  # places in a dictionary of distinct values
Hashes = NDArray[np.uint64]
Flags = NDArray[np.bool_]
