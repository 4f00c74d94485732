"""Select coefficients of an unexpanded polynomial, as a cell sum without pairs.

Each factor of a power picks one term of its base, just as an object picks a cell.
"""

from functools import partial

from liftwise.arithmetic import Number
from liftwise.arithmetic.lanes import Lanes
from liftwise.arithmetic.series import Marker
from liftwise.arithmetic.unexpanded import Powers, Unexpanded
from liftwise.lifted.circuit import Condition
from liftwise.lifted.sums.terms import Crowd, Kinds, Pairs
from liftwise.lifted.sums.totals import sum_with_totals
from liftwise.logic.formulas import Bounds

# Beyond these, a search costs more than multiplying out: for its directions, or for the terms.
_MOST_DIRECTIONS = 4
_MOST_TERMS_TIMES_DIRECTIONS = 2000


def select(marker: Marker, value: Number) -> Number:
    if isinstance(value, Lanes):
        return value.map(partial(select, marker))
    if not isinstance(value, Unexpanded):
        return marker.select(value)
    directions = max(sum(len(base.terms) - 1 for base, _ in powers) for _, powers in value.terms)
    if (
        directions > _MOST_DIRECTIONS
        or directions * len(value.terms) > _MOST_TERMS_TIMES_DIRECTIONS
    ):
        return marker.select(value.expanded())
    terms = marker.budget.track(value.terms, "counting atoms against a bound")
    return sum(scale * _selected(marker, powers) for scale, powers in terms)


def _selected(marker: Marker, powers: Powers) -> Number:
    crowds, charges = [], list[int]()
    for base, exponent in powers:
        crowds.append(Crowd(exponent, dict(enumerate(base.terms.values(), len(charges)))))
        charges += base.terms
    bounds = Bounds(marker.least, None if marker.saturates else marker.limit)
    if not crowds:
        return int(bounds.holds(0))
    ones, one = [[1] * len(charges)] * len(charges), Pairs([[1]], [[1]])
    kinds = Kinds([0] * len(charges), one, lambda cell, others: 1, [None] * len(charges))
    totals = [(charges, Condition(bounds, inside=True))]
    return sum_with_totals(
        crowds, Pairs(ones, ones), kinds, totals, range(0), marker.numbers, marker.budget
    )
