"""Round balls and rationals for people, without claiming a digit that is not proved."""

import math
from decimal import Decimal
from fractions import Fraction

from flint import arb, ctx, fmpq, fmpz

from liftwise.arithmetic import Number

CERTIFIED_BITS = 47
"""The relative accuracy of every count. A ratio of two is then right to 13 digits."""
_LOG_PLACES = 13


def is_certified(number: Number) -> bool:
    return not isinstance(number, arb) or number.rel_accuracy_bits() >= CERTIFIED_BITS


def sign_of(number: Number) -> int:
    return int(number > 0) - int(number < 0)


def _log_magnitude(number: Number) -> arb:
    """Right to many places after the point, however many come before it."""
    with ctx.workprec(128):
        size = abs(arb(number))
        whole_bits = max(0, int(size.mid().man_exp()[1].bit_length()))
    with ctx.workprec(128 + whole_bits):
        return size.log()


def log_decimal(number: Number) -> Decimal:
    if number == 0:
        return Decimal("-Infinity")
    logarithm = _log_magnitude(number).mid().fmpq()
    return Decimal(f"{(logarithm * 10**_LOG_PLACES).round()}e-{_LOG_PLACES}")


def ratio(numerator: Number, denominator: Number) -> Number:
    if isinstance(numerator, arb) or isinstance(denominator, arb):
        with ctx.workprec(128):
            return numerator / denominator
    return fmpq(numerator) / denominator


def to_float(number: Number) -> tuple[float, float | None, float, str]:
    """The nearest float, its log, a bound on its error, and digits that do not underflow."""
    if number == 0:
        return 0.0, -math.inf, 0.0, "0.0"
    with ctx.workprec(128):
        ball = arb(number)
        value = float(ball)
        distance = abs(ball - value).upper()
        error = 0.0 if distance == 0 else math.nextafter(float(distance), math.inf)
        is_normal = 1e-300 < abs(value) < math.inf
        logarithm = float(ball.log()) if ball > 0 else None
        return value, logarithm, error, repr(value) if is_normal else ball.str(14, radius=False)


def to_fraction(number: Number) -> Fraction:
    value = fmpq(number)
    # FLINT has already reduced it, and Python's own gcd would take quadratic time.
    fraction = Fraction(int(value.p))
    fraction._denominator = int(value.q)  # type: ignore[attr-defined]
    return fraction


def fraction_text(fraction: Fraction) -> str:
    """Python refuses to print long integers, and is slow where it does not."""
    numerator = str(fmpz(fraction.numerator))
    return numerator if fraction.denominator == 1 else f"{numerator}/{fmpz(fraction.denominator)}"
