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
from liftwise.lifted.sums.frontier import Frontier, stages_of
from liftwise.lifted.sums.links import Exchange, Outcome, Quotas, is_met
from liftwise.lifted.sums.terms import Crowd, Pairs
from liftwise.logic.formulas import Bounds

_TASK = "summing over quotas"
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
    levels = {objects: _starts(crowds, node, exchange)}
    steps, held = _Steps(node, exchange), len(levels[objects])
    pending = [-objects]  # Steps can remove many objects at once, so levels are sparse.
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
    live = sorted({cell for crowd in crowds for cell in crowd.weights})
    first: dict[Hashable, int] = {}
    alike = {c: first.setdefault(tuple(node.links[c][o] for o in live), c) for c in live}
    by_state = []
    for size, weights in crowds:
        merged: dict[int, Number] = {}
        for cell, weight in weights.items():
            quotas = node.cells[cell].quotas
            for sign, variant in [(1, quotas)] if numbers.keeps_worlds else _bounded(quotas):
                state = exchange.state(Need(cell if numbers.keeps_worlds else alike[cell], variant))
                merged[state] = merged[state] + sign * weight if state in merged else sign * weight
        by_state.append(Crowd(size, merged))
    ones = [[1] * len(exchange.needs)] * len(exchange.needs)
    pairs = Pairs(ones, ones)
    frontier = Frontier(
        stages_of(by_state, pairs, [], numbers, exchange.budget), pairs, lambda _, s: s
    )
    exchange.budget.forecast(frontier.forecast()[0], _TASK)
    table = frontier.table(numbers, exchange.budget)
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
        self._links = node.links
        self._exchange = exchange
        self._urgency = cache(self._rank)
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

    def from_state(self, state: Histogram, left: int) -> Iterator[tuple[int, Histogram, Number]]:
        """How many objects remain after each step, their histogram, and the step's weight."""
        exchange, numbers = self._exchange, self._exchange.numbers
        mover, batch = min(state, key=lambda item: self._urgency(item[0]))
        need = exchange.needs[mover]
        others = [(s, count - (s == mover)) for s, count in state if count > (s == mover)]
        fixed = [self._fixed_weight(mover, other) for other, _ in state] if batch > 1 else [None]
        if all(weight is not None for weight in fixed):
            pairs = [comb(batch, 2) if s == mover else batch * count for s, count in state]
            total = product(map(numbers.power, fixed, pairs))
            if is_met(need.quotas) and may_be_nonzero(total):
                weight = numbers.tagged(Removal(left - batch, need, batch), total, True)
                yield left - batch, tuple(item for item in state if item[0] != mover), weight
            return
        partial = [Outcome(need.quotas, (), numbers.rational(1))]
        unmet = left - 1
        for other, count in others:
            links, unmet = self._links[need.cell][exchange.needs[other].cell], unmet - count
            partial = [
                Outcome(quotas, before.batch + batch, before.weight * weight)
                for before in partial
                for quotas, batch, weight in exchange.outcomes(links, before.quotas, other, count)
                if is_met(quotas, unmet)
            ]
        for quotas, parts, weight in partial:
            if is_met(quotas):
                yield (
                    left - 1,
                    histogram(parts),
                    numbers.tagged(Removal(left - 1, need), weight, True),
                )
