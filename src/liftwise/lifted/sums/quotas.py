"""Sum over links that use up quotas at both ends, as in counting regular graphs.

A state is a histogram of objects by cell and remaining quota. One object at a time settles all
its links and leaves. Taking the most constrained object first keeps the states few.
"""

import heapq
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import product as combinations
from math import comb, prod
from typing import TypeAlias

from liftwise.arithmetic import Number, may_be_nonzero
from liftwise.arithmetic.derivations import has_tags
from liftwise.arithmetic.systems import product
from liftwise.lifted.circuit import QuotaSum
from liftwise.lifted.labels import Need, Removal
from liftwise.lifted.sums.frontier import partitions
from liftwise.lifted.sums.links import Exchange, Outcome, Quotas, is_met
from liftwise.lifted.sums.terms import Crowd
from liftwise.logic.formulas import Bounds

_TASK = "summing over quotas"
_STEP_COST = 20  # The least that removing one object takes, in the plain steps of a forecast.
Histogram: TypeAlias = tuple[tuple[int, int], ...]
"""States with their numbers of objects, in order."""


def histogram(parts: Sequence[tuple[int, int]]) -> Histogram:
    counts: dict[int, int] = {}
    for state, count in parts:
        counts[state] = counts.get(state, 0) + count
    return tuple(sorted([item for item in counts.items() if item[1]]))


def quota_sum(crowds: list[Crowd], node: QuotaSum, exchange: Exchange) -> Number:
    budget, numbers = exchange.budget, exchange.numbers
    objects = sum(crowd.size for crowd in crowds)
    steps = _Steps(node, exchange)
    levels = steps.opening(_starts(crowds, node, exchange), objects)
    held = sum(map(len, levels.values()))
    pending = sorted(
        -left for left in levels
    )  # A step can remove many objects, so levels are sparse.
    while pending and (left := -heapq.heappop(pending)):
        for state, value in levels.pop(left).items():
            budget.check(_TASK, objects - left, objects)
            for remaining, after, weight in steps.from_state(state, left):
                if remaining not in levels:
                    heapq.heappush(pending, -remaining)
                following, term = levels.setdefault(remaining, {}), value * weight
                held += after not in following
                following[after] = following[after] + term if after in following else term
            held -= 1
            budget.reserve(held * numbers.footprint(value), _TASK)
    return levels.get(0, {}).get((), 0)


def _starts(crowds: list[Crowd], node: QuotaSum, exchange: Exchange) -> dict[Histogram, Number]:
    """The weight of each way to give the objects their cells."""
    numbers = exchange.numbers
    objects = sum(crowd.size for crowd in crowds)
    # Among a few objects, unbounded links cost less than twice as many states would.
    is_signed = objects > 8 and not numbers.keeps_worlds
    live = sorted({cell for crowd in crowds for cell in crowd.weights})
    first: dict[Hashable, int] = {}
    alike = {
        c: first.setdefault((node.cells[c].unlinked, *(node.links[c][o] for o in live)), c)
        for c in live
    }
    by_state = []
    for size, weights in crowds:
        merged: dict[int, Number] = {}
        for cell, weight in weights.items():
            quotas = node.cells[cell].quotas
            if not is_met(quotas, objects - 1):
                continue
            for sign, variant in _bounded(quotas) if is_signed else [(1, quotas)]:
                state = exchange.state(Need(cell if numbers.keeps_worlds else alike[cell], variant))
                merged[state] = merged[state] + sign * weight if state in merged else sign * weight
        by_state.append(Crowd(size, merged))
    table = partitions(by_state, numbers, exchange.budget)
    return {histogram(list(zip(table.cells, c, strict=True))): w for c, w in table.weights.items()}


def _bounded(quotas: Quotas) -> Iterator[tuple[int, Quotas]]:
    """At least k is anything, less at most k - 1. Neither part has many ways to make links."""
    choices = [
        [(1, Bounds(0, None)), (-1, Bounds(0, least - 1))]
        if least and most is None
        else [(1, Bounds(least, most))]
        for least, most in quotas
    ]
    for choice in combinations(*choices):
        yield prod(sign for sign, _ in choice), tuple(bounds for _, bounds in choice)


