"""Sum a cell sum in ball arithmetic by finding its peaks and bounding everything else.

Boxes of count vectors are split, highest bound first, until all that remain together cannot
reach the accuracy asked for. The work grows with the logarithm of the number of objects.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count
from math import log, prod

from liftwise.arithmetic import Number
from liftwise.lifted.sums.boxes import Box, ceiling, log_volume, strides, tightened
from liftwise.lifted.sums.landscape import Landscape, UnsuitableError
from liftwise.lifted.sums.terms import Crowd, Pairs, Table
from liftwise.lifted.sums.windows import sum_windows
from liftwise.limits import Budget

_TASK = "searching for the terms that matter"
# A box is summed, not split, once it has this few terms and its bound is this close, in nats.
_LEAF_TERMS = 200
_LEAF_GAP = 30
# Bounding a box costs about as much as this many terms.
_BOX_COST = 4


def search(
    crowds: Sequence[Crowd],
    table: Table,
    pairs: Pairs,
    allowance: int,
    accuracy: int,
    budget: Budget,
) -> Number | None:
    """The sum, or None if it has no logarithm or would cost more than `allowance` terms."""
    if not table.weights:
        return 0
    try:
        landscape = Landscape(crowds, table, pairs, accuracy)
    except UnsuitableError:
        return None
    state = _Search(landscape)
    while state.heap and not state.is_negligible(-state.heap[0][0]):
        state.step()
        budget.check(_TASK)
        budget.reserve(len(state.heap) * (600 + 150 * len(landscape.axes)), _TASK)
        if state.work > allowance:
            return None
    kept = [box for mass, box in state.leaves if not state.is_negligible(mass)]
    dropped = [mass for mass, _ in state.leaves if state.is_negligible(mass)]
    dropped += [-entry[0] for entry in state.heap]
    tail = len(dropped) * landscape.ball(max(dropped)) if dropped else 0
    return sum_windows(landscape, kept, tail, state.cutoff(), budget)


class _Search:
    def __init__(self, landscape: Landscape) -> None:
        self.landscape = landscape
        self.heap: list[tuple[int, int, int, list[int], Box]] = []
        self.leaves: list[tuple[int, Box]] = []
        self.work = 0
        self._arrivals = count()
        self._estimate: int | None = None  # The log of a mass that the sum is known to reach.
        # The ends of strided windows can multiply what was dropped by 256 for each axis.
        self._margin = (landscape.accuracy + 8) * log(2) + log(len(landscape.axes))
        high = [size for size, axes in landscape.crowds for _ in axes]
        high += [landscape.objects] * len(landscape.columns)
        self._push(Box([0] * len(high), high, list(landscape.entries)))

    def cutoff(self) -> int:
        """The log of a mass that is too small to matter."""
        return (self._estimate or 0) - self.landscape.nats(self._margin)

    def is_negligible(self, mass: int) -> bool:
        boxes = self.landscape.nats(log(len(self.heap) + len(self.leaves)))
        return self._estimate is not None and mass + boxes < self.cutoff()

    def _push(self, loose: Box) -> None:
        if box := tightened(self.landscape, loose):
            bound, point = ceiling(self.landscape, box)
            mass = bound + self.landscape.nats(log_volume(self.landscape, box))
            heapq.heappush(self.heap, (-mass, -next(self._arrivals), bound, point, box))
            self.work += _BOX_COST

    def step(self) -> None:
        landscape = self.landscape
        negated_mass, _, bound, point, box = heapq.heappop(self.heap)
        low, high = box.low, box.high
        for u, v in landscape.forbidden:
            if u != v and high[u] and high[v]:
                self._split(box, u, 0)
                return
        steps = strides(landscape, box)
        lengths = {v: (high[v] - low[v]) / step for v, step in steps.items()}
        terms = len(box.entries) * prod(int(length) + 1 for length in lengths.values())
        height = landscape.height(point)
        is_tight = bound - height < landscape.nats(_LEAF_GAP)
        if low == high or (terms <= _LEAF_TERMS and is_tight):
            self.leaves.append((-negated_mass, box))
            self.work += terms
            height += landscape.nats(log(prod(steps.values())))
        else:
            lengths |= {v: high[v] - low[v] for v in landscape.columns}
            axis = max(lengths, key=lengths.__getitem__)
            self._split(box, axis, (low[axis] + high[axis]) // 2)
        if self._estimate is None or height > self._estimate:
            self._estimate = height

    def _split(self, box: Box, axis: int, last: int) -> None:
        for half in _halves(box, axis, last):
            self._push(half)


def _halves(box: Box, axis: int, last: int) -> Iterator[Box]:
    low, high = box.low.copy(), box.high.copy()
    low[axis], high[axis] = last + 1, last
    yield Box(box.low, high, box.entries)
    yield Box(low, box.high, box.entries)
