"""Sum over the number of objects of each kind, rather than of each cell.

Given those numbers, every object picks its cell within its kind independently, which is a power.
"""

from collections.abc import Sequence
from functools import cache, reduce
from operator import add

from liftwise.arithmetic import Number
from liftwise.arithmetic.systems import Arithmetic, product
from liftwise.lifted.sums.frontier import Frontier, Stage, crowd_stages
from liftwise.lifted.sums.terms import Counts, Crowd, Kinds, Limit, Pairs
from liftwise.limits import Budget


class KindSum:
    def __init__(
        self, crowds: Sequence[Crowd], kinds: Kinds, limits: Sequence[Limit], numbers: Arithmetic
    ) -> None:
        self._kinds = kinds
        self._numbers = numbers
        # Cells of one kind must also be told apart where a limit charges them differently.
        keys = [(kind, *[c[cell] for c, _ in limits]) for cell, kind in enumerate(kinds.of_cell)]
        sorts = sorted(set(keys))
        self._sort_of = [sorts.index(key) for key in keys]
        self._kind_of = [sort[0] for sort in sorts]
        between = Pairs(
            *([[t[a][b] for b in self._kind_of] for a in self._kind_of] for t in kinds.between)
        )
        limits = [
            Limit([sort[i] for sort in sorts], bounds) for i, (_, bounds) in enumerate(limits, 1)
        ]

        units: dict[tuple[int, int], list[Crowd]] = {}  # Crowds that lie in one sort go together.
        for index, crowd in enumerate(crowds):
            first, *others = {self._sort_of[cell] for cell in crowd.weights}
            units.setdefault((1, index) if others else (0, first), []).append(crowd)
        wholes = [
            Crowd(sum(c.size for c in unit), {self._sort_of[cell]: 1 for cell in unit[0].weights})
            for unit in units.values()
        ]
        stages: list[Stage] = []
        self._members: list[list[Crowd]] = []  # For each stage.
        for index, unit in enumerate(units.values()):
            stages += crowd_stages(wholes, index, between, limits, numbers)
            self._members += [unit] * len(wholes[index].weights)
        self._frontier = Frontier(stages, between, lambda stage, sort: stage, limits)
        steps, entries = self._frontier.forecast()
        self.cost = steps + entries * sum(len(crowd.weights) for crowd in crowds)

    def total(self, budget: Budget) -> Number:
        table = self._frontier.table(self._numbers, budget)
        entries = budget.track(list(table.weights.items()), "summing over cell counts")
        return sum(weight * self._choices(table.cells, counts) for counts, weight in entries)

    def _choices(self, sorts: Sequence[int], counts: Counts) -> Number:
        totals: dict[int, int] = {}
        for sort, count in zip(sorts, counts, strict=True):
            totals[self._kind_of[sort]] = totals.get(self._kind_of[sort], 0) + count

        @cache
        def row(cell: int) -> Number:
            own = self._kinds.of_cell[cell]
            others = [(kind, count - (kind == own)) for kind, count in totals.items()]
            return self._kinds.row(cell, [other for other in others if other[1]])

        factors = []
        # Each stage has its own label, so the table has a column for each, in order.
        for members, sort, count in zip(self._members, sorts, counts, strict=True):
            for size, weights in members if count else ():
                cells = [cell for cell in weights if self._sort_of[cell] == sort]
                choice = reduce(add, [weights[cell] * row(cell) for cell in cells])
                factors.append(self._numbers.power(choice, size if len(members) > 1 else count))
        return product(factors)
