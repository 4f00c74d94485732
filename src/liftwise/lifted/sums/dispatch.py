"""Turn a node over cells into numbers, and pass them to the method that sums it."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache, reduce
from itertools import combinations_with_replacement
from operator import add

from liftwise.arithmetic import Number
from liftwise.arithmetic.series import Marker
from liftwise.arithmetic.systems import Arithmetic, product
from liftwise.lifted.circuit import (
    CellSum,
    KindTable,
    Matrix,
    Node,
    OrderedSum,
    OverCells,
    QuotaSum,
    RowSum,
)
from liftwise.lifted.labels import Pair, Row, Toward
from liftwise.lifted.sums.kinds import KindSum
from liftwise.lifted.sums.links import Exchange
from liftwise.lifted.sums.ordered import ordered_sum
from liftwise.lifted.sums.quotas import quota_sum
from liftwise.lifted.sums.terms import Crowd, Kinds, Pairs
from liftwise.lifted.sums.totals import sum_with_totals
from liftwise.limits import Budget


def sum_over_cells(
    node: OverCells,
    crowds: list[Crowd],
    values: Mapping[Node, Number],
    asked: range,
    numbers: Arithmetic,
    budget: Budget,
) -> Number:
    if not all(crowd.weights for crowd in crowds):
        return 0
    if not crowds:
        return numbers.rational(1)
    if isinstance(node, QuotaSum):
        return quota_sum(crowds, node, Exchange(values, numbers, budget))
    if isinstance(node, OrderedSum):
        return ordered_sum(crowds, node, Exchange(values, numbers, budget))
    assert isinstance(node, CellSum | RowSum)
    kinds = _kinds(node, node.kinds, values, numbers, budget)
    if isinstance(node, RowSum):
        by_kind = KindSum(crowds, kinds, [], numbers, budget)
        budget.forecast(by_kind.cost, "summing over cell counts")
        return by_kind.total()
    pairs = _pairs(node.pairs, values, numbers)
    totals = [([cell.charges[i] for cell in node.cells], c) for i, c in enumerate(node.totals)]
    return sum_with_totals(crowds, pairs, kinds, totals, asked, numbers, budget)


def _pairs(nodes: Matrix, known: Mapping[Node, Number], numbers: Arithmetic) -> Pairs:
    values = [[known[node] for node in row] for row in nodes]
    if not numbers.keeps_worlds:
        return Pairs(values, nodes)
    names: list[list[Hashable]] = [list(row) for row in nodes]
    for i, j in combinations_with_replacement(range(len(nodes)), 2):
        tagged = numbers.tagged(Pair(i, j), values[i][j])
        if tagged is not values[i][j]:  # Pairs whose atoms are wanted must not be merged.
            names[i][j] = names[j][i] = Pair(i, j)
        values[i][j] = values[j][i] = tagged
    return Pairs(values, names)


def _kinds(
    node: OverCells,
    table: KindTable,
    values: Mapping[Node, Number],
    numbers: Arithmetic,
    budget: Budget,
) -> Kinds:
    def toward(cell: int, kind: int, *markers: Marker) -> Number:
        terms = [
            product([numbers.tagged(Toward(kind), values[w]), *map(Marker.power, markers, own)])
            for own, _, w in table.toward[cell][kind]
        ]
        return reduce(add, terms) if terms else 0

    unmarked = cache(toward)

    def row(cell: int, others: Sequence[tuple[int, int]]) -> Number:
        quotas = node.cells[cell].quotas
        markers = [Marker(least or 0, most, numbers, budget) for least, most in quotas]
        link = toward if markers else unmarked
        total = product([numbers.power(link(cell, kind, *markers), n) for kind, n in others])
        for marker in reversed(markers):
            total = marker.select(total)
        return numbers.tagged(Row(cell), total)

    # Where worlds are kept, a row's tag names its cell, so no two rows are alike.
    names = [
        (c.quotas, table.toward[i], i * numbers.keeps_worlds) for i, c in enumerate(node.cells)
    ]
    return Kinds(table.of_cell, _pairs(table.between, values, numbers), row, names)
