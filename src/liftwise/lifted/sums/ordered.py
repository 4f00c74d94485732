"""Sum over linear orders by appending one object at a time.

A state holds the last few objects, the first one if the order wraps around, and a histogram of
the rest, as far as later objects can tell them apart.
"""

from collections.abc import Hashable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from liftwise.arithmetic import Number
from liftwise.arithmetic.derivations import has_tags
from liftwise.arithmetic.systems import product
from liftwise.arithmetic.tape import Traced, plain
from liftwise.lifted.circuit import Link, OrderedSum, Placement
from liftwise.lifted.labels import Arrival, Beside, Need
from liftwise.lifted.sums.links import Exchange, Outcome, Quotas, is_met
from liftwise.lifted.sums.quotas import Histogram, histogram
from liftwise.lifted.sums.terms import Crowd

_Met = tuple[Quotas, Histogram, tuple[int, ...], Number]
"""The new object's quotas, the far and the near objects afterwards, and the weight."""
_TASK = "summing over orders"
_FAR = Placement(0, False)


class _Line(NamedTuple):
    waiting: tuple[int, ...]  # For each crowd.
    far: Histogram
    near: tuple[int, ...]  # The first object, if it is kept, and then the last few in order.


class _Move(NamedTuple):
    far: Histogram
    near: tuple[int, ...]
    unmet: list[Quotas]  # What later objects must still supply.
    weight: Number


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


def _is_one(weight: Number) -> bool:
    """And has neither a derivative nor an atom that would be lost with it."""
    return bool(plain(weight) == 1) and not isinstance(weight, Traced) and not has_tags(weight)


class _Queue:
    def __init__(self, crowds: list[Crowd], node: OrderedSum, exchange: Exchange) -> None:
        self._crowds = crowds
        self._node = node
        self._exchange = exchange
        self.objects = sum(crowd.size for crowd in crowds)
        homes = [node.cells[next(iter(crowd.weights))].domain for crowd in crowds]
        self.in_order = [i for i, domain in enumerate(homes) if domain in node.ordered]
        self._length = sum(crowds[i].size for i in self.in_order)
        self._outside = self.objects - self._length
        self._reach = max(p.distance for p in node.links if p.distance < self._length)
        self._wraps = any(placement.wraps for placement in node.links)
        self._live = sorted({cell for crowd in crowds for cell in crowd.weights})
        self._examples: dict[Hashable, int] = {}
        self._towards = cache(self._links_back)
        self._as_near = cache(self._near_state)
        self._as_far = cache(self._far_state)
        self._moves = lru_cache(512)(self._find_moves)

    def _links_back(self, placement: Placement, earlier: int, later: int) -> tuple[Link, ...]:
        links = self._node.links[placement][earlier][later]
        return tuple(map(Link.reversed, links))

    def _example(self, cell: int, quotas: Quotas, placements: list[Placement]) -> int:
        """One state for all earlier objects that weigh the same with every later one."""
        rows = tuple(self._node.links[p][cell][later] for p in placements for later in self._live)
        return self._exchange.state(Need(self._examples.setdefault(rows, cell), quotas))

    def _near_state(self, need: Need) -> int:
        if self._exchange.numbers.keeps_worlds:
            return self._exchange.state(need)
        return self._example(*need, list(self._node.links))

    def _far_state(self, state: int) -> tuple[int, int | None]:
        """Also the most objects in this state that need to be remembered, if there is a most."""
        cell, quotas = self._exchange.needs[state]
        rows = [self._node.links[_FAR][cell][later] for later in self._live]
        links = [(link, self._exchange.values[link.weight]) for row in rows for link in row]
        is_plain = is_met(quotas) and all(
            not any(link.first + link.second) and _is_one(weight) for link, weight in links
        )
        if is_plain:  # Weights of 0 and 1 only ask whether there is such an object.
            return self._example(cell, quotas, [_FAR]), int(not all(rows))
        keeps_cell = self._exchange.numbers.keeps_worlds
        return state if keeps_cell else self._example(cell, quotas, [_FAR]), None

    def append(self, line: _Line, placed: int) -> Iterator[tuple[_Line, Number]]:
        """Objects outside the order come first, one crowd after another."""
        is_ordered, later = placed >= self._outside, self.objects - placed - 1
        choices = [
            i for i, n in enumerate(line.waiting) if n and (i in self.in_order) == is_ordered
        ]
        # Most places in the order are alike, so one stands for them and its moves are reused.
        is_special = self._wraps or self._exchange.numbers.keeps_worlds
        like = placed if is_special else self._outside * is_ordered
        for index in choices if is_ordered else choices[:1]:
            waiting = tuple(count - (i == index) for i, count in enumerate(line.waiting))
            for cell, own in self._crowds[index].weights.items():
                for far, near, unmet, weight in self._moves(line.far, line.near, cell, like):
                    if not unmet or all(is_met(quotas, later) for quotas in unmet):
                        yield _Line(waiting, far, near), own * weight

    def _find_moves(
        self, earlier: Histogram, recent: tuple[int, ...], cell: int, placed: int
    ) -> list[_Move]:
        position, needs = placed - self._outside, self._exchange.needs
        # How far back each near object is. The first one, if it is kept, is at the very start.
        distances = [len(recent) - index for index in range(len(recent))]
        distances[:1] = [position] if self._wraps and distances else distances[:1]
        arrivals = tuple(placed - distance for distance in distances)
        moves = []
        for quotas, far, near, weight in self._meet(earlier, recent, cell, placed, distances):
            before, after = Need(cell, self._node.cells[cell].quotas), Need(cell, quotas)
            weight = self._exchange.numbers.tagged(
                Arrival(placed, before, after, arrivals), weight, True
            )
            near = (*near, self._as_near(after))
            oldest = int(self._wraps and position >= 0)
            if position < 0 or len(near) > self._reach + oldest:
                far, near = (*far, (near[oldest], 1)), near[:oldest] + near[oldest + 1 :]
            wanted = [needs[state].quotas for state in (*near, *(s for s, _ in far))]
            unmet = [own for own in wanted if not is_met(own)]
            moves.append(_Move(self._remembered(far), near, unmet, weight))
        return moves

    def _meet(
        self,
        earlier: Histogram,
        recent: tuple[int, ...],
        cell: int,
        placed: int,
        distances: list[int],
    ) -> list[_Met]:
        """Every way for a new object to link with all the earlier ones."""
        exchange, tagged = self._exchange, self._exchange.numbers.tagged

        def outcomes(placement: Placement, quotas: Quotas, state: int, count: int) -> list[Outcome]:
            links = self._towards(placement, exchange.needs[state].cell, cell)
            return exchange.outcomes(links, quotas, state, count, self.objects)

        partial: list[_Met] = [(self._node.cells[cell].quotas, (), (), 1)]
        for state, count in earlier:
            partial = [
                (quotas, far + batch, (), sofar * weight)
                for before, far, _, sofar in partial
                for quotas, batch, weight in outcomes(_FAR, before, state, count)
            ]
        for index, (state, distance) in enumerate(zip(recent, distances, strict=True)):
            closes = self._wraps and not index and placed == self.objects - 1
            placement = Placement(
                distance * (Placement(distance, False) in self._node.links), closes
            )
            partial = [
                (
                    quotas,
                    far,
                    (*near, batch[0][0]),
                    sofar * tagged(Beside(placed - distance), weight),
                )
                for before, far, near, sofar in partial
                for quotas, batch, weight in outcomes(placement, before, state, 1)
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
