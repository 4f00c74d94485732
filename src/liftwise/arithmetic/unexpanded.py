"""Long polynomials, left as sums of products of powers of short ones.

One coefficient of (a + b u)^n (c + d u)^m is a sum with a sharp peak. It can be found without
the thousands of coefficients below it, if the product is never multiplied out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

from liftwise.arithmetic import Layer, Number, may_be_nonzero
from liftwise.arithmetic.lanes import Lanes
from liftwise.arithmetic.systems import product

Powers: TypeAlias = tuple[tuple[Number, int], ...]
"""Short series, each with its exponent."""


class Unexpanded(Layer):
    __slots__ = ("expand", "terms")

    def __init__(
        self, terms: list[tuple[Number, Powers]], expand: Callable[[Number, int], Number]
    ) -> None:
        """Each term has a plain or traced scale. `expand` multiplies out one power."""
        self.terms = terms
        self.expand = expand

    def contents(self) -> Iterable[Number]:
        return [scale for scale, _ in self.terms]

    def map(self, change: Callable[[Number], Number]) -> Number:
        return Unexpanded([(change(scale), powers) for scale, powers in self.terms], self.expand)

    def expanded(self) -> Number:
        return sum(s * product(self.expand(*power) for power in powers) for s, powers in self.terms)

    def power(self, exponent: int, power: Callable[[Number, int], Number]) -> Number:
        if len(self.terms) > 1:
            return power(self.expanded(), exponent)
        scale, powers = self.terms[0]
        raised = tuple((base, n * exponent) for base, n in powers)
        return Unexpanded([(power(scale, exponent), raised)], self.expand)

    def __add__(self, other: Number) -> Number:
        if isinstance(other, Lanes):
            return other + self
        return Unexpanded(self.terms + terms_of(other), self.expand)

    def __mul__(self, other: Number) -> Number:
        if isinstance(other, Lanes):
            return other * self
        theirs = terms_of(other)
        if len(self.terms) > 1 and len(theirs) > 1:
            return self.expanded() * other.expanded()
        terms = [(a * b, ours + more) for a, ours in self.terms for b, more in theirs]
        return Unexpanded(terms, self.expand) if terms else 0

    __radd__ = __add__
    __rmul__ = __mul__


def terms_of(value: Number) -> list[tuple[Number, Powers]]:
    if isinstance(value, Unexpanded):
        return value.terms
    if isinstance(value, Layer):
        return [(1, ((value, 1),))]
    return [(value, ())] if may_be_nonzero(value) else []
