"""Conditions on counts over the whole population, such as `|Smokes| > 5`."""

from collections.abc import Sequence
from functools import reduce
from operator import add

from flint import arb

from liftwise.arithmetic import Number
from liftwise.arithmetic.lanes import Lanes
from liftwise.arithmetic.systems import Arithmetic, Balls
from liftwise.arithmetic.tape import plain
from liftwise.errors import UnansweredError
from liftwise.lifted.circuit import Condition
from liftwise.lifted.sums.choice import sum_by_total, sum_cells
from liftwise.lifted.sums.terms import Crowd, Kinds, Limit, Pairs, total_range
from liftwise.limits import Budget
from liftwise.logic.formulas import Bounds

# Where a bound rules out at most this many values, they are subtracted from the whole.
_FEW = 1000


def sum_with_totals(
    crowds: list[Crowd],
    pairs: Pairs,
    kinds: Kinds,
    totals: Sequence[tuple[Sequence[int], Condition]],
    asked: range,
    numbers: Arithmetic,
    budget: Budget,
) -> Number:
    """Each total is the charge of each cell, and a condition on the sum of the charges."""
    pending = sorted(totals, key=lambda total: total[1].floats)

    def within(limits: list[Limit]) -> Number:
        if len(limits) == len(pending):
            return sum_cells(crowds, pairs, kinds, limits, numbers, budget)
        charges, condition = pending[len(limits)]
        if condition.floats:
            values = [value + (condition.bounds.least or 0) for value in asked]
            return Lanes(
                sum_by_total(crowds, pairs, kinds, limits, charges, values, numbers, budget)
            )
        low, high = total_range(crowds, charges)

        def over(ranges: list[Bounds]) -> Number:
            parts = [within([*limits, Limit(charges, bounds)]) for bounds in ranges]
            return reduce(add, parts) if parts else 0

        allowed = condition.ranges()
        others = condition._replace(inside=not condition.inside).ranges()
        width = sum(b - a + 1 for a, b in filter(None, (r.clipped(low, high) for r in others)))
        # A distribution needs its rare values too, which a difference would lose.
        if numbers.keeps_worlds or asked or width > min(_FEW, (high - low) // 2):
            return over(allowed)
        difference = over([Bounds()]) + -1 * over(others)
        is_lost = isinstance(ball := plain(difference), arb) and ball.contains(0) and ball.rad() > 0
        if is_lost and isinstance(numbers, Balls) and numbers.is_retry:
            try:
                return over(allowed)
            except UnansweredError:
                pass  # More precision may still save the difference.
        return difference

    return within([])
