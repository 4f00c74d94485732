"""Sum over linear orders by appending one object at a time.

A state holds the last few objects, the first one if the order wraps around, and a histogram of
the rest, as far as later objects can tell them apart.
"""

from collections.abc import Hashable, Iterator
from functools import cache
from typing import NamedTuple

from liftwise.arithmetic import Number
from liftwise.arithmetic.systems import product
from liftwise.lifted.circuit import Link, OrderedSum, Placement
from liftwise.lifted.labels import Need
from liftwise.lifted.sums.links import Exchange, Quotas, is_met
from liftwise.lifted.sums.quotas import Histogram, histogram
from liftwise.lifted.sums.terms import Crowd

_TASK = "summing over orders"
_FAR = Placement(0, False)


class _Line(NamedTuple):
    waiting: tuple[int, ...]  # For each crowd.
    far: Histogram
    near: tuple[int, ...]  # The first object, if it is kept, and then the last few in order.


def ordered_sum(crowds: list[Crowd], node: OrderedSum, exchange: Exchange) -> Number:
    numbers, budget = exchange.numbers, exchange.budget
    queue = _Queue(crowds, node, exchange)
    budget.forecast(10 * queue.objects, _TASK)
    lines: dict[_Line, Number] = {_Line(tuple(crowd.size for crowd in crowds), (), ()): 1}
    for placed in range(queue.objects):
        following: dict[_Line, Number] = {}
        for line, value in lines.items():
            budget.check(_TASK, placed, queue.objects)
            budget.reserve(len(following) * numbers.footprint(value), _TASK)
            for after, weight in queue.append(line, placed):
                term = value * weight
                following[after] = following[after] + term if after in following else term
        lines = following
    # So far, the objects of one crowd have been appended without their names.
    shuffles = (numbers.factorial(crowds[i].size) for i in queue.in_order)
    return sum(lines.values()) * product(shuffles)


class _Queue:
    def __init__(self, crowds: list[Crowd], node: OrderedSum, exchange: Exchange) -> None:
        self._crowds = crowds
        self._node = node
        self._exchange = exchange
        self.objects = sum(crowd.size for crowd in crowds)
        homes = [node.cells[next(iter(crowd.weights))].domain for crowd in crowds]
        self.in_order = [i for i, domain in enumerate(homes) if domain in node.ordered]
        self._length = sum(crowds[i].size for i in self.in_order)
        self._reach = max(p.distance for p in node.links if p.distance < self._length)
        self._wraps = any(placement.wraps for placement in node.links)
        self._live = sorted({cell for crowd in crowds for cell in crowd.weights})
        self._examples: dict[Hashable, int] = {}
        self._towards = cache(self._links_back)
        self._as_near = cache(lambda cell, quotas: self._example(cell, quotas, list(node.links)))
        self._as_far = cache(self._far_state)

    def _links_back(self, placement: Placement, earlier: int, later: int) -> tuple[Link, ...]:
        links = self._node.links[placement][earlier][later]
        return tuple(map(Link.reversed, links))

    def _example(self, cell: int, quotas: Quotas, placements: list[Placement]) -> int:
        """One state for all earlier objects that weigh the same with every later one."""
        rows = tuple(self._node.links[p][cell][later] for p in placements for later in self._live)
        return self._exchange.state(Need(self._examples.setdefault(rows, cell), quotas))

    def _far_state(self, state: int) -> tuple[int, int | None]:
        """Also the most objects in this state that need to be remembered, if there is a most."""
        cell, quotas = self._exchange.needs[state]
        rows = [self._node.links[_FAR][cell][later] for later in self._live]
        values = self._exchange.values
        is_plain = all(
            not any(link.first + link.second) and values[link.weight] == 1
            for row in rows
            for link in row
        )
        # Weights of 0 and 1 only ask whether there is such an object.
        return self._example(cell, quotas, [_FAR]), int(not all(rows)) if is_plain and is_met(
            quotas
        ) else None

    def append(self, line: _Line, placed: int) -> Iterator[tuple[_Line, Number]]:
        """Objects outside the order come first, one crowd after another."""
        position = placed - (self.objects - self._length)
        choices = [
            i for i, n in enumerate(line.waiting) if n and (i in self.in_order) == (position >= 0)
        ]
        for index in choices if position >= 0 else choices[:1]:
            waiting = tuple(count - (i == index) for i, count in enumerate(line.waiting))
            for cell, own in self._crowds[index].weights.items():
                for quotas, far, near, weight in self._meet(line, cell, position):
                    near = (*near, self._as_near(cell, quotas))
                    oldest = int(self._wraps and position >= 0)
                    if position < 0 or len(near) > self._reach + oldest:
                        far, near = (*far, (near[oldest], 1)), near[:oldest] + near[oldest + 1 :]
                    needs, later = self._exchange.needs, self.objects - placed - 1
                    if all(is_met(needs[s].quotas, later) for s in (*near, *(s for s, _ in far))):
                        yield _Line(waiting, self._remembered(far), near), own * weight

    def _meet(
        self, line: _Line, cell: int, position: int
    ) -> list[tuple[Quotas, Histogram, tuple[int, ...], Number]]:
        """Every way for a new object to link with all the earlier ones."""
        exchange = self._exchange
        batches: list[tuple[Placement | None, int, int]] = [(None, s, n) for s, n in line.far]
        for index, state in enumerate(line.near):
            is_first = self._wraps and not index
            distance = position if is_first else len(line.near) - index
            known = distance if Placement(distance, False) in self._node.links else 0
            batches.append((Placement(known, is_first and position == self._length - 1), state, 1))
        partial: list[tuple[Quotas, Histogram, tuple[int, ...], Number]]
        partial = [(self._node.cells[cell].quotas, (), (), 1)]
        for placement, state, count in batches:
            links = self._towards(placement or _FAR, exchange.needs[state].cell, cell)
            partial = [
                (quotas, far, (*near, batch[0][0]), sofar * weight)
                if placement
                else (quotas, far + batch, near, sofar * weight)
                for before, far, near, sofar in partial
                for quotas, batch, weight in exchange.outcomes(
                    links, before, state, count, self.objects
                )
            ]
        return partial

    def _remembered(self, far: Histogram) -> Histogram:
        merged = histogram([(self._as_far(state)[0], count) for state, count in far])
        limits = [self._as_far(state)[1] for state, _ in merged]
        kept = [
            (s, n if most is None else min(n, most))
            for (s, n), most in zip(merged, limits, strict=True)
        ]
        return tuple(item for item in kept if item[1])
