"""Count the true groundings of rules in a world, by joins that never list the false ones."""

from dataclasses import replace

import numpy as np

from liftwise.ground.grounding.grounder import Grounding, ground
from liftwise.limits import Budget
from liftwise.logic.arrays import Integers, sums_by
from liftwise.logic.model import Factor
from liftwise.logic.problem import Problem


def numbered(problem: Problem, count: int) -> Problem:
    """Give each of the first rules its number plus one as a weight, so that its terms are known.

    Any other rule must be hard.
    """
    rules = (replace(rule, factor=Factor(1, i)) for i, rule in enumerate(problem.rules[:count], 1))
    return replace(problem, rules=(*rules, *problem.rules[count:]))


def rule_numbers(grounding: Grounding) -> Integers:
    """For each factor of a numbered problem, its rule, or -1 for a predicate's own weight."""
    return np.array([int(factor.exponent) - 1 for factor in grounding.factors], np.int64)


def true_counts(world: Problem, count: int, budget: Budget) -> list[int]:
    """Of the first rules, in a world whose atoms are all known."""
    problem = numbered(replace(world, rules=world.rules[:count]), count)
    grounding, totals = ground(problem, (), budget, True, False), [0] * (count + 1)
    rules = rule_numbers(grounding)
    for _, factors, counts, power in grounding.terms:
        sums = sums_by(rules[factors], counts, count + 1)
        for rule in np.flatnonzero(sums).tolist():
            totals[rule] += int(sums[rule]) * power
    return totals[:count]
