"""Multiply many polynomials in FLINT, with derivatives by the transposed products."""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from typing import NamedTuple

from flint import arb

from liftwise.arithmetic import Number, may_be_nonzero
from liftwise.arithmetic.systems import Arithmetic, Balls
from liftwise.arithmetic.tape import Traced, plain, tape_of
from liftwise.limits import Budget

_TASK = "multiplying polynomials"
_THINNED_FROM = 100  # Coefficients. Shorter polynomials are quick whatever their sizes.


class _Product(NamedTuple):
    polynomial: Number
    length: int
    """FLINT would trim zeros from the end."""
    parts: "tuple[_Product, _Product] | int"
    """Two factors, or the index of an original one."""


def convolve(
    factors: Sequence[Sequence[Number]], numbers: Arithmetic, budget: Budget
) -> list[Number]:
    """The coefficients of the product, from those of the factors."""
    tape = tape_of(coefficient for factor in factors for coefficient in factor)
    level = [
        _Product(numbers.polynomial([plain(c) for c in factor]), len(factor), index)
        for index, factor in enumerate(factors)
    ]
    if isinstance(numbers, Balls):  # At worst FLINT is quadratic, and it cannot be interrupted.
        lengths = [sum(map(may_be_nonzero, factor)) for factor in factors]
        budget.forecast(
            (sum(lengths) - max(lengths)) * max(sum(lengths) // 2, max(lengths)) // 500, _TASK
        )
    while len(level) > 1:
        pairs = budget.track(list(zip(level[::2], level[1::2], strict=False)), _TASK)
        paired = [
            _Product(a.polynomial * b.polynomial, a.length + b.length - 1, (a, b) if tape else 0)
            for a, b in pairs
        ]
        level = paired + level[2 * len(paired) :]
    values: list[Number] = level[0].polynomial.coeffs()
    values += [0] * (level[0].length - len(values))
    if tape is None:
        return values

    def pull_back() -> None:
        adjoints = [0 if output.adjoint is None else output.adjoint for output in reversed(outputs)]
        _Transposer(factors, numbers, budget).run(level[0], adjoints)

    tape.steps.append(pull_back)
    outputs = [Traced(tape, value) for value in values]
    return list(outputs)


class _Transposer:
    """Carries adjoints down a tree of products.

    They are held in reverse, as a polynomial with the place at which it starts. The adjoint of
    one factor is then the middle of a product with the other.
    """

    def __init__(
        self, factors: Sequence[Sequence[Number]], numbers: Arithmetic, budget: Budget
    ) -> None:
        self._factors = factors
        self._numbers = numbers
        self._budget = budget
        self._may_thin = isinstance(numbers, Balls) and all(
            c == 0 or plain(c) > 0 for factor in factors for c in factor
        )
        self._dropped = arb(0)

    def run(self, root: _Product, adjoints: list[Number]) -> None:
        pending = [(root, *run) for run in self._runs(root, 0, adjoints)]
        while pending:
            self._budget.check(_TASK)
            node, start, adjoint = pending.pop()
            if isinstance(node.parts, int):
                for index, amount in enumerate(adjoint.coeffs(), start):
                    if isinstance(source := self._factors[node.parts][~index], Traced):
                        source.receive(amount)
                continue
            for part, other in node.parts, node.parts[::-1]:
                offset = start - other.length + 1
                skipped = max(0, -offset - adjoint.degree())
                product = adjoint * other.polynomial.truncate(
                    max(0, part.length - offset)
                ).right_shift(skipped)
                offset += skipped
                middle = product.truncate(max(0, part.length - offset)).right_shift(max(0, -offset))
                runs = [(max(0, offset), middle)]
                if self._may_thin and len(middle) > _THINNED_FROM:
                    runs = list(self._runs(part, max(0, offset), middle.coeffs()))
                pending += [(part, *run) for run in runs]
        for source in (c for factor in self._factors for c in factor):
            if isinstance(source, Traced) and may_be_nonzero(self._dropped):
                source.receive(arb(0, 1) * self._dropped / source.value)

    def _runs(
        self, node: _Product, start: int, adjoints: list[Number]
    ) -> Iterator[tuple[int, Number]]:
        """The stretches of adjoints that matter, apart where a long gap lies between."""
        if self._may_thin and len(adjoints) > _THINNED_FROM:
            self._thin_out(node, start, adjoints)
        used = [index for index, value in enumerate(adjoints) if may_be_nonzero(value)]
        first = 0
        for position, index in enumerate(used, 1):
            if position == len(used) or used[position] - index > len(adjoints) // 4:
                yield (
                    start + used[first],
                    self._numbers.polynomial(adjoints[used[first] : index + 1]),
                )
                first = position

    def _thin_out(self, node: _Product, start: int, adjoints: list[Number]) -> None:
        """Zero the adjoints that barely matter, and note a bound on their share of the whole.

        FLINT takes quadratic time when coefficients differ wildly in size, as adjoints do.
        """
        assert isinstance(self._numbers, Balls)
        last = node.length - 1 - start
        shares = [abs(adjoint * node.polynomial[last - i]) for i, adjoint in enumerate(adjoints)]
        # The two largest may be the ends, which say nothing of how likely a rare cell is.
        floor = nlargest(3, (share.lower() for share in shares))[-1].max(0)
        floor /= 2 ** (self._numbers.accuracy + 50)
        for index, share in enumerate(shares):
            if not share > floor:
                self._dropped += share
                adjoints[index] = 0
