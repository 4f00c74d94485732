"""Exact rationals, balls with a proved error, and residues for telling zero from tiny."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import pairwise
from random import SystemRandom

from flint import arb, arb_poly, fmpq, fmpq_poly, fmpz, fmpz_mod_ctx, fmpz_mod_poly_ctx

from liftwise.arithmetic import Layer, Number
from liftwise.arithmetic.tape import Traced, plain
from liftwise.errors import UnansweredError
from liftwise.limits import MAX_EXACT_DIGITS, magnitude


def product(factors: Iterable[Number]) -> Number:
    """Multiply in a balanced tree, which keeps exact operands of a like size."""
    level = list(factors)
    while len(level) > 1:
        paired = [level[i] * level[i + 1] for i in range(0, len(level) - 1, 2)]
        level = paired + level[2 * len(paired) :]
    return level[0] if level else 1


def to_fmpq(value: Fraction | int) -> fmpq:
    return fmpq(value.numerator, value.denominator)


def check_digits(digits: float) -> None:
    if digits > MAX_EXACT_DIGITS:
        raise UnansweredError(
            f"the exact count needs a number of about {magnitude(digits)} digits, "
            f"and the limit is {MAX_EXACT_DIGITS:,}",
            fix="Drop --exact to get its logarithm with a proved error.",
        )


class Arithmetic(ABC):
    """What evaluation needs beyond + and *."""

    keeps_worlds = False
    """Whether values record the worlds behind them, which rules out subtraction."""
    maximises = False
    """Whether a sum is its greatest term."""

    @abstractmethod
    def rational(self, value: Fraction | int) -> Number: ...

    @abstractmethod
    def exp(self, exponent: Fraction | int) -> Number: ...

    @abstractmethod
    def _power(self, base: Number, exponent: int) -> Number:
        """A plain number to a positive power."""

    @abstractmethod
    def polynomial(self, coefficients: list[Number]) -> Number: ...

    def footprint(self, number: Number) -> int:
        """About how many bytes a stored value takes."""
        if isinstance(number, Layer):
            return sum(map(self.footprint, number.contents()))
        value = plain(number)
        return 400 + (value.height_bits() // 6 if isinstance(value, fmpq | fmpz) else 0)

    def power(self, base: Number, exponent: int) -> Number:
        if exponent < 2:
            return base if exponent else 1
        if isinstance(base, Layer):
            return base.power(exponent, self.power)
        if isinstance(base, Traced):
            lower = self._power(base.value, exponent - 1)
            return Traced(base.tape, lower * base.value, ((base, lower * exponent),))
        return base if base == 1 else self._power(base, exponent)

    def factorial(self, count: int) -> Number:
        return self.rational(1) * fmpz(1).rising(count)

    def tagged(self, label: Hashable, value: Number, always: bool = False) -> Number:
        """Note what a value stands for, in a system that keeps worlds."""
        return value

    def binomial(self, total: int, chosen: int) -> Number:
        chosen = min(chosen, total - chosen)
        check_digits(chosen * math.log10(math.e * total / chosen) if chosen else 0)
        return self.rational(1) * fmpz.bin_uiui(total, chosen)

    def binomials(self, total: int, counts: range) -> Iterator[Number]:
        """The ways to choose each of some consecutive counts of objects."""
        ways = self.binomial(total, counts.start) if counts else 0
        for chosen in counts:
            yield ways
            ways = ways * (total - chosen) / (chosen + 1)


def horner(coefficients: Mapping[int, Number], base: Number, numbers: Arithmetic) -> Number:
    """A sparse polynomial's value, from small powers alone: large ones are dear to multiply."""
    total: Number = 0
    for exponent, lower in pairwise([*sorted(coefficients, reverse=True), 0]):
        total = (total + coefficients[exponent]) * numbers.power(base, exponent - lower)
    return total


class Rationals(Arithmetic):
    def rational(self, value: Fraction | int) -> Number:
        # FLINT's integers are about twice as quick as its fractions.
        return fmpz(value.numerator) if value.denominator == 1 else to_fmpq(value)

    def exp(self, exponent: Fraction | int) -> Number:
        assert exponent == 0, "callers refuse irrational weights first"
        return 1

    def _power(self, base: Number, exponent: int) -> Number:
        base = fmpz(base) if isinstance(base, int) else base
        if base in (0, 1, -1):
            return base ** (2 - exponent % 2)
        if exponent * base.height_bits() > MAX_EXACT_DIGITS:
            check_digits(exponent * math.log10(int(max(abs(base.numerator), base.denominator))))
        return base**exponent

    def polynomial(self, coefficients: list[Number]) -> Number:
        return fmpq_poly(coefficients)


class Balls(Arithmetic):
    """Midpoints with radii, at FLINT's working precision.

    `accuracy` is the number of bits that a sum may leave to its truncated tail, which then
    widens the radius. On a retry, sums take the slower care that rare events need.
    """

    def __init__(self, accuracy: int, is_retry: bool = False) -> None:
        self.accuracy = accuracy
        self.is_retry = is_retry

    def rational(self, value: Fraction | int) -> Number:
        return arb(to_fmpq(value))

    def exp(self, exponent: Fraction | int) -> Number:
        return self.rational(exponent).exp()

    def _power(self, base: Number, exponent: int) -> Number:
        result = (base if isinstance(base, arb) else arb(base)) ** exponent
        # FLINT gives up on some powers of a ball around zero.
        return result if result.is_finite() else arb(0, 1) * arb(base).abs_upper() ** exponent

    def polynomial(self, coefficients: list[Number]) -> Number:
        return arb_poly(coefficients)

    def binomial(self, total: int, chosen: int) -> Number:
        if min(chosen, total - chosen) < 100:
            return arb(math.comb(total, chosen))
        return arb(total).fac() / (arb(chosen).fac() * arb(total - chosen).fac())


class Residues(Arithmetic):
    """Arithmetic modulo a fresh random prime, in which exp(a + b) is still exp(a) exp(b).

    A ball can never shrink to zero once signed terms have cancelled in it. Here zero maps to
    zero, and anything else does so with a probability below 2^-100.
    """

    def __init__(self) -> None:
        random = SystemRandom()
        while not fmpz(order := random.getrandbits(320) | 1 << 320).is_probable_prime():
            pass
        cofactor = 2
        while not fmpz(order * cofactor + 1).is_probable_prime():
            cofactor += 2
        self._order = order
        self._field = fmpz_mod_ctx(order * cofactor + 1)
        self._e = self._field(random.getrandbits(320)) ** cofactor
        self._polynomials = fmpz_mod_poly_ctx(self._field)

    def rational(self, value: Fraction | int) -> Number:
        return self._field(value.numerator) / value.denominator

    def exp(self, exponent: Fraction | int) -> Number:
        inverse = pow(exponent.denominator, -1, self._order)
        return self._e ** (exponent.numerator * inverse % self._order)

    def _power(self, base: Number, exponent: int) -> Number:
        return self._field(base) ** exponent

    def polynomial(self, coefficients: list[Number]) -> Number:
        return self._polynomials(coefficients)
