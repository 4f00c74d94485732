"""Maximise an objective plus a Gaussian prior, by Newton's method with a line search.

Likelihoods of network models have sharp ridges, along which first-order methods crawl.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from liftwise.errors import OutOfTimeError
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats

TOLERANCE = 1e-6
"""The gain in log-likelihood that a further step may still promise at convergence."""
_MOST_STEPS = 500
_LONGEST_STEP = 3.0  # In any one weight. Far from the optimum, the curvature says little.


class Objective(Protocol):
    def at(self, weights: Floats) -> tuple[float, Floats]:
        """The value, and its gradient."""

    def curvature(self, weights: Floats) -> Floats:
        """Minus the matrix of second derivatives."""


class Optimum(NamedTuple):
    weights: Floats
    errors: Floats
    """Standard errors, from the curvature with the prior."""
    value: float
    """Of the objective alone."""
    steps: int
    converged: bool
    cut_short: bool = False


def maximise(
    objective: Objective, means: Floats, deviation: float, start: Floats, budget: Budget
) -> Optimum:
    """At the time limit, the best point so far."""

    def newton_step(weights: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        inverse = inverse_with_prior(objective.curvature(weights), deviation)
        return inverse @ gradient, np.sqrt(inverse.diagonal())

    return climb(objective.at, newton_step, means, deviation, start, budget)


def climb(
    at: Callable[[Floats], tuple[float, Floats]],
    newton_step: Callable[[Floats, Floats], tuple[Floats, Floats]],
    means: Floats,
    deviation: float,
    start: Floats,
    budget: Budget,
) -> Optimum:
    """`newton_step` takes weights and a gradient, and gives a direction and standard errors."""

    def with_prior(weights: Floats) -> tuple[float, float, Floats]:
        value, gradient = at(weights)
        away = (weights - means) / deviation
        return value - float(away @ away) / 2, value, gradient - away / deviation

    weights, errors = start, np.full(len(start), np.nan)
    height, value, gradient = with_prior(weights)
    steps, converged = 0, False
    try:
        while steps < _MOST_STEPS and not converged:
            budget.check("learning weights", steps)
            direction, errors = newton_step(weights, gradient)
            converged = bool(gradient @ direction <= 2 * TOLERANCE)
            length = min(1.0, _LONGEST_STEP / max(abs(direction).max(initial=0), 1e-300))
            while not converged:
                found = with_prior(weights + length * direction)
                if found[0] >= height + 1e-4 * length * (gradient @ direction):
                    weights, (height, value, gradient) = weights + length * direction, found
                    steps += 1
                    break
                if length * (gradient @ direction) < TOLERANCE / 100:
                    return Optimum(weights, errors, value, steps, False)
                length *= _shrinkage(found[0] - height, length * float(gradient @ direction))
    except OutOfTimeError:
        return Optimum(weights, errors, value, steps, False, cut_short=True)
    return Optimum(weights, errors, value, steps, converged)


def inverse_with_prior(curvature: Floats, deviation: float) -> Floats:
    """With unknown atoms the objective need not be concave, so only upward bends are dropped."""
    bends, axes = np.linalg.eigh((curvature + curvature.T) / 2)
    inverse: Floats = axes / (np.maximum(bends, 0) + deviation**-2) @ axes.T
    return inverse


def _shrinkage(gain: float, promised: float) -> float:
    """To the top of the parabola through what was promised and what was found."""
    return min(max(promised / (2 * (promised - gain)), 0.1), 0.5) if np.isfinite(gain) else 0.1
