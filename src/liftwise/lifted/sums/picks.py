"""Pick one term of a large cell sum: the greatest, or one at random in proportion to its size."""

import heapq
from functools import cache
from itertools import accumulate, count
from math import exp

from liftwise.arithmetic import Number
from liftwise.arithmetic.derivations import Derivations, Lottery
from liftwise.arithmetic.systems import product
from liftwise.lifted.sums.boxes import (
    Box,
    binding_limits,
    ceiling,
    clashing_axis,
    halves,
    tightened,
    undominated,
)
from liftwise.lifted.sums.landscape import Landscape
from liftwise.lifted.sums.moments import exponents_of
from liftwise.lifted.sums.search import Search
from liftwise.lifted.sums.terms import Counts
from liftwise.lifted.sums.windows import windows
from liftwise.limits import Budget

_TASK = "searching for the best world"
_TIE_BITS = 44  # Log weights that agree to this many binary places are ties.


def _term(landscape: Landscape, point: Counts, numbers: Derivations) -> Number:
    """Without its multinomial, which neither a best world nor a drawn term needs."""
    columns = [[count] for count in point]
    powers = (
        numbers.power(x, exponents_of(axes, columns)[0]) for axes, x in landscape.inputs.items()
    )
    return product([landscape.table.weights[point[landscape.columns.start :]], *powers])


def random_term(
    landscape: Landscape, allowance: int, numbers: Derivations, budget: Budget
) -> Number | None:
    search = Search(landscape, [0] * len(landscape.axes))
    if not search.run(allowance, budget):
        return None
    terms: list[tuple[int, Counts]] = []
    for _, batch in windows(search, budget):
        terms += batch
        budget.reserve(400 * len(terms), "listing the likely cell counts")
    if not terms:
        return 0
    top = max(terms)[0]
    cumulative = list(
        accumulate(exp(max(-800, (height - top) / landscape.unit)) for height, _ in terms)
    )
    term = cache(lambda index: _term(landscape, terms[index][1], numbers))
    return Lottery(landscape.ball(top) * cumulative[-1], cumulative, term)


def best_term(
    landscape: Landscape, allowance: int, numbers: Derivations, budget: Budget
) -> Number | None:
    """Branch and bound, with the same bounds as the sum, less their entropy."""
    heap: list[tuple[int, int, list[int], Box]] = []
    arrivals = count()
    best: tuple[int, Counts] | None = None

    def push(loose: Box) -> None:
        if box := tightened(landscape, loose):
            bound, point = ceiling(landscape, box)
            heapq.heappush(heap, (-bound, -next(arrivals), point, box))

    tie = landscape.unit >> _TIE_BITS
    nobody = [0] * len(landscape.axes)
    push(Box(nobody, landscape.sizes, list(landscape.entries)))
    while heap and not (best and -heap[0][0] <= best[0] + tie):
        budget.check(_TASK)
        budget.reserve(len(heap) * (600 + 150 * len(landscape.axes)), _TASK)
        _, arrival, point, box = heapq.heappop(heap)
        if -arrival > allowance:
            return None
        axis, last = clashing_axis(landscape, box), 0
        if axis is None:
            if not binding_limits(landscape, point, point):
                best = max(filter(None, [best, (landscape.height(point), tuple(point))]))
            if box.low == box.high:
                continue
            if (smaller := undominated(landscape, box, nobody, tie)).high != box.high:
                push(smaller)
                continue
            axis = _loosest_axis(landscape, box)
            last = (box.low[axis] + box.high[axis]) // 2
        for half in halves(box, axis, last):
            push(half)
    return _term(landscape, best[1], numbers) if best else 0


def _loosest_axis(landscape: Landscape, box: Box) -> int:
    """Splitting along a direction in which the quadratic is flat would gain nothing."""
    widths = list(map(int.__sub__, box.high, box.low))
    moves = []
    for _, axes in landscape.groups:
        pivot = max(axes, key=widths.__getitem__, default=0)
        moves += [(v, pivot) for v in axes if v != pivot and widths[v]]
    if binding_limits(landscape, box.low, box.high):
        return max(moves, key=lambda move: widths[move[0]])[0]

    def looseness(move: tuple[int, int]) -> tuple[int, int]:
        bends = (abs(landscape.curvature(*move, *other)) * widths[other[0]] for other in moves)
        return widths[move[0]] * sum(bends), widths[move[0]]

    return max(moves, key=looseness)[0]
