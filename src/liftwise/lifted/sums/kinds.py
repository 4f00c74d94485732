"""Sum over the number of objects of each kind, rather than of each cell.

Given those numbers, every object picks its cell within its kind independently, which is a power.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import reduce
from operator import add, mul
from typing import NamedTuple, TypeAlias

from liftwise.arithmetic import Number
from liftwise.arithmetic.systems import Arithmetic, product
from liftwise.lifted.sums.frontier import Frontier, stages_of
from liftwise.lifted.sums.terms import Counts, Crowd, Kinds, Limit, Pairs
from liftwise.limits import Budget

_Sort: TypeAlias = tuple[int, ...]
"""A kind, and the charge of each limit: cells of one kind may differ in those."""
_MOST_APART = 30


class _Column(NamedTuple):
    """Objects of one sort that are counted together."""

    sort: _Sort
    owner: int | None
    """None if all cells of the sort have one row. Otherwise, whose choice among them is made."""


class KindSum:
    def __init__(
        self,
        crowds: Sequence[Crowd],
        kinds: Kinds,
        limits: Sequence[Limit],
        numbers: Arithmetic,
        budget: Budget,
    ) -> None:
        self._kinds = kinds
        self._numbers = numbers
        self._budget = budget
        self._sorts = [(k, *[c[cell] for c, _ in limits]) for cell, k in enumerate(kinds.of_cell)]
        self._rows: dict[_Sort, dict[Hashable, int]] = {}  # A cell for each distinct row.
        for cell in {cell for crowd in crowds for cell in crowd.weights}:
            self._rows.setdefault(self._sorts[cell], {})[kinds.row_names[cell]] = cell
        self._owners: dict[int, list[Crowd]] = {}
        wholes = self._by_column(crowds)
        self._columns = sorted(
            {column for _, weights in wholes for column in weights},
            key=lambda c: (c.sort, c.owner is None, c.owner),
        )
        if len(self._owners) > _MOST_APART + len(self._rows):
            self.cost = 2 ** len(self._owners)
            return
        numbered = [
            Crowd(n, {self._columns.index(c): w for c, w in ws.items()}) for n, ws in wholes
        ]
        order = [column.sort[0] for column in self._columns]
        between = Pairs(*([[table[a][b] for b in order] for a in order] for table in kinds.between))
        limits = [
            Limit([c.sort[i] for c in self._columns], b) for i, (_, b) in enumerate(limits, 1)
        ]
        stages = stages_of(numbered, between, limits, numbers, budget)
        self._frontier = Frontier(stages, between, lambda column: column, limits)
        steps, entries = self._frontier.forecast()
        choices = sum(len(crowd.weights) for owned in self._owners.values() for crowd in owned)
        self.cost = steps + entries * (choices + len(self._columns))

    def _by_column(self, crowds: Sequence[Crowd]) -> list[tuple[int, dict[_Column, Number]]]:
        wholes, settled = [], dict[_Sort, int]()
        for index, crowd in enumerate(crowds):
            sorts = {self._sorts[cell] for cell in crowd.weights}
            weights: dict[_Column, Number] = {}
            for sort in sorted(sorts):
                if len(self._rows[sort]) == 1:
                    cells = [cell for cell in crowd.weights if self._sorts[cell] == sort]
                    weights[_Column(sort, None)] = reduce(add, [crowd.weights[c] for c in cells])
                else:
                    # Crowds that lie wholly in one sort need no count each.
                    owner = index if len(sorts) > 1 else settled.setdefault(sort, index)
                    weights[_Column(sort, owner)] = 1
            for owner in {column.owner for column in weights if column.owner is not None}:
                self._owners.setdefault(owner, []).append(crowd)
            wholes.append((crowd.size, weights))
        return wholes

    def total(self) -> Number:
        return sum(term for _, term in self.terms())

    def terms(self) -> Iterator[tuple[list[int], Number]]:
        """Each with what it comes to for each limit."""
        table = self._frontier.table(self._numbers, self._budget)
        columns = [self._columns[column] for column in table.cells]
        charges = list(zip(*(column.sort[1:] for column in columns), strict=True))
        for counts, weight in self._budget.track(
            list(table.weights.items()), "summing over cell counts"
        ):
            totals = [sum(map(mul, row, counts)) for row in charges]
            yield totals, weight * self._choices(columns, counts)

    def _choices(self, columns: Sequence[_Column], counts: Counts) -> Number:
        power, totals = self._numbers.power, dict[int, int]()
        filled = [(column, count) for column, count in zip(columns, counts, strict=True) if count]
        for (sort, _), count in filled:
            totals[sort[0]] = totals.get(sort[0], 0) + count

        rows: dict[int, Number] = {}

        def row(cell: int) -> Number:
            if cell not in rows:
                own = self._kinds.of_cell[cell]
                others = [(kind, count - (kind == own)) for kind, count in totals.items()]
                rows[cell] = self._kinds.row(cell, [other for other in others if other[1]])
            return rows[cell]

        factors = []
        for (sort, owner), count in filled:
            if owner is None:
                factors.append(power(row(*self._rows[sort].values()), count))
                continue
            members = self._owners[owner]
            for size, weights in members:
                choices = [
                    w * row(cell) for cell, w in weights.items() if self._sorts[cell] == sort
                ]
                factors.append(power(reduce(add, choices), size if len(members) > 1 else count))
        return product(factors)
