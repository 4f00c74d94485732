"""A value for each group of a domain, so that one walk of a circuit serves all groups."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import repeat
from operator import add, mul

from liftwise.arithmetic import Layer, Number


class Lanes(Layer):
    __slots__ = ("values",)

    def __init__(self, values: Iterable[Number]) -> None:
        self.values = list(values)

    def contents(self) -> Iterable[Number]:
        return self.values

    def map(self, change: Callable[[Number], Number]) -> Lanes:
        return Lanes(map(change, self.values))

    def power(self, exponent: int, power: Callable[[Number, int], Number]) -> Lanes:
        return Lanes(power(value, exponent) for value in self.values)

    def _pairwise(self, operation: Callable[[Number, Number], Number], other: Number) -> Lanes:
        others = other.values if isinstance(other, Lanes) else repeat(other)
        return Lanes(map(operation, self.values, others))

    def __add__(self, other: Number) -> Lanes:
        return self._pairwise(add, other)

    def __mul__(self, other: Number) -> Lanes:
        return self._pairwise(mul, other)

    __radd__ = __add__
    __rmul__ = __mul__


def spread(number: Number, count: int) -> list[Number]:
    """The value in each of `count` lanes, whether or not they differ."""
    return number.values if isinstance(number, Lanes) else [number] * count
