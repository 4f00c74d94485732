"""Polynomials in a marker, whose exponent counts atoms. They are cut off at a limit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from itertools import accumulate, count
from operator import add, itemgetter, mul

from flint import arb

from liftwise.arithmetic import Layer, Number, may_be_nonzero
from liftwise.arithmetic.convolution import convolve
from liftwise.arithmetic.lanes import Lanes
from liftwise.arithmetic.systems import Arithmetic
from liftwise.arithmetic.tape import tape_of
from liftwise.arithmetic.unexpanded import Unexpanded
from liftwise.limits import Budget

_TASK = "counting atoms against a bound"
_SHORT = 8  # Terms up to which loops beat a call to FLINT.
_ranks = count()


class Marker:
    """Counts from zero, and keeps what is needed to select the counts from `least` to `most`.

    Without a `most`, the exponent `least` stands for that count and all above it. So "at least"
    needs no subtraction, and stays accurate however rare it is.
    """

    def __init__(self, least: int, most: int | None, numbers: Arithmetic, budget: Budget) -> None:
        self.least = least
        self.saturates = most is None
        self.limit = least if most is None else most
        self.numbers = numbers
        self.budget = budget
        self.rank = next(_ranks)
        """A series holds series in older markers as its coefficients."""
        self.defers = False
        """Whether powers are left unexpanded. Only for a marker that meets no other."""

    def series(self, terms: Mapping[int, Number]) -> Number:
        kept: dict[int, Number] = {}
        for exponent, coefficient in terms.items():
            if (exponent <= self.limit or self.saturates) and may_be_nonzero(coefficient):
                _accumulate(kept, min(exponent, self.limit), coefficient)
        return Series(self, kept) if any(kept) else kept.get(0, 0)

    def power(self, exponent: int) -> Number:
        return self.series({exponent: self.numbers.rational(1)})

    def coefficients(self, value: Number) -> Mapping[int, Number]:
        value = value.expanded() if isinstance(value, Unexpanded) else value
        return value.terms if isinstance(value, Series) and value.marker is self else {0: value}

    def select(self, value: Number) -> Number:
        if isinstance(value, Lanes):
            return value.map(self.select)
        chosen = [c for exponent, c in self.coefficients(value).items() if exponent >= self.least]
        return reduce(add, chosen) if chosen else 0


def _accumulate(terms: dict[int, Number], exponent: int, amount: Number) -> None:
    terms[exponent] = terms[exponent] + amount if exponent in terms else amount


class Series(Layer):
    __slots__ = ("marker", "terms")

    def __init__(self, marker: Marker, terms: dict[int, Number]) -> None:
        self.marker = marker
        self.terms = terms

    def contents(self) -> Iterable[Number]:
        return self.terms.values()

    def map(self, change: Callable[[Number], Number]) -> Number:
        return self.marker.series({e: change(c) for e, c in self.terms.items()})

    def _is_inside(self, other: Number) -> bool:
        is_newer = isinstance(other, Series) and other.marker.rank > self.marker.rank
        return is_newer or isinstance(other, Lanes | Unexpanded)

    def __add__(self, other: Number) -> Number:
        if self._is_inside(other):
            return other + self
        terms = dict(self.terms)
        for exponent, coefficient in self.marker.coefficients(other).items():
            _accumulate(terms, exponent, coefficient)
            if terms[exponent] == 0:
                del terms[exponent]
        return Series(self.marker, terms) if any(terms) else terms.get(0, 0)

    def __mul__(self, other: Number) -> Number:
        if self._is_inside(other):
            return other * self
        marker = self.marker
        if not isinstance(other, Series) or other.marker is not marker:
            return self if other == 1 else self.map(lambda coefficient: coefficient * other)
        if self._suits_flint() and other._suits_flint():
            return self._times_dense(other)
        terms: dict[int, Number] = {}
        for ours, first in self.terms.items():
            if len(other.terms) > _SHORT:
                marker.budget.check(_TASK)
            for theirs, second in other.terms.items():
                if ours + theirs <= marker.limit or marker.saturates:
                    _accumulate(terms, ours + theirs, first * second)
        return marker.series(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def _has_flint_coefficients(self) -> bool:
        is_nested = any(isinstance(coefficient, Layer) for coefficient in self.terms.values())
        return not (is_nested or self.marker.numbers.keeps_worlds)

    def _suits_flint(self) -> bool:
        return len(self.terms) > _SHORT and self._has_flint_coefficients()

    def _times_dense(self, other: Series) -> Number:
        marker, starts = self.marker, (min(self.terms), min(other.terms))
        factors = [
            [series.terms.get(e, 0) for e in range(start, max(series.terms) + 1)]
            for series, start in zip((self, other), starts, strict=True)
        ]
        return marker.series(
            dict(enumerate(convolve(factors, marker.numbers, marker.budget), sum(starts)))
        )

    def power(self, exponent: int, power: Callable[[Number, int], Number]) -> Number:
        if self.marker.defers and len(self.terms) > 1:
            return Unexpanded([(1, ((self, exponent),))], Series._raised)
        return self._raised(exponent)

    def _raised(self, exponent: int) -> Number:
        marker, power = self.marker, self.marker.numbers.power
        if exponent == 1:
            return self
        start = min(self.terms)
        if len(self.terms) == 1:
            is_kept = start * exponent <= marker.limit or marker.saturates
            return (
                marker.series({start * exponent: power(self.terms[start], exponent)})
                if is_kept
                else 0
            )
        degree = min(marker.limit, max(self.terms) * exponent)
        marker.budget.reserve(600 * degree, f"a polynomial of degree {degree:,} for a bound")
        if not marker.saturates:
            room = marker.limit - start * exponent
            if room < 0:
                return 0
            if self._suits_recurrence(exponent, room):
                return self._power_by_recurrence(exponent, room)
            if len(self.terms) == 2 or (
                len(self.terms) <= 4 and not self._has_flint_coefficients()
            ):
                return self._binomial_power(exponent, room)
        result: Number = self
        for bit in bin(exponent)[3:]:
            result = result * result * (self if bit == "1" else 1)
            marker.budget.reserve(marker.numbers.footprint(result) * 2, _TASK)
        return result

    def _binomial_power(self, exponent: int, room: int) -> Number:
        """Expand (first + rest)^n, in which few factors can come from the rest."""
        marker, numbers = self.marker, self.marker.numbers
        (start, first), *others = sorted(self.terms.items(), key=itemgetter(0))
        rest = marker.series({e - start: coefficient for e, coefficient in others})
        counts = range(min(exponent, room // (others[0][0] - start)) + 1)
        self._reserve(first, exponent, len(counts))
        lowest = numbers.power(first, exponent - counts[-1])
        firsts = list(accumulate([first] * counts[-1], mul, initial=lowest))
        terms: dict[int, Number] = {}
        rests = 1
        for chosen, ways in zip(counts, numbers.binomials(exponent, counts), strict=True):
            marker.budget.check(_TASK, chosen, len(counts))
            scale = ways * firsts.pop()
            for e, coefficient in marker.coefficients(rests).items():
                _accumulate(terms, start * exponent + e, scale * coefficient)
            rests = rests * rest
        return marker.series(terms)

    def _reserve(self, first: Number, exponent: int, length: int) -> None:
        """Exact coefficients are about as long as the first one, or as a binomial."""
        numbers = self.marker.numbers
        middle = numbers.binomial(exponent, min(length, exponent // 2))
        size = numbers.footprint(numbers.power(first, exponent)) + numbers.footprint(middle)
        self.marker.budget.reserve(length * size, _TASK)

    def _suits_recurrence(self, exponent: int, room: int) -> bool:
        if len(self.terms) > _SHORT or not self._has_flint_coefficients():
            return False
        if tape_of(self.terms.values()):
            return False
        # Beyond the exponent, the recurrence has terms of both signs, and balls swell.
        first = self.terms[min(self.terms)]
        return not isinstance(first, arb) or (room <= exponent and not first.contains(0))

    def _power_by_recurrence(self, exponent: int, room: int) -> Number:
        """From p (p^n)' = n p' p^n, each coefficient follows from the few before it."""
        numbers, start = self.marker.numbers, min(self.terms)
        first = numbers.rational(1) * self.terms[start]
        others = [(e - start, c) for e, c in self.terms.items() if e > start]
        self._reserve(first, exponent, room + 1)
        values = [numbers.power(first, exponent)]
        for k in range(1, min(room, (max(self.terms) - start) * exponent) + 1):
            self.marker.budget.check(_TASK, k, room)
            total = sum(c * (j * (exponent + 1) - k) * values[k - j] for j, c in others if j <= k)
            values.append(total / (first * k))
        return self.marker.series(dict(enumerate(values, start * exponent)))
