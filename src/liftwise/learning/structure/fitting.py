"""Fit a structure's weights, and judge it by how well it would predict a new world."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from liftwise.learning.newton import maximise
from liftwise.learning.structure.census import Census
from liftwise.learning.structure.counting import count_tree
from liftwise.learning.structure.features import Feature, PairFeature, Structure
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats

FOUND_DEVIATION = 3.0
"""Of the prior on a found formula's weight. A search favours formulas that the training worlds
happen never to break, and a wide prior would make each of them all but a hard rule."""
_FEWEST_TO_HOLD_OUT = 3


class Setting(NamedTuple):
    census: Census
    deviation: float
    budget: Budget


class Fitted(NamedTuple):
    structure: Structure
    weights: Floats
    score: float


def precisions(units: int, features: int, deviation: float) -> Floats:
    return np.where(np.arange(features) < units, deviation, min(deviation, FOUND_DEVIATION)) ** -2.0


class StructureLikelihood:
    """As an objective, it includes what the found formulas' prior adds to the usual one."""

    def __init__(self, structure: Structure, setting: Setting) -> None:
        census, features = setting.census, structure.features
        self._setting = setting
        self._tree = count_tree(structure, census)
        self._counts = np.array([census.counts(feature, structure) for feature in features]).T
        self.precisions = precisions(len(structure.layouts), len(features), setting.deviation)
        self._extra = self.precisions - setting.deviation**-2.0
        self._last = b"?", np.zeros(0), np.zeros(0)

    def by_world(self, weights: Floats) -> tuple[Floats, Floats]:
        """Values and gradients, for one row of weights or a row for each world."""
        if weights.tobytes() != self._last[0]:
            self._setting.budget.check("searching for formulas")
            rows = np.broadcast_to(weights, self._counts.shape)
            logs, means = self._tree.moments(rows)
            values = (rows * self._counts).sum(1) - logs
            self._last = weights.tobytes(), values, self._counts - means
        return self._last[1:]

    def covariances(self, weights: Floats) -> Floats:
        self.by_world(weights)
        return self._tree.covariances()

    def at(self, weights: Floats) -> tuple[float, Floats]:
        values, gradients = self.by_world(weights)
        pull = self._extra * weights
        return float(values.sum() - pull @ weights / 2), gradients.sum(0) - pull

    def curvature(self, weights: Floats) -> Floats:
        curvature: Floats = self.covariances(weights).sum(0) + np.diag(self._extra)
        return curvature

    def spread(self, weights: Floats) -> Floats:
        """The covariance of the weights themselves."""
        return np.linalg.inv(self.covariances(weights).sum(0) + np.diag(self.precisions))

    def held_out(self, weights: Floats) -> float:
        """Each world's likelihood after one Newton step towards the optimum of the others."""
        gradients, covariances = self.by_world(weights)[1], self.covariances(weights)
        others = covariances.sum(0) - covariances + np.diag(self.precisions)
        steps = np.linalg.solve(others, gradients[..., None])[..., 0]
        return float(self.by_world(weights - steps)[0].sum())


def penalty(census: Census) -> float:
    """For each formula, as in the Bayesian information criterion, with objects as the cases."""
    return max(1.0, float(np.log(1 + sum(sizes.sum() for sizes in census.sizes.values()))) / 2)


def fit(structure: Structure, start: Floats, setting: Setting) -> Fitted:
    """Features beyond the end of `start` begin at zero."""
    likelihood, count = StructureLikelihood(structure, setting), len(structure.features)
    start = np.pad(start, (0, count - len(start)))
    optimum = maximise(likelihood, np.zeros(count), setting.deviation, start, setting.budget)
    found = structure.features[len(structure.layouts) :]
    score = -sum(map(wordiness, found))
    if setting.census.worlds < _FEWEST_TO_HOLD_OUT:
        score += optimum.value - count * penalty(setting.census)
    else:
        score += likelihood.held_out(optimum.weights)
    return Fitted(structure, optimum.weights, score)


def wordiness(feature: Feature) -> float:
    """The price of having picked it from among many: the longer it is, the more rivals it had."""
    if isinstance(feature, PairFeature):
        return len(feature.links) + sum(side is not None for side in feature.sides)
    return len(feature.guard) + (feature.measure is not None)


def promises(fitted: Fitted, candidates: Sequence[Feature], setting: Setting) -> list[float]:
    """About what each candidate would add to the likelihood, from one pass at weight zero."""
    known = len(fitted.weights)
    likelihood = StructureLikelihood(fitted.structure.adding(*candidates), setting)
    weights = np.pad(fitted.weights, (0, len(candidates)))
    slopes = likelihood.by_world(weights)[1].sum(0)[known:]
    curvature = likelihood.covariances(weights).sum(0) + np.diag(likelihood.precisions)
    across = curvature[:known, known:]
    explained = (across * np.linalg.solve(curvature[:known, :known], across)).sum(0)
    variances = np.maximum(curvature.diagonal()[known:] - explained, 1e-9)
    # The plain score test overrates a rare feature that the data has often, so it is treated
    # as a Poisson count, whose gain grows only as n log n.
    ratios = np.abs(slopes) / variances
    return [float(gain) for gain in variances * ((1 + ratios) * np.log1p(ratios) - ratios)]
