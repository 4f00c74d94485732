"""The compiled likelihood, where several rules may share one weight."""

from collections.abc import Sequence

import numpy as np

from liftwise.errors import OutOfTimeError
from liftwise.learning.likelihood import Likelihood
from liftwise.learning.structure.fitting import Prior
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats
from liftwise.logic.problem import Problem

MOST_DIFFERENCED = 24
"""Weights up to which a pass for each of them, at each step, is affordable."""


class TiedLikelihood(Likelihood):
    def __init__(
        self, worlds: Sequence[Problem], ties: Floats, prior: Prior, budget: Budget
    ) -> None:
        """The prior is part of the objective."""
        super().__init__(worlds, len(ties), budget)
        self._ties, self._prior = ties, prior
        self._estimate: Floats | None = None
        self._before: tuple[Floats, Floats] | None = None

    def at(self, weights: Floats) -> tuple[float, Floats]:
        try:
            value, gradient = super().at(self._ties @ weights)
        except KeyboardInterrupt:
            raise OutOfTimeError("learning was interrupted") from None
        log_prior, pull = self._prior.at(weights)
        return value + log_prior, gradient @ self._ties + pull

    def guess(self, covariance: Floats) -> None:
        """From now on, the curvature is this guess, corrected at each step as in BFGS.

        A count that the guess leaves out is taken for a Poisson variable.
        """
        unknown = (covariance.diagonal() == 0) * (
            1 + np.array(self.counts, float) @ abs(self._ties)
        )
        self._estimate = covariance + np.diag(unknown + self._prior.precisions)

    def curvature(self, weights: Floats) -> Floats:
        if self._estimate is None:
            return super().curvature(weights)
        gradient = self.at(weights)[1]
        if self._before:
            step, change = weights - self._before[0], self._before[1] - gradient
            expected = self._estimate @ step
            if step @ change > 0 and step @ expected > 0:
                self._estimate += np.outer(change, change) / (step @ change)
                self._estimate -= np.outer(expected, expected) / (step @ expected)
        self._before = weights, gradient
        return self._estimate
