"""Evaluate a cell sum in ball arithmetic from its peaks alone."""

from collections.abc import Sequence

from liftwise.arithmetic import Number
from liftwise.arithmetic.derivations import Derivations
from liftwise.arithmetic.rounding import is_certified
from liftwise.arithmetic.systems import Balls
from liftwise.arithmetic.tape import Traced, tape_of
from liftwise.lifted.sums.landscape import Landscape, UnsuitableError
from liftwise.lifted.sums.moments import Moments
from liftwise.lifted.sums.picks import best_term, random_term
from liftwise.lifted.sums.search import Search
from liftwise.lifted.sums.terms import Crowd, Limit, Pairs, Table
from liftwise.lifted.sums.windows import sum_windows
from liftwise.limits import Budget


def bounded_sum(
    crowds: Sequence[Crowd],
    table: Table,
    pairs: Pairs,
    limits: Sequence[Limit],
    allowance: int,
    numbers: Balls,
    budget: Budget,
) -> Number | None:
    """The sum, or None if it has no logarithm or would cost more than `allowance` terms."""
    if not table.weights:
        return 0
    try:
        # Derivatives lose about a bit at each level of the product that made the table.
        accuracy = numbers.accuracy + len(table.weights).bit_length() - 1
        landscape = Landscape(crowds, table, pairs, limits, accuracy, numbers)
    except UnsuitableError:
        return None
    if isinstance(numbers, Derivations):
        find = best_term if numbers.maximises else random_term
        return find(landscape, allowance, numbers, budget)

    def occupying(axes: Sequence[int]) -> Moments | None:
        search = Search(landscape, [axes.count(v) for v in landscape.axes])
        return sum_windows(search, budget) if search.run(allowance, budget) else None

    moments = occupying(())
    if moments is None:
        return None
    by_axes, by_entry = moments.by_axes, moments.by_entry
    if numbers.is_retry or len(by_entry) > 1000:  # A large table is too dear to build twice.
        # The terms that use a rare cell are lost in the error of the sum, so they are sought again.
        for axes, moment in by_axes.items():
            if not is_certified(moment) and (rare := occupying(axes)):
                by_axes[axes] = rare.by_axes[axes]
        for column, axis in enumerate(landscape.columns):
            users = [entry for entry in by_entry if entry[column]]
            if not any(is_certified(by_entry[e]) for e in users) and (rare := occupying([axis])):
                for entry in users:
                    by_entry[entry] = min(
                        by_entry[entry], rare.by_entry[entry], key=lambda x: x.rad()
                    )
    scaled = [(landscape.inputs[axes], moment) for axes, moment in by_axes.items()]
    scaled += [(table.weights[entry], part) for entry, part in by_entry.items()]
    if (tape := tape_of(number for number, _ in scaled)) is None:
        return moments.total
    return Traced(tape, moments.total, [(number, part / number.value) for number, part in scaled])
