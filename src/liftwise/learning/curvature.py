"""Minus the second derivatives of an objective, in a form that suits any number of weights.

With few weights it becomes a matrix. With many it is only multiplied, by conjugate gradients.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from liftwise.errors import OutOfTimeError
from liftwise.learning.fits import prior_means
from liftwise.learning.newton import Optimum, climb, inverse_with_prior
from liftwise.learning.training import Training
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats

DENSE_STEPS = 200
"""The most weights for which each step inverts a matrix."""
DENSE_ERRORS = 1500
"""And for which the standard errors do, once."""
_PROBES = 64
_MOST_ITERATIONS = 250
_RESIDUAL = 5e-3


class Part(Protocol):
    def times(self, columns: Floats) -> Floats: ...

    def matrix(self) -> Floats: ...

    def diagonal(self) -> Floats:
        """It may be rough, but is zero only where the weight has no effect."""


class Squares(NamedTuple):
    """The sum of each row's outer product with itself, times its scale."""

    rows: Any
    """A sparse or dense array."""
    scales: Floats

    def times(self, columns: Floats) -> Floats:
        return np.asarray(self.rows.T @ (self.scales[:, None] * (self.rows @ columns)))

    def matrix(self) -> Floats:
        product = self.rows.T @ (sparse.diags_array(self.scales) @ self.rows)
        return np.asarray(product.toarray() if sparse.issparse(product) else product)

    def diagonal(self) -> Floats:
        return np.asarray(self.scales @ self.rows**2)


class Differences:
    """The derivatives of some expected counts, from small steps."""

    def __init__(self, counts: Callable[[Floats], Floats], weights: Floats, reach: Floats) -> None:
        """`reach` is the sum of the squares of each rule's amounts."""
        self._counts, self._weights, self._reach = counts, weights, reach
        self._here = counts(weights)

    def times(self, columns: Floats) -> Floats:
        products = np.zeros_like(columns)
        for column, product in zip(columns.T, products.T, strict=True):
            if size := np.sqrt(self._reach @ column**2):
                step = 1e-5 / size
                product[:] = (self._counts(self._weights + step * column) - self._here) / step
        return products

    def matrix(self) -> Floats:
        return self._matrix

    @cached_property
    def _matrix(self) -> Floats:
        return self.times(np.eye(len(self._weights)))

    def diagonal(self) -> Floats:
        return self._reach / 8


class Curvature:
    """A sum of parts, each times a number, and the prior's own curvature."""

    def __init__(self, parts: Sequence[tuple[float, Part]], training: Training) -> None:
        self._parts, self._size = parts, len(training.features)
        self._deviation, self._budget = training.deviation, training.request.budget

    def times(self, columns: Floats) -> Floats:
        products = (scale * part.times(columns) for scale, part in self._parts)
        return sum(products, columns / self._deviation**2)

    @cached_property
    def _matrix(self) -> Floats:
        """Without the prior."""
        matrices = (scale * part.matrix() for scale, part in self._parts)
        return sum(matrices, np.zeros((self._size, self._size)))

    @cached_property
    def _diagonal(self) -> Floats:
        diagonals = (scale * part.diagonal() for scale, part in self._parts)
        return np.maximum(sum(diagonals, np.zeros(self._size)), 0) + self._deviation**-2

    def solve(self, columns: Floats) -> Floats:
        if self._size <= DENSE_STEPS:
            return inverse_with_prior(self._matrix, self._deviation) @ columns
        return _conjugate_gradients(self.times, self._diagonal, columns, self._budget)

    def errors(self, noise: "Curvature | None" = None) -> Floats:
        """Standard errors. `noise` is the gradient's variance, where that is not the curvature."""
        with suppress(OutOfTimeError):
            if self._size <= DENSE_ERRORS:
                inverse = inverse_with_prior(self._matrix, self._deviation)
                variances = inverse.diagonal()
                if noise:
                    variances = variances + (
                        inverse @ (noise._matrix - self._matrix) * inverse
                    ).sum(1)
                variances = np.maximum(variances, inverse.diagonal())
            else:
                variances = np.maximum(self._probed_variances(noise), 1 / self._diagonal)
            # Only a weight that the data says nothing of may seem to have kept its prior.
            is_idle = self._diagonal == self._deviation**-2
            return np.where(
                is_idle, self._deviation, np.sqrt(variances).clip(0, 0.9999 * self._deviation)
            )
        return np.full(self._size, np.nan)

    def _probed_variances(self, noise: "Curvature | None") -> Floats:
        """Hutchinson's estimate of a diagonal, from products with random signs."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (self._size, _PROBES))
        scales = np.sqrt(self._diagonal)[:, None]
        solved = self.solve(signs * scales)
        solved = self.solve(noise.times(solved)) if noise else solved
        return np.asarray((solved * signs / scales).mean(axis=1))


def _conjugate_gradients(
    times: Callable[[Floats], Floats], diagonal: Floats, columns: Floats, budget: Budget
) -> Floats:
    """For each column at once. One stops where it meets a direction that bends the wrong way."""
    solved, residuals = np.zeros_like(columns), columns.copy()
    directions = residuals / diagonal[:, None]
    first = norms = (residuals * directions).sum(axis=0)
    is_active = first > 0
    for iteration in range(_MOST_ITERATIONS):
        budget.check("learning weights")
        products = times(directions)
        bends = (directions * products).sum(axis=0)
        if not iteration:
            solved += directions * (bends <= 0)
        is_active &= bends > 0
        lengths = np.divide(norms, bends, out=np.zeros_like(norms), where=is_active)
        solved += lengths * directions
        residuals -= lengths * products
        scaled = residuals / diagonal[:, None]
        before, norms = norms, (residuals * scaled).sum(axis=0)
        is_active &= norms > _RESIDUAL**2 * first
        if not is_active.any():
            break
        directions = scaled + directions * np.divide(norms, before, out=0 * norms, where=is_active)
    return solved


class Smooth(Protocol):
    def at(self, weights: Floats) -> tuple[float, Floats]: ...

    def curvature(self, weights: Floats) -> Sequence[tuple[float, Part]]: ...


def best_weights(objective: Smooth, training: Training, start: Floats) -> Optimum:
    """Without standard errors."""

    def newton_step(weights: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        direction = Curvature(objective.curvature(weights), training).solve(gradient[:, None])
        return direction[:, 0], np.full(len(weights), np.nan)

    prior = prior_means(training), training.deviation
    return climb(objective.at, newton_step, *prior, start, training.request.budget)
