"""Choose how to evaluate a cell sum, from forecasts of what each way would cost."""

from collections.abc import Hashable, Sequence
from math import comb, isqrt, prod
from typing import NamedTuple

from liftwise.arithmetic import Number
from liftwise.arithmetic.systems import Arithmetic, Balls
from liftwise.lifted.sums.bounded import bounded_sum
from liftwise.lifted.sums.frontier import Frontier, Stage, crowd_stages
from liftwise.lifted.sums.kinds import KindSum
from liftwise.lifted.sums.pools import PoolStage
from liftwise.lifted.sums.terms import Crowd, Kinds, Pairs
from liftwise.limits import Budget

# Below this many steps, summing every term is quicker than bounding any.
SEARCH_FROM = 400
# About how many terms a search sums along one direction in which the peak is wide.
_WINDOW = 25
_MOST_SEARCHED = 12


class _Plan(NamedTuple):
    cost: int
    steps: int  # Of the table alone.
    searched: list[Crowd]
    frontier: Frontier


def sum_cells(
    crowds: list[Crowd], pairs: Pairs, kinds: Kinds, numbers: Arithmetic, budget: Budget
) -> Number:
    if not all(crowd.weights for crowd in crowds):
        return 0
    merged = _merge_alike(crowds, pairs)
    plain = Frontier(_stages(merged, pairs, numbers, budget), pairs)
    cost = plain.forecast()[0]
    by_kind = None
    # With many crowds that each span several kinds, the forecast itself would be slow.
    if sum(len({kinds.of_cell[cell] for cell in c.weights}) > 1 for c in crowds) < 30:
        by_kind = KindSum(crowds, kinds, numbers)
        by_kind, cost = (by_kind, by_kind.cost) if by_kind.cost < cost else (None, cost)
    if isinstance(numbers, Balls) and cost > SEARCH_FROM:
        found = _search(merged, pairs, cost, numbers, budget)
        if found is not None:
            return found
    budget.forecast(cost, "summing over cell counts")
    if by_kind:
        return by_kind.total(budget)
    return sum(plain.table(numbers, budget).weights.values())


def _merge_alike(crowds: list[Crowd], pairs: Pairs) -> list[Crowd]:
    """Cells with the same pair weights, among the cells that can occur, are one cell."""
    live = sorted({cell for crowd in crowds for cell in crowd.weights})
    first: dict[Hashable, int] = {}
    merged_into = {c: first.setdefault(tuple([pairs.names[c][o] for o in live]), c) for c in live}
    if len(first) == len(live):
        return crowds
    merged = []
    for size, weights in crowds:
        totals: dict[int, Number] = {}
        for cell, weight in weights.items():
            totals[merged_into[cell]] = totals.get(merged_into[cell], 0) + weight
        merged.append(Crowd(size, totals))
    return merged


def _stages(
    crowds: Sequence[Crowd], pairs: Pairs, numbers: Arithmetic, budget: Budget
) -> list[Stage]:
    families: dict[frozenset[int], list[Crowd]] = {}
    for crowd in crowds:
        families.setdefault(frozenset(crowd.weights), []).append(crowd)
    stages: list[Stage] = []
    placed = 0
    for family in sorted(families.values(), key=lambda family: len(family[0].weights) > 1):
        # One crowd far larger than the rest may have cells that hold at most one object.
        *others, largest = sorted(family, key=lambda crowd: crowd.size)
        apart = not others or largest.size > 100 * sum(crowd.size for crowd in others)
        pooled = others if apart else family
        placed += sum(crowd.size for crowd in family)
        if pooled:
            stages.append(PoolStage(pooled, pairs, numbers, budget))
        if apart:
            stages += crowd_stages(largest, placed, pairs, numbers)
    return stages


def _search(
    crowds: list[Crowd], pairs: Pairs, allowance: int, numbers: Balls, budget: Budget
) -> Number | None:
    """Search over the largest crowds, and sum the others into a table first."""
    order = sorted(range(len(crowds)), key=lambda i: -crowds[i].size)
    candidates = [i for i in order if len(crowds[i].weights) > 1 and crowds[i].size > 2]
    plans = []
    for count in range(1, min(len(candidates), _MOST_SEARCHED) + 1):
        searched = [crowds[i] for i in candidates[:count]]
        rest = [crowd for i, crowd in enumerate(crowds) if i not in candidates[:count]]
        frontier = _tabulation(rest, searched, pairs, numbers, budget)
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
    for plan, limit in [*attempts, (best, allowance)]:
        budget.forecast(plan.steps, "summing over the evidence")
        table = plan.frontier.table(numbers, budget)
        if (found := bounded_sum(plan.searched, table, pairs, limit, numbers, budget)) is not None:
            return found
    return None


def _tabulation(
    crowds: list[Crowd], searched: list[Crowd], pairs: Pairs, numbers: Balls, budget: Budget
) -> Frontier:
    """Sums some crowds into a table, by how their objects look to the searched ones."""
    cells = sorted({cell for crowd in searched for cell in crowd.weights})
    views = [tuple([row[cell] for cell in cells]) for row in pairs.names]
    return Frontier(_stages(crowds, pairs, numbers, budget), pairs, lambda _, cell: views[cell])


def _window(crowd: Crowd) -> int:
    directions = len(crowd.weights) - 1
    return min(int(_WINDOW**directions), comb(crowd.size + directions, directions))
