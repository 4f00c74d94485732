"""Choose how to evaluate a cell sum, from forecasts of what each way would cost."""

from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from math import comb, isqrt, prod
from operator import add
from typing import NamedTuple

from liftwise.arithmetic import Number
from liftwise.arithmetic.systems import Arithmetic, Balls, Rationals
from liftwise.lifted.sums.bounded import bounded_sum
from liftwise.lifted.sums.frontier import Frontier, stages_of
from liftwise.lifted.sums.kinds import KindSum
from liftwise.lifted.sums.terms import Crowd, Kinds, Limit, Pairs, caps, total_range
from liftwise.lifted.sums.twins import TwinSum
from liftwise.limits import Budget
from liftwise.logic.formulas import Bounds

_TASK = "summing over cell counts"
# Below this many steps, summing every term is quicker than bounding any.
SEARCH_FROM = 400
# About how many terms a search sums along one direction in which the peak is wide.
_WINDOW = 25
_MOST_SEARCHED = 12
_LONG_SHOT = 8
_SHORTEST_SEARCH = 1500  # Few searches in several directions end in fewer steps.
# About what a separate sum for one value of a count costs.
_STEPS_FOR_EACH_VALUE = 1500


class _Plan(NamedTuple):
    cost: int
    steps: int  # Of the table alone.
    searched: list[Crowd]
    frontier: Frontier


def sum_cells(
    crowds: list[Crowd],
    pairs: Pairs,
    kinds: Kinds,
    limits: list[Limit],
    numbers: Arithmetic,
    budget: Budget,
) -> Number:
    if not (narrowed := _narrowed(crowds, limits)):
        return 0
    crowds, limits = narrowed
    for limit in limits:
        if pinned := _pinned(crowds, limit):
            size, count, halves = pinned
            return numbers.binomial(size, count) * sum_cells(
                halves, pairs, kinds, limits, numbers, budget
            )
    merged = _merge_alike(crowds, pairs, limits)
    plain = Frontier(stages_of(merged, pairs, limits, numbers, budget), pairs, limits=limits)

    def every_term() -> Number:
        weights = plain.table(numbers, budget).weights
        return reduce(add, weights.values()) if weights else 0

    ways: list[tuple[int, Callable[[], Number]]] = [(plain.forecast()[0], every_term)]
    if not numbers.keeps_worlds:
        by_kind = KindSum(crowds, kinds, limits, numbers, budget)
        ways.append((by_kind.cost, by_kind.total))
    if isinstance(numbers, Rationals) and not limits:
        twins = TwinSum(merged, pairs, numbers, budget)
        ways += [] if twins.cost is None else [(twins.cost, twins.total)]
    cost, total = min(ways, key=lambda way: way[0])
    if isinstance(numbers, Balls) and cost > SEARCH_FROM:
        found = _search(merged, pairs, cost, limits, numbers, budget)
        if found is not None:
            return found
    budget.forecast(cost, _TASK)
    return total()


def sum_by_total(
    crowds: list[Crowd],
    pairs: Pairs,
    kinds: Kinds,
    limits: list[Limit],
    charges: Sequence[int],
    values: Sequence[int],
    numbers: Arithmetic,
    budget: Budget,
) -> list[Number]:
    """The part of the sum in which the charges come to each of some consecutive values."""
    together = [*limits, Limit(charges, Bounds(values[0], values[-1]))]
    merged = _merge_alike(crowds, pairs, together)
    frontier = Frontier(stages_of(merged, pairs, together, numbers, budget), pairs, limits=together)
    by_kind = KindSum(crowds, kinds, together, numbers, budget)
    cost = frontier.forecast()[0]
    if min(cost, by_kind.cost) > _STEPS_FOR_EACH_VALUE * len(values):
        return [
            sum_cells(
                crowds, pairs, kinds, [*limits, Limit(charges, Bounds(v, v))], numbers, budget
            )
            for v in budget.track(values, "summing for each value of the count")
        ]
    parts = dict.fromkeys(values, 0)
    if by_kind.cost < cost:
        for totals, term in by_kind.terms():
            parts[totals[-1]] += term
    else:
        table = frontier.table(numbers, budget)
        for total, counts in table.totals(charges):
            parts[total] += table.weights[counts]
    return list(parts.values())


def _narrowed(crowds: list[Crowd], limits: list[Limit]) -> tuple[list[Crowd], list[Limit]] | None:
    """Drop the cells that a limit leaves empty, and the limits that then always hold."""
    binding = []
    for limit in limits:
        low, high = total_range(crowds, limit.charges)
        if not limit.bounds.clipped(low, high):
            return None
        kept = []
        for size, weights in crowds:
            empty = {cell for cell, cap in caps(limit, weights, low, high) if not cap}
            kept.append(Crowd(size, {c: w for c, w in weights.items() if c not in empty}))
        crowds = kept
        if not all(crowd.weights for crowd in crowds):
            return None
        whole = total_range(crowds, limit.charges)
        binding += [limit] if limit.bounds.clipped(*whole) != whole else []
    return crowds, binding


