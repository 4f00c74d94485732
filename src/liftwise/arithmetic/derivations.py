"""Values that remember the sums and products behind them, so that a world can be read back.

Walking down from a total, and taking each term of a sum in proportion to its value, draws a
world with its exact probability. If sums keep only their greatest term, it finds the best world.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from fractions import Fraction
from itertools import repeat

from flint import arb

from liftwise.arithmetic import Layer, Number
from liftwise.arithmetic.systems import Balls
from liftwise.arithmetic.tape import plain


class Derivation:
    """On its own, a value with nothing to report."""

    __slots__ = ("maximises", "tags", "value")

    def __init__(self, value: Number, tags: int, maximises: bool) -> None:
        self.value = value if isinstance(value, arb) else arb(value)
        self.tags = tags
        """At most how many tags a walk meets. It breaks ties towards the emptier world."""
        self.maximises = maximises

    def __add__(self, other: Number) -> Number:
        if isinstance(other, Layer):
            return NotImplemented
        if other == 0:
            return self
        if not isinstance(other, Derivation):
            other = Derivation(other, 0, self.maximises)
        if not self.maximises:
            return Either(self, other)
        if self.value.overlaps(other.value):
            return other if other.tags < self.tags else self
        return other if other.value > self.value else self

    def __mul__(self, other: Number) -> Number:
        if isinstance(other, Layer):
            return NotImplemented
        if other == 0 or other == 1:
            return self if other == 1 else 0
        parts = [(part, 1) for part in (self, other) if isinstance(part, Derivation) and part.tags]
        return All(self.value * plain(other), parts, self.maximises)

    __radd__ = __add__
    __rmul__ = __mul__


class All(Derivation):
    """A product. Each part occurs some number of times, independently."""

    __slots__ = ("parts",)

    def __init__(self, value: Number, parts: list[tuple[Derivation, int]], maximises: bool) -> None:
        super().__init__(value, sum(part.tags * times for part, times in parts), maximises)
        self.parts = parts


class Either(Derivation):
    __slots__ = ("first", "second")

    def __init__(self, first: Derivation, second: Derivation) -> None:
        super().__init__(first.value + second.value, max(first.tags, second.tags), False)
        self.first = first
        self.second = second


class Lottery(Derivation):
    """A sum of many terms, each of which is built only if it is drawn."""

    __slots__ = ("cumulative", "term")

    def __init__(
        self, value: Number, cumulative: Sequence[float], term: Callable[[int], Number]
    ) -> None:
        super().__init__(value, 1, False)
        self.cumulative = cumulative
        self.term = term


class Tag(Derivation):
    __slots__ = ("inner", "label")

    def __init__(self, label: Hashable, inner: Derivation) -> None:
        super().__init__(inner.value, inner.tags + 1, inner.maximises)
        self.label = label
        self.inner = inner


class Derivations(Balls):
    keeps_worlds = True

    def __init__(self, accuracy: int, maximises: bool) -> None:
        super().__init__(accuracy)
        self.maximises = maximises

    def rational(self, value: Fraction | int) -> Number:
        ball = super().rational(value)
        # Plain balls would add up where they should compete.
        return Derivation(ball, 0, True) if self.maximises and value else ball

    def exp(self, exponent: Fraction | int) -> Number:
        return super().rational(exponent).exp()

    def _power(self, base: Number, exponent: int) -> Number:
        value = super()._power(plain(base), exponent)
        if not isinstance(base, Derivation):
            return value
        return All(value, [(base, exponent)] if base.tags else [], self.maximises)

    def binomial(self, total: int, chosen: int) -> Number:
        return self.rational(1) if self.maximises else super().binomial(total, chosen)

    def factorial(self, count: int) -> Number:
        return 1 if self.maximises else super().factorial(count)

    def binomials(self, total: int, counts: range) -> Iterator[Number]:
        if self.maximises:
            return repeat(self.rational(1), len(counts))
        return super().binomials(total, counts)

    def tagged(self, label: Hashable, value: Number, always: bool = False) -> Number:
        if value == 0 or not (always or has_tags(value)):
            return value
        if isinstance(value, Layer):
            return value.map(lambda inner: self.tagged(label, inner, always))
        return Tag(
            label, value if isinstance(value, Derivation) else Derivation(value, 0, self.maximises)
        )


def has_tags(value: Number) -> bool:
    if isinstance(value, Layer):
        return any(map(has_tags, value.contents()))
    return isinstance(value, Derivation) and value.tags > 0
