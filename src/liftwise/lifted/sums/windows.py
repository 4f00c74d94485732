"""Sum the terms that a search kept.

A peak of width sqrt(n) is sampled at a stride of about two thirds of its standard deviation, so
its cost does not grow with n. docs/methods.md derives the error that this adds to the radius.
"""

from collections.abc import Iterator, Sequence
from math import log, prod
from operator import itemgetter, mul

from flint import arb

from liftwise.lifted.sums.boxes import Box, strides
from liftwise.lifted.sums.landscape import Landscape
from liftwise.lifted.sums.moments import Moments
from liftwise.lifted.sums.search import Search
from liftwise.lifted.sums.terms import Counts
from liftwise.limits import Budget

_TASK = "summing the terms that matter"


def sum_windows(search: Search, budget: Budget) -> Moments:
    landscape, moments = search.landscape, Moments(search.landscape)
    aliasing = arb(len(landscape.axes)) / 2 ** (landscape.accuracy + 4)
    floor, skipped, is_sampled = search.cutoff() - landscape.nats(16), 0, False
    for volume, terms in windows(search, budget):
        lowest = floor - landscape.nats(log(volume))
        kept = [(height, point) for height, point in terms if height > lowest]
        skipped += len(terms) - len(kept)
        is_sampled |= volume > 1
        error = landscape.slack() + aliasing * (volume > 1)
        moments.add(kept, volume * (arb(0, 1) * error).exp())
    tail = (search.tail + skipped * landscape.ball(floor)) * landscape.slack().exp()
    tail += 2 * search.dominance * (moments.magnitude + tail)
    moments.widen(tail * (256 * len(landscape.axes) if is_sampled else 1))
    return moments


def windows(search: Search, budget: Budget) -> Iterator[tuple[int, list[tuple[int, Counts]]]]:
    """Batches of terms as logs and points, each with the weight of its samples."""
    landscape = search.landscape
    peaks = [(peak, strides(landscape, _hull(peak))) for peak in _peaks(search.leaves)]
    boxes = [(box, steps) for peak, steps in peaks for box in peak]
    basins = [basin.windows(search.cutoff()) for basin in search.basins.values()]
    size = sum(_size(box, steps) for box, steps in boxes) + sum(size for _, size, _ in basins)
    budget.forecast(size, _TASK)

    def in_basin(point: Counts) -> bool:
        return any(face.holds(point) for face in search.basins)

    for box, steps in budget.track(boxes, _TASK):
        terms = _terms(landscape, box, steps)
        yield prod(steps.values()), [t for t in terms if not in_basin(t[1])] if basins else terms
    for volume, _, rows in basins:
        for row in rows:
            budget.check(_TASK)
            yield volume, [(landscape.height(point), point) for point in row]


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
