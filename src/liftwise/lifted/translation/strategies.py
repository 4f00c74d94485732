"""The ways to encode a problem. They give one count, but differ in whether the rules lift it."""

from collections.abc import Iterator

from liftwise.lifted.translation.encoding import Strategy
from liftwise.lifted.translation.narrowing import ALL_REWRITES
from liftwise.logic.formulas import width
from liftwise.logic.preparation import (
    choose_expansions,
    narrowing_expansions,
)
from liftwise.logic.problem import Problem

_FEW_NAMED = 6  # Expanding a type this small is tried before any rule for more variables.


def strategies(problem: Problem) -> Iterator[Strategy]:
    """In the order in which to try them."""
    needed, narrowing = choose_expansions(problem), narrowing_expansions(problem)
    extra = [problem.populations[name] for name in narrowing - needed]
    still_lifts = extra and any(map(problem.size, problem.populations.keys() - narrowing))
    is_cheap = all(population.size <= _FEW_NAMED and not population.unnamed for population in extra)
    if still_lifts and is_cheap:
        yield Strategy(narrowing)
    yield Strategy(needed)
    if any(not rule.factor and width(rule.constrained) > 2 for rule in problem.rules):
        yield Strategy(needed, ())
        yield Strategy(needed, ALL_REWRITES)
    if still_lifts and not is_cheap:
        yield Strategy(narrowing)
