"""Add up terms in balls, together with what the derivatives of their sum need."""

from collections.abc import Sequence
from math import prod
from operator import mul

from flint import arb

from liftwise.arithmetic.tape import Traced, plain
from liftwise.lifted.sums.landscape import Landscape
from liftwise.lifted.sums.terms import Counts


class Moments:
    """The sum, and for each traced input the sum of the terms times their exponents of it."""

    def __init__(self, landscape: Landscape) -> None:
        self._landscape = landscape
        inputs, weights = landscape.inputs.items(), landscape.table.weights.items()
        self._negative = [axes for axes, number in inputs if plain(number) < 0]
        self._negative_entries = {entry for entry, weight in weights if plain(weight) < 0}
        self.total = arb(0)
        self.magnitude = arb(0)
        self.by_axes = {axes: arb(0) for axes, number in inputs if isinstance(number, Traced)}
        self.by_entry = {entry: arb(0) for entry, weight in weights if isinstance(weight, Traced)}

    def add(self, terms: Sequence[tuple[int, Counts]], scale: arb) -> None:
        """Terms as their logs and their points."""
        if not terms:
            return
        split = self._landscape.columns.start
        heights, points = zip(*terms, strict=True)
        values = [scale * self._landscape.ball(height) for height in heights]
        columns = list(zip(*points, strict=True))
        self.magnitude += (subtotal := sum(values))
        if self._negative or self._negative_entries:
            flips = [exponents_of(axes, columns) for axes in self._negative]
            flips.append([point[split:] in self._negative_entries for point in points])
            odd = (sum(exponents) % 2 for exponents in zip(*flips, strict=True))
            values = [-v if is_odd else v for v, is_odd in zip(values, odd, strict=True)]
            subtotal = sum(values)
        self.total += subtotal
        for axes in self.by_axes:
            self.by_axes[axes] += sum(map(mul, values, exponents_of(axes, columns)))
        if self.by_entry:
            for value, point in zip(values, points, strict=True):
                if point[split:] in self.by_entry:
                    self.by_entry[point[split:]] += value

    def widen(self, tail: arb) -> None:
        """Allow for terms that were left out, whose magnitudes sum to at most `tail`."""
        error = arb(0, 1) * tail
        self.total += error
        for axes in self.by_axes:
            self.by_axes[axes] += error * prod(self._landscape.sizes[v] for v in axes)
        for entry in self.by_entry:
            self.by_entry[entry] += error


def exponents_of(axes: tuple[int, ...], columns: Sequence[Sequence[int]]) -> Sequence[int]:
    """The power to which each term raises the weight of one axis, or of a pair of axes."""
    if len(axes) == 1:
        return columns[axes[0]]
    if axes[0] == axes[1]:
        return [k * (k - 1) // 2 for k in columns[axes[0]]]
    return list(map(mul, columns[axes[0]], columns[axes[1]]))
