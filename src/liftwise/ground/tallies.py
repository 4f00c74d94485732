"""Mark rules before grounding, so that each term of a network can be traced to its rule."""

from dataclasses import replace

import numpy as np

from liftwise.ground.grounding.grounder import Grounding
from liftwise.logic.arrays import Integers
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
