"""Sum the terms in the boxes that a search kept, with the derivatives that are being traced.

A peak of width sqrt(n) is sampled at a stride of about two thirds of its standard deviation, so
its cost does not grow with n. docs/methods.md derives the error that this adds to the radius.
"""

from collections.abc import Iterator, Sequence
from math import log, prod
from operator import itemgetter, mul

from flint import arb

from liftwise.arithmetic import Number
from liftwise.arithmetic.tape import Traced, plain, tape_of
from liftwise.lifted.sums.boxes import Box, strides
from liftwise.lifted.sums.landscape import Landscape
from liftwise.lifted.sums.terms import Counts
from liftwise.limits import Budget

_TASK = "summing the terms that matter"


def sum_windows(
    landscape: Landscape, boxes: list[Box], tail: arb | int, cutoff: int, budget: Budget
) -> Number:
    """`tail` bounds the terms outside the boxes. Terms far below `cutoff` join it unsummed."""
    totals = _Totals(landscape)
    peaks = [(peak, strides(landscape, _hull(peak))) for peak in _peaks(boxes)]
    windows = [(box, steps) for peak, steps in peaks for box in peak]
    budget.forecast(sum(_size(box, steps) for box, steps in windows), _TASK)
    is_sampled = any(step > 1 for _, steps in peaks for step in steps.values())
    aliasing = arb(len(landscape.axes) * is_sampled) / 2 ** (landscape.accuracy + 4)
    floor, skipped = cutoff - landscape.nats(16), 0
    for box, steps in budget.track(windows, _TASK):
        volume = prod(steps.values())
        lowest = floor - landscape.nats(log(volume))
        terms = _terms(landscape, box, steps)
        kept = [(height, point) for height, point in terms if height > lowest]
        skipped += len(terms) - len(kept)
        totals.add(kept, volume * (arb(0, 1) * (landscape.slack() + aliasing)).exp())
    tail = (tail + skipped * landscape.ball(floor)) * landscape.slack().exp()
    return totals.result(tail * (256 * len(landscape.axes) if is_sampled else 1))


def _hull(boxes: Sequence[Box]) -> Box:
    low = [min(column) for column in zip(*(box.low for box in boxes), strict=True)]
    high = [max(column) for column in zip(*(box.high for box in boxes), strict=True)]
    return Box(low, high, [])


def _peaks(boxes: list[Box]) -> Iterator[list[Box]]:
    """Divide the boxes wherever a layer of dropped terms separates them along some axis."""
    pending = [boxes] if boxes else []
    while pending:
        peak = pending.pop()
        for axis in range(len(peak[0].low)):
            runs: list[list[Box]] = []
            reach = -2
            for box in sorted(peak, key=lambda box: box.low[axis]):
                if box.low[axis] > reach + 1:
                    runs.append([])
                runs[-1].append(box)
                reach = max(reach, box.high[axis])
            if len(runs) > 1:
                pending += runs
                break
        else:
            yield peak


def _samples(box: Box, axis: int, step: int) -> range:
    return range(-(-box.low[axis] // step) * step, box.high[axis] + 1, step)


def _size(box: Box, steps: dict[int, int]) -> int:
    return len(box.entries) * prod(len(_samples(box, v, step)) for v, step in steps.items())


def _terms(landscape: Landscape, box: Box, steps: dict[int, int]) -> list[tuple[int, Counts]]:
    """The log and the point of each sampled term, built up one axis at a time."""
    order = list(landscape.columns)
    terms = [(landscape.constant + landscape.entries[entry], entry) for entry in box.entries]
    for size, axes in landscape.crowds:
        start = len(order)
        for v in sorted(axes, key=lambda axis: axis not in steps):
            row, own = [landscape.coupling[v][u] for u in order], landscape.own[v]
            order.append(v)
            if v in steps:
                samples = [(k, own(k)) for k in _samples(box, v, steps[v])]
                terms = [
                    (height + alone + k * field, (*point, k))
                    for height, point in terms
                    for field in [sum(map(mul, row, point))]
                    for k, alone in samples
                ]
            else:
                terms = [
                    (height + own(k) + k * sum(map(mul, row, point)), (*point, k))
                    for height, point in terms
                    if box.low[v] <= (k := size - sum(point[start:])) <= box.high[v]
                ]
    arrange = itemgetter(*map(order.index, landscape.axes))
    return [(height, arrange(point)) for height, point in terms]


class _Totals:
    """The sum, and for each traced input the sum of terms times their exponent of it."""

    def __init__(self, landscape: Landscape) -> None:
        self._landscape = landscape
        inputs: list[tuple[Counts, Number]] = list(landscape.pairs.items())
        inputs += [((v,), weight) for v, weight in enumerate(landscape.weights)]
        self._traced = {axes: number for axes, number in inputs if isinstance(number, Traced)}
        self._negative = [axes for axes, number in inputs if plain(number) < 0]
        weights = landscape.table.weights
        self._negative_entries = {entry for entry, w in weights.items() if plain(w) < 0}
        self._by_entry = {entry: arb(0) for entry, w in weights.items() if isinstance(w, Traced)}
        self._moments = dict.fromkeys(self._traced, arb(0))
        self._total = arb(0)

    def add(self, terms: list[tuple[int, Counts]], scale: arb) -> None:
        if not terms:
            return
        split = self._landscape.columns.start
        heights, points = zip(*terms, strict=True)
        values = [scale * self._landscape.ball(height) for height in heights]
        columns = list(zip(*points, strict=True))
        if self._negative or self._negative_entries:
            flips = [_exponents(axes, columns) for axes in self._negative]
            flips.append([point[split:] in self._negative_entries for point in points])
            odd = (sum(exponents) % 2 for exponents in zip(*flips, strict=True))
            values = [
                -value if is_odd else value for value, is_odd in zip(values, odd, strict=True)
            ]
        self._total += sum(values)
        for axes in self._moments:
            self._moments[axes] += sum(map(mul, values, _exponents(axes, columns)))
        if self._by_entry:
            for value, point in zip(values, points, strict=True):
                if point[split:] in self._by_entry:
                    self._by_entry[point[split:]] += value

    def result(self, tail: arb) -> Number:
        landscape = self._landscape
        error = arb(0, 1) * tail
        sizes = [size for size, axes in landscape.crowds for _ in axes]
        sizes += [landscape.objects] * len(landscape.columns)
        scaled = [
            (self._traced[axes], moment + error * prod(sizes[v] for v in axes))
            for axes, moment in self._moments.items()
        ]
        scaled += [(landscape.table.weights[e], part + error) for e, part in self._by_entry.items()]
        tape = tape_of(number for number, _ in scaled)
        if tape is None:
            return self._total + error
        partials = [(number, amount / number.value) for number, amount in scaled]
        return Traced(tape, self._total + error, partials)


def _exponents(axes: tuple[int, ...], columns: Sequence[Sequence[int]]) -> Sequence[int]:
    """The power to which each term raises the weight of one axis, or of a pair of axes."""
    if len(axes) == 1:
        return columns[axes[0]]
    if axes[0] == axes[1]:
        return [k * (k - 1) // 2 for k in columns[axes[0]]]
    return list(map(mul, columns[axes[0]], columns[axes[1]]))