def _pinned(crowds: list[Crowd], limit: Limit) -> tuple[int, int, list[Crowd]] | None:
    """If a limit fixes how one crowd divides between two charges, it is two crowds.

    Returns its size, how many have the higher charge, and all the crowds.
    """
    charges = [sorted({limit.charges[cell] for cell in crowd.weights}) for crowd in crowds]
    varying = [index for index, values in enumerate(charges) if len(values) > 1]
    if len(varying) != 1 or len(charges[index := varying[0]]) != 2:
        return None
    (size, weights), (lower, higher) = crowds[index], charges[index]
    low, high = total_range(crowds, limit.charges)
    least, most = limit.bounds.clipped(low, high) or (high, low)
    count = (most - low) // (higher - lower)
    if count != -((low - least) // (higher - lower)) or not 0 < count < size:
        return None
    halves = [
        Crowd(share, {cell: w for cell, w in weights.items() if limit.charges[cell] == charge})
        for share, charge in ((count, higher), (size - count, lower))
    ]
    return size, count, [*crowds[:index], *halves, *crowds[index + 1 :]]


def _merge_alike(crowds: list[Crowd], pairs: Pairs, limits: list[Limit]) -> list[Crowd]:
    """Cells with the same charges and pair weights, among those that can occur, are one cell."""
    live = sorted({cell for crowd in crowds for cell in crowd.weights})
    first: dict[Hashable, int] = {}
    merged_into = {
        c: first.setdefault((*[pairs.names[c][o] for o in live], *[q[c] for q, _ in limits]), c)
        for c in live
    }
    if len(first) == len(live):
        return crowds
    merged = []
    for size, weights in crowds:
        totals: dict[int, Number] = {}
        for cell, weight in weights.items():
            into = merged_into[cell]
            totals[into] = totals[into] + weight if into in totals else weight
        merged.append(Crowd(size, totals))
    return merged


def _search(
    crowds: list[Crowd],
    pairs: Pairs,
    allowance: int,
    limits: list[Limit],
    numbers: Balls,
    budget: Budget,
) -> Number | None:
    """Search over the largest crowds, and sum the others into a table first."""
    order = sorted(range(len(crowds)), key=lambda i: -crowds[i].size)
    candidates = [i for i in order if len(crowds[i].weights) > 1 and crowds[i].size > 2]
    plans = []
    for count in range(1, min(len(candidates), _MOST_SEARCHED) + 1):
        searched = [crowds[i] for i in candidates[:count]]
        rest = [crowd for i, crowd in enumerate(crowds) if i not in candidates[:count]]
        frontier = _tabulation(rest, searched, pairs, limits, numbers, budget)
        steps, entries = frontier.forecast()
        if steps < allowance:
            cost = steps + prod(map(_window, searched)) * isqrt(entries)
            plans.append(_Plan(cost, steps, searched, frontier))
        if len(candidates) > 4 * _MOST_SEARCHED and crowds[candidates[count]].size < 100:
            break
    if not plans:
        return None
    best = min(plans, key=lambda plan: plan.cost)
    # The forecast assumes wide peaks. Strong weights make them narrow, and then no table pays.
    widest = plans[-1]
    attempts = [(widest, min(allowance, best.cost // 2))] if 10 * widest.steps < best.steps else []
    for plan, most in [*attempts, (best, allowance)]:
        if best.cost > allowance:  # A long shot gets only a share, which its table must fit too.
            most = allowance // _LONG_SHOT - plan.steps
            if most < _SHORTEST_SEARCH:
                continue
        budget.forecast(plan.steps, "summing over the evidence")
        table = plan.frontier.table(numbers, budget)
        found = bounded_sum(plan.searched, table, pairs, limits, most, numbers, budget)
        if found is not None:
            return found
    return None


def _tabulation(
    crowds: list[Crowd],
    searched: list[Crowd],
    pairs: Pairs,
    limits: list[Limit],
    numbers: Balls,
    budget: Budget,
) -> Frontier:
    """Sums some crowds into a table, by how their objects look to the searched ones."""
    cells = sorted({cell for crowd in searched for cell in crowd.weights})
    views = [tuple([row[cell] for cell in cells]) for row in pairs.names]
    # The limits apply to the whole, so here they only keep different charges apart.
    unbounded = [Limit(charges, Bounds()) for charges, _ in limits]
    stages = stages_of(crowds, pairs, [], numbers, budget)
    return Frontier(stages, pairs, views.__getitem__, unbounded)


def _window(crowd: Crowd) -> int:
    directions = len(crowd.weights) - 1
    return min(int(_WINDOW**directions), comb(crowd.size + directions, directions))
