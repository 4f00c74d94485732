"""Multiply many polynomials in FLINT, with derivatives by the transposed products."""

from collections.abc import Iterator, Sequence
from heapq import nlargest

from flint import arb

from liftwise.arithmetic import Number, may_be_nonzero
from liftwise.arithmetic.systems import Arithmetic, Balls
from liftwise.arithmetic.tape import Traced, plain, tape_of
from liftwise.limits import Budget

_TASK = "multiplying polynomials"
_Level = list[tuple[Number, int]]  # Polynomials with their lengths, which FLINT would trim.


def convolve(
    factors: Sequence[Sequence[Number]], numbers: Arithmetic, budget: Budget
) -> list[Number]:
    """The coefficients of the product, from those of the factors."""
    tape = tape_of(coefficient for factor in factors for coefficient in factor)
    level = [(numbers.polynomial([plain(c) for c in factor]), len(factor)) for factor in factors]
    levels: list[_Level] = []
    while len(level) > 1:
        if tape:
            levels.append(level)
        pairs = budget.track(list(zip(level[::2], level[1::2], strict=False)), _TASK)
        paired = [(left * right, m + n - 1) for (left, m), (right, n) in pairs]
        level = paired + level[2 * len(paired) :]
    values = _padded(*level[0])
    if tape is None:
        return values

    def pull_back() -> None:
        adjoints = [0 if output.adjoint is None else output.adjoint for output in outputs]
        error = _thin_out(adjoints, values, factors, numbers)
        totals: list[list[Number]] = [[0] * len(factor) for factor in factors]
        for start, run in _runs(adjoints[::-1]):
            pulled = _transposed(levels, start, numbers.polynomial(run), budget)
            for total, (offset, adjoint) in zip(totals, pulled, strict=True):
                for index, amount in enumerate(adjoint.coeffs(), offset):
                    total[~index] += amount
        for factor, total in zip(factors, totals, strict=True):
            for source, amount in zip(factor, total, strict=True):
                if isinstance(source, Traced):
                    source.receive(amount if error is None else amount + error / source.value)

    tape.steps.append(pull_back)
    outputs = [Traced(tape, value) for value in values]
    return list(outputs)


def _runs(values: list[Number]) -> Iterator[tuple[int, list[Number]]]:
    """The stretches between long gaps of zeros, each with its start."""
    used = [index for index, value in enumerate(values) if may_be_nonzero(value)]
    first = 0
    for position, index in enumerate(used, 1):
        if position == len(used) or used[position] - index > len(values) // 4:
            yield used[first], values[used[first] : index + 1]
            first = position


def _transposed(
    levels: list[_Level], start: int, adjoint: Number, budget: Budget
) -> list[tuple[int, Number]]:
    """Carry a reversed adjoint that begins at `start` down to the factors.

    Reversed, the adjoint of one factor is the middle of a product with the other.
    """
    pulled = [(start, adjoint)]
    for level in reversed(levels):
        above, pulled = pulled, []
        for index, (_, length) in enumerate(budget.track(level, _TASK)):
            start, adjoint = above[index // 2]
            if index ^ 1 < len(level):
                other, other_length = level[index ^ 1]
                start -= other_length - 1
                skipped = max(0, -start - adjoint.degree())
                adjoint = adjoint * other.truncate(max(0, length - start)).right_shift(skipped)
                start += skipped
                adjoint = adjoint.truncate(max(0, length - start)).right_shift(max(0, -start))
            pulled.append((max(0, start), adjoint))
    return pulled


def _padded(polynomial: Number, length: int) -> list[Number]:
    coefficients: list[Number] = polynomial.coeffs()
    return coefficients + [0] * (length - len(coefficients))


def _thin_out(
    adjoints: list[Number],
    values: list[Number],
    factors: Sequence[Sequence[Number]],
    numbers: Arithmetic,
) -> arb | None:
    """Zero the adjoints that barely matter, and bound what they add to any coefficient's share.

    FLINT takes quadratic time when coefficients differ wildly in size, as adjoints can.
    """
    if not isinstance(numbers, Balls) or len(values) < 50:
        return None
    if not all(c == 0 or plain(c) > 0 for factor in factors for c in factor):
        return None
    shares = [abs(arb(adjoint * value)) for adjoint, value in zip(adjoints, values, strict=True)]
    # The two largest may be the ends, which say nothing of how likely a rare cell is.
    floor = nlargest(3, (share.lower() for share in shares))[-1].max(0) / 4**numbers.accuracy
    dropped = arb(0)
    for index, share in enumerate(shares):
        if not share > floor:
            dropped += share
            adjoints[index] = 0
    return arb(0, 1) * dropped
