"""The logarithm of a cell sum's terms, as a function of the counts.

It is a quadratic plus the concave entropy of the multinomials. Logs are held as integers in units
of 2^-precision, so that sums of size 10^18 stay exact and quick.
"""

from collections.abc import Sequence
from functools import cache, partial
from math import ceil, floor, log, pi, sqrt
from operator import mul

from flint import arb, ctx

from liftwise.arithmetic import Number, may_be_nonzero
from liftwise.arithmetic.systems import Balls
from liftwise.arithmetic.tape import plain
from liftwise.lifted.sums.terms import Counts, Crowd, Limit, Pairs, Table

DEEP = 16
"""Counts from which terms are smooth enough to be sampled."""


class UnsuitableError(Exception):
    """Some weight is not a ball of known sign, so it has no logarithm."""


class Landscape:
    """Has an *axis* for each cell of each crowd, and then for each column of the table."""

    def __init__(
        self,
        crowds: Sequence[Crowd],
        table: Table,
        pairs: Pairs,
        limits: Sequence[Limit],
        accuracy: int,
        numbers: Balls,
    ) -> None:
        self.accuracy = accuracy
        self._may_stride = not numbers.keeps_worlds  # A sample could never land between strides.
        self.precision = ctx.prec
        self.unit = 1 << self.precision
        self._scale = arb(self.unit)
        self._radius = arb(1) / self._scale
        self.log_factorial = cache(lambda count: self._fixed(arb(count + 1).lgamma()))
        self.tangent = cache(lambda count: self._fixed((arb(count) + 0.5).log()))
        """A slope with log k! >= log c! + (k - c) slope(c) for every k."""
        self.digamma = cache(lambda count: self._fixed(arb(count + 1).digamma()))
        if numbers.maximises:  # One world has no multinomial.
            self.log_factorial = self.tangent = cache(lambda count: 0)

        self.cells = [cell for crowd in crowds for cell in crowd.weights]
        weights = [weight for crowd in crowds for weight in crowd.weights.values()]
        self.crowds: list[tuple[int, range]] = []
        for crowd in crowds:
            start = self.crowds[-1][1].stop if self.crowds else 0
            self.crowds.append((crowd.size, range(start, start + len(crowd.weights))))
        self.columns = range(len(self.cells), len(self.cells) + len(table.cells))
        self.cells += table.cells
        self.axes = range(len(self.cells))
        self.entries: dict[Counts, int] = {c: self._log(w) for c, w in table.weights.items()}
        self.table = table
        self.limits = [Limit([charges[cell] for cell in self.cells], b) for charges, b in limits]
        """With a charge for each axis."""

        # The table's weights already hold the pairs among its own objects.
        between = {
            (u, v): pairs.values[self.cells[u]][self.cells[v]]
            for u in range(self.columns.start)
            for v in self.axes[u:]
        }
        self.inputs: dict[tuple[int, ...], Number] = {(v,): w for v, w in enumerate(weights)}
        """The weight of each axis, and of each pair of axes."""
        self.inputs.update(between.items())
        self.forbidden = [axes for axes, pair in between.items() if pair == 0]
        self.restricted = {v for axes in self.forbidden for v in axes}
        self.coupling = [[0] * len(self.axes) for _ in self.axes]
        for (u, v), pair in between.items():
            if may_be_nonzero(pair):
                self.coupling[u][v] = self.coupling[v][u] = self._log(pair) & ~1
        self.linear = [self._log(w) - self.coupling[v][v] // 2 for v, w in enumerate(weights)]
        self.linear += [0] * len(self.columns)
        self.own = [cache(partial(self._own, v)) for v in range(self.columns.start)]
        """For each axis, the part of the log that depends on its count alone."""
        self.constant = sum(self.log_factorial(size) for size, _ in self.crowds)
        tabled = sum(next(iter(self.entries)))
        self.groups = [*self.crowds, (tabled, self.columns)]
        """Sets of axes with the number of objects that they share."""
        self.objects = sum(size for size, _ in self.crowds) + tabled
        self.sizes = [size for size, axes in self.crowds for _ in axes] + [tabled] * len(
            self.columns
        )
        """The most that each axis can hold."""
        spread = max(max(row) - min(row) for row in self.coupling) * self.objects
        self.is_steep = spread + max(self.linear) - min(self.linear) > self.nats(accuracy)

    def _own(self, axis: int, count: int) -> int:
        slope = self.linear[axis] + self.coupling[axis][axis] // 2 * count
        return slope * count - self.log_factorial(count)

    def _fixed(self, value: arb) -> int:
        self._radius = self._radius.max(value.rad())
        mantissa, exponent = value.mid().man_exp()
        shift = int(exponent) + self.precision
        return int(mantissa) << shift if shift >= 0 else int(mantissa) >> -shift

    def _log(self, number: Number) -> int:
        value = plain(number)
        if not isinstance(value, arb | int) or not (value > 0 or value < 0):
            raise UnsuitableError
        return self._fixed(abs(arb(value)).log())

    def slack(self) -> arb:
        """A bound on the error of the log of any term, from rounding and from the weights."""
        return 4 * self._radius * ((self.objects + 1) ** 2 + 2 * len(self.axes))

    def nats(self, amount: float) -> int:
        return ceil(amount * 1024) << (self.precision - 10)

    def ball(self, logarithm: int) -> arb:
        return arb((logarithm, -self.precision)).exp()

    def gradient(self, point: Sequence[int]) -> list[int]:
        """Of the quadratic part."""
        rows = zip(self.linear, self.coupling, strict=True)
        return [linear + sum(map(mul, row, point)) for linear, row in rows]

    def quadratic(self, point: Sequence[int], gradient: Sequence[int]) -> int:
        return (sum(map(mul, self.linear, point)) + sum(map(mul, gradient, point))) // 2

    def height(self, point: Sequence[int]) -> int:
        """The log of the magnitude of one term, if no forbidden pair occurs in it."""
        split = self.columns.start
        entropy = self.constant - sum(map(self.log_factorial, point[:split]))
        own = self.entries[tuple(point[split:])]
        return self.quadratic(point, self.gradient(point)) + entropy + own

    def curvature(self, u: int, pivot_u: int, v: int, pivot_v: int) -> int:
        """The second derivative of the quadratic, when each axis takes from its pivot."""
        ours, pivots = self.coupling[u], self.coupling[pivot_u]
        return ours[v] - ours[pivot_v] - pivots[v] + pivots[pivot_v]

    def stride(self, direction: Sequence[int], low: Sequence[int]) -> int:
        """A step at which terms can be sampled instead of summed, wherever counts exceed `low`.

        Along the direction, a term is an entire function that grows at most like
        exp(sharpness y^2 / 2) off the real line. The trapezoid rule with step h then errs by
        a factor of exp(-2 pi^2 / (sharpness h^2)), which this step keeps below
        2^-(accuracy + 8).
        """
        moved = [(v, amount) for v, amount in enumerate(direction) if amount]
        if not self._may_stride or any(low[v] < DEEP * abs(amount) for v, amount in moved):
            return 1
        # The offset covers one step beyond the window, and the factors of k that moments add.
        sharpness = sum(amount**2 / (low[v] - 4 - abs(amount)) for v, amount in moved)
        curvature = sum(a * b * self.coupling[u][v] for u, a in moved for v, b in moved)
        sharpness += max(0, -curvature) / self.unit
        return max(1, floor(pi * sqrt(2 / (sharpness * (self.accuracy + 8) * log(2)))))
