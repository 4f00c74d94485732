"""Types and small routines for flat arrays. Only paths that need NumPy import this."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Flags: TypeAlias = NDArray[np.bool_]


def distinct_rows(columns: Sequence[Integers], count: int) -> tuple[Integers, Integers]:
    """Where each distinct row first appears, in order, and each row's place in that list."""
    key, span = np.zeros(count, np.int64), 1
    for column in columns if count else ():
        low = int(column.min())
        width = int(column.max()) - low + 1
        if span * width >= 2**63:
            key, column = (np.unique(part, return_inverse=True)[1] for part in (key, column))
            low, span, width = 0, count, count
        key, span = key * width + (column - np.int64(low)), span * width
    _, firsts, places = np.unique(key, return_index=True, return_inverse=True)
    is_first = np.zeros(count, bool)
    is_first[firsts] = True
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[firsts][places]
