"""Types and small routines for flat arrays. Only paths that need NumPy import this."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Flags: TypeAlias = NDArray[np.bool_]


def _keys(columns: Sequence[Integers], count: int) -> Integers:
    """One number for each row, in the order of the rows themselves."""
    key, span = np.zeros(count, np.int64), 1
    for column in columns if count else ():
        low = int(column.min())
        width = int(column.max()) - low + 1
        if span * width >= 2**63:
            key, column = (np.unique(part, return_inverse=True)[1] for part in (key, column))
            low, span, width = 0, count, count
        key, span = key * width + (column - np.int64(low)), span * width
    return key


def sorted_rows(columns: Sequence[Integers], count: int) -> Integers:
    return np.argsort(_keys(columns, count))


def distinct_rows(columns: Sequence[Integers], count: int) -> tuple[Integers, Integers]:
    """Where each distinct row first appears, in order, and each row's place in that list."""
    keys = _keys(columns, count)
    if keys.max(initial=0) >= 2 * count:
        keys = np.unique(keys, return_inverse=True)[1]
    firsts = np.full(keys.max(initial=0) + 1, count)
    np.minimum.at(firsts, keys, np.arange(count))
    is_first = np.zeros(count + 1, bool)
    is_first[firsts] = True
    return np.flatnonzero(is_first[:count]), (np.cumsum(is_first) - 1)[firsts][keys]


def starts_of(lengths: Integers | Flags) -> Integers:
    """Where each of some runs starts when they lie end to end, and then where the last ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def owners(starts: Integers) -> Integers:
    """The run to which each item belongs."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def grouped(keys: Integers, count: int) -> tuple[Integers, Integers]:
    """The starts of a run for each key below `count`, and the items in the order of those runs."""
    return starts_of(np.bincount(keys, minlength=count)), np.argsort(keys, kind="stable")


def sums_by(keys: Integers, amounts: Integers, count: int) -> Integers:
    """Unlike `bincount`, this adds in integers."""
    sums = np.zeros(count, np.int64)
    np.add.at(sums, keys, amounts)
    return sums