class _Steps:
    def __init__(self, node: QuotaSum, exchange: Exchange) -> None:
        self._cells = node.cells
        self._links = node.links
        self._exchange = exchange
        self._mover = cache(self._choose)
        self._fixed_weight = cache(self._only_weight)

    def _rank(self, state: int) -> tuple[int, ...]:
        quotas = self._exchange.needs[state].quotas
        bounded = [most for _, most in quotas if most is not None]
        return not bounded, sum(bounded), -sum(least or 0 for least, _ in quotas), state

    def _only_weight(self, state: int, other: int) -> Number | None:
        """The weight of a pair that has no choice left that touches a quota."""
        need, needs = self._exchange.needs[state], self._exchange.needs
        options = self._exchange.options(
            self._links[need.cell][needs[other].cell], need.quotas, other
        )
        if len(options) > 1 or any(any(cost) or after != other for cost, after, _ in options):
            return None
        weight = options[0].weight if options else 0
        return None if has_tags(weight) else weight

    def _leaving(self, state: int) -> Number:
        """The weight of leaving in this state."""
        cell, quotas = self._exchange.needs[state]
        unlinked = self._cells[cell].unlinked
        if unlinked and quotas == self._cells[cell].quotas and is_met(quotas):
            return self._exchange.values[unlinked]
        return int(is_met(quotas))

    def _choose(self, states: tuple[int, ...]) -> tuple[int, bool]:
        """Which state to remove next, and whether its objects have no choices left at all."""
        for state in states:
            if all(self._fixed_weight(state, other) is not None for other in states):
                return state, True
        return min(states, key=self._rank), False

    def _in_bulk(self, mover: int, batch: int, others: Histogram) -> Number:
        """The weight of a batch's pairs among itself and with others, where those are fixed."""
        power = self._exchange.numbers.power
        pairs = [(mover, comb(batch, 2)), *((state, batch * count) for state, count in others)]
        return product(power(self._fixed_weight(mover, state), count) for state, count in pairs)

    def _one(self, mover: int, others: Histogram) -> Iterator[tuple[Histogram, Number]]:
        """The ways for one object to settle its links with the others, and to leave."""
        exchange = self._exchange
        cell, quotas = exchange.needs[mover]
        partial = [Outcome(quotas, (), exchange.numbers.rational(1))]
        unmet = sum([count for _, count in others])
        most = max([least or 0 for least, _ in quotas])  # Any more is the same, and shares a cache.
        for other, count in others:
            links, unmet = self._links[cell][exchange.needs[other].cell], unmet - count
            partial = [
                Outcome(quotas, before.batch + batch, before.weight * weight)
                for before in partial
                for quotas, batch, weight in exchange.outcomes(
                    links, before.quotas, other, count, min(unmet, most)
                )
            ]
        for left, parts, weight in partial:
            if left == quotas:
                weight = weight * self._leaving(mover)
            if may_be_nonzero(weight):
                yield histogram(parts), weight

    def from_state(self, state: Histogram, left: int) -> Iterator[tuple[int, Histogram, Number]]:
        """How many objects remain after each step, their histogram, and the step's weight."""
        numbers = self._exchange.numbers
        mover, is_inert = self._mover(tuple([s for s, _ in state]))
        need = self._exchange.needs[mover]
        if is_inert:
            batch, rest = dict(state)[mover], tuple(item for item in state if item[0] != mover)
            total = self._in_bulk(mover, batch, rest) * numbers.power(self._leaving(mover), batch)
            if may_be_nonzero(total):
                yield (
                    left - batch,
                    rest,
                    numbers.tagged(Removal(left - batch, need, batch), total, True),
                )
            return
        others = tuple([(s, count - (s == mover)) for s, count in state if count > (s == mover)])
        for after, weight in self._one(mover, others):
            yield left - 1, after, numbers.tagged(Removal(left - 1, need), weight, True)

    def opening(
        self, starts: dict[Histogram, Number], objects: int
    ) -> dict[int, dict[Histogram, Number]]:
        """Remove a whole state from every start at once, if the starts can share that work.

        They can if the state links only to others whose numbers many starts have in common.
        """
        exchange, levels = self._exchange, {objects: starts}
        # Objects that link among themselves leave one at a time.
        alone = [n for start in starts for s, n in start if self._fixed_weight(s, s) is None]
        exchange.budget.forecast(_STEP_COST * max(alone, default=0), _TASK)
        if len(starts) < 8 or exchange.numbers.keeps_worlds:
            return levels
        states = sorted({state for start in starts for state, _ in start})

        def partners(mover: int, start: Histogram) -> Histogram:
            return tuple(item for item in start if self._fixed_weight(mover, item[0]) is None)

        movers = [s for s in states if self._fixed_weight(s, s) is not None]
        groups = {s: len({partners(s, start) for start in starts}) for s in movers}
        movers = [s for s in movers if any(partners(s, start) for start in starts)]
        if not movers or groups[mover := min(movers, key=groups.__getitem__)] > len(starts) // 8:
            return levels
        levels, tables = {}, dict[Histogram, list[dict[Histogram, Number]]]()
        for start, value in exchange.budget.track(list(starts.items()), _TASK):
            batch, linked = dict(start).get(mover, 0), partners(mover, start)
            idle = tuple(item for item in start if item[0] != mover and item not in linked)
            table = tables.setdefault(linked, [{linked: 1}])  # By how many have left.
            while len(table) <= batch:
                table.append({})
                for before, sofar in exchange.budget.track(list(table[-2].items()), _TASK):
                    for after, weight in self._one(mover, before):
                        table[-1][after] = table[-1].get(after, 0) + sofar * weight
            value, level = (
                value * self._in_bulk(mover, batch, idle),
                levels.setdefault(objects - batch, {}),
            )
            for after, weight in table[batch].items():
                key = histogram([*after, *idle])
                level[key] = level.get(key, 0) + value * weight
        return levels
