"""Find the terms of a cell sum that matter, and bound all the others.

Boxes of count vectors are split, highest bound first, until all that remain together cannot
reach the accuracy asked for. The work grows with the logarithm of the number of objects.
"""

import heapq
from collections.abc import Sequence
from itertools import count
from math import log, prod

from flint import arb

from liftwise.arithmetic.tape import tape_of
from liftwise.lifted.sums.basins import Basin, Face
from liftwise.lifted.sums.boxes import (
    Box,
    binding_limits,
    ceiling,
    charge_range,
    clashing_axis,
    halves,
    log_volume,
    strides,
    tightened,
    undominated,
)
from liftwise.lifted.sums.landscape import DEEP, Landscape
from liftwise.lifted.sums.terms import Limit
from liftwise.limits import Budget

_TASK = "searching for the terms that matter"
# A box is summed, not split, once it has this few terms and its bound is this close, in nats.
_LEAF_TERMS = 200
_LEAF_GAP = 30
# Bounding a box costs about as much as this many terms.
_BOX_COST = 15
_MOST_BASIN_ENTRIES = 64


class Search:
    def __init__(self, landscape: Landscape, floors: Sequence[int]) -> None:
        """Covers the terms whose counts are at least `floors`."""
        self.landscape = landscape
        self.leaves: list[Box] = []
        """Boxes whose terms are to be summed, except those on the faces of `basins`."""
        self.basins: dict[Face, Basin] = {}
        self.tail = arb(0)
        """A bound on the terms that were dropped."""
        self.dominance = arb(2) ** -(landscape.accuracy + 24) * len(landscape.axes) ** 2
        """A bound on other dropped terms, relative to the sum of all magnitudes."""
        self._floors = floors
        self._heap: list[tuple[int, int, int, list[int], Box]] = []
        self._leaves: list[tuple[int, Box]] = []
        self._failed: set[Face] = set()
        self._work = 0
        self._arrivals = count()
        self._estimate: int | None = None  # The log of a mass that the sum should reach.
        # The ends of strided windows can multiply what was dropped by 256 for each axis.
        self._margin = (landscape.accuracy + 8) * log(2) + log(len(landscape.axes))
        if tape_of([*landscape.inputs.values(), *landscape.table.weights.values()]):
            # A marginal is a small part of the sum, and gathers the error of every entry.
            self._margin += 12 + log(len(landscape.entries))
        self._push(Box(list(floors), landscape.sizes, list(landscape.entries)))

    def run(self, allowance: int, budget: Budget) -> bool:
        """False if it would cost more than `allowance` terms."""
        landscape = self.landscape
        while self._heap and not self._is_negligible(-self._heap[0][0]):
            self._step()
            budget.check(_TASK)
            budget.reserve(len(self._heap) * (600 + 150 * len(landscape.axes)), _TASK)
            if self._work > allowance:
                return False
        self.leaves = [box for mass, box in self._leaves if not self._is_negligible(mass)]
        dropped = [mass for mass, _ in self._leaves if self._is_negligible(mass)]
        if dropped := dropped + [-entry[0] for entry in self._heap]:
            self.tail += len(dropped) * landscape.ball(max(dropped))
        if self.basins:
            self.tail += 2 * len(self.basins) * landscape.ball(self.cutoff())
        return True

    def cutoff(self) -> int:
        """The log of a mass that is too small to matter."""
        return (self._estimate or 0) - self.landscape.nats(self._margin)

    def _is_negligible(self, mass: int) -> bool:
        boxes = self.landscape.nats(log(len(self._heap) + len(self._leaves)))
        return self._estimate is not None and mass + boxes < self.cutoff()

    def _expect(self, mass: int) -> None:
        if self._estimate is None or mass > self._estimate:
            self._estimate = mass

    def _push(self, loose: Box) -> None:
        if box := tightened(self.landscape, loose):
            bound, point = ceiling(self.landscape, box)
            mass = bound + self.landscape.nats(log_volume(self.landscape, box))
            heapq.heappush(self._heap, (-mass, -next(self._arrivals), bound, point, box))
            self._work += _BOX_COST

    def _step(self) -> None:
        landscape = self.landscape
        negated_mass, _, bound, point, box = heapq.heappop(self._heap)
        low, high = box.low, box.high
        if (axis := clashing_axis(landscape, box)) is not None:
            self._split(box, axis, 0)
            return
        if self._lies_in_basins(box):
            return
        if landscape.is_steep:
            margin = landscape.nats((landscape.accuracy + 25) * log(2))
            if (smaller := undominated(landscape, box, self._floors, margin)).high != high:
                self._push(smaller)
                return
        binding = binding_limits(landscape, low, high)
        if binding and (axis := self._decisive_axis(box, binding[0])) is not None:
            self._split(box, axis, low[axis])
            return
        steps = strides(landscape, box)
        lengths = {v: (high[v] - low[v]) / step for v, step in steps.items()}
        terms = len(box.entries) * prod(int(length) + 1 for length in lengths.values())
        height = landscape.height(point)
        is_small = terms <= _LEAF_TERMS and bound - height < landscape.nats(_LEAF_GAP)
        if low == high or (is_small and not binding):
            self._leaves.append((-negated_mass, box))
            self._work += terms
            height += landscape.nats(log(prod(steps.values())))
        else:
            lengths |= {v: high[v] - low[v] for v in landscape.columns}
            axis = max(lengths, key=lengths.__getitem__)
            self._split(box, axis, (low[axis] + high[axis]) // 2)
        if not binding:
            self._expect(height)

    def _decisive_axis(self, box: Box, limit: Limit) -> int | None:
        """An axis on which one more object would settle a limit, as it does for "at least one"."""
        least, most = charge_range(self.landscape, box.low, box.high, limit)
        for _, axes in self.landscape.groups:
            free = {v: limit.charges[v] for v in axes if box.high[v] > box.low[v]}
            for v, charge in free.items():
                ends = least + charge - min(free.values()), most + charge - max(free.values())
                if all(map(limit.bounds.holds, ends)):
                    return v
        return None

    def _split(self, box: Box, axis: int, last: int) -> None:
        for half in halves(box, axis, last):
            self._push(half)

    def _lies_in_basins(self, box: Box) -> bool:
        landscape = self.landscape
        split = landscape.columns.start
        axes = frozenset(v for v in range(split) if box.high[v] > min(box.low[v], DEEP - 1))
        if len(axes) < len(landscape.crowds) + 2 or len(box.entries) > _MOST_BASIN_ENTRIES:
            return False
        if any(u in axes for u, v in landscape.forbidden if u == v):
            return False
        rest = [0 if v in axes else box.low[v] for v in range(split)]
        for entry in box.entries:
            low = [*rest, *entry]
            high = [landscape.sizes[v] if v in axes else count for v, count in enumerate(low)]
            if binding_limits(landscape, low, high) or not self._has_basin(Face(axes, tuple(low))):
                return False
        return True

    def _has_basin(self, face: Face) -> bool:
        if face not in self.basins and face not in self._failed:
            basin = Basin(self.landscape, face)
            if (mass := basin.climb()) is not None:
                self._expect(mass)
            if mass is not None and basin.enclose(self.cutoff()):
                self.basins[face] = basin
                self._work += int(basin.windows(self.cutoff())[1])
            else:
                self._failed.add(face)
        return face in self.basins
