"""A feature of dates is stored as seconds since 1970 in UTC. Answers show it as dates again."""

import numpy as np
import pyarrow as pa

from minicolumn.arrays import Reals

TIMES = pa.timestamp("us", "UTC")


def as_times(seconds: Reals) -> pa.Array:
    """Give seconds as times, with NaN as a missing one."""
    return pa.array(np.round(seconds * 1e6), from_pandas=True).cast(pa.int64(), safe=False).cast(TIMES)
