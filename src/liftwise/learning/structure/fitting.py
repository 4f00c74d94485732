"""Fit a structure's weights, and judge it by how well it would predict a new world."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from liftwise.learning.newton import maximise
from liftwise.learning.structure.census import RUNG_WEIGHT, Census
from liftwise.learning.structure.counting import count_tree
from liftwise.learning.structure.features import Feature, PairFeature, Structure
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats

FOUND_DEVIATION = 3.0
"""Of the prior on a found formula's weight. A search favours formulas that the training worlds
happen never to break, and a wide prior would make each of them all but a hard rule."""
_RUNG_PRECISION = 1e8
"""It holds a ladder's weight in place. Each world is just one case of a size, so a fitted weight
would take up whatever else the few worlds differ in."""
_FEWEST_TO_HOLD_OUT = 3


class Setting(NamedTuple):
    census: Census
    deviation: float
    budget: Budget


class Fitted(NamedTuple):
    structure: Structure
    weights: Floats
    score: float


class Prior(NamedTuple):
    """What found formulas have on top of the usual prior, which every weight has."""

    means: Floats
    precisions: Floats

    @staticmethod
    def of(given: int, found: Sequence[Feature], deviation: float) -> "Prior":
        """For some given formulas, and then the found ones."""
        narrower = max(0, FOUND_DEVIATION**-2 - deviation**-2)
        pairs = [(0.0, 0.0)] * given
        pairs += [(RUNG_WEIGHT, _RUNG_PRECISION) if f.scale else (0, narrower) for f in found]
        return Prior(*np.array(pairs, float).reshape(-1, 2).T)

    def at(self, weights: Floats) -> tuple[float, Floats]:
        away = weights - self.means
        return -float(self.precisions @ away**2) / 2, -self.precisions * away


class StructureLikelihood:
    """As an objective, it includes what the found formulas' prior adds to the usual one."""

    def __init__(self, structure: Structure, setting: Setting) -> None:
        census, features = setting.census, structure.features
        self._setting = setting
        self._tree = count_tree(structure, census)
        self._counts = np.array([census.counts(feature, structure) for feature in features]).T
        units = len(structure.layouts)
        self.prior = Prior.of(units, features[units:], setting.deviation)
        self.precisions = self.prior.precisions + setting.deviation**-2.0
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

    def log_counts(self, weights: Floats) -> Floats:
        """Of the weighted count of all the worlds with each training world's objects."""
        return self._counts @ weights - self.by_world(weights)[0]

    def covariances(self, weights: Floats) -> Floats:
        self.by_world(weights)
        return self._tree.covariances()

    def at(self, weights: Floats) -> tuple[float, Floats]:
        values, gradients = self.by_world(weights)
        log_prior, pull = self.prior.at(weights)
        return float(values.sum()) + log_prior, gradients.sum(0) + pull

    def curvature(self, weights: Floats) -> Floats:
        curvature: Floats = self.covariances(weights).sum(0) + np.diag(self.prior.precisions)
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
    """Features beyond the end of `start` begin at their prior's mean."""
    likelihood, count = StructureLikelihood(structure, setting), len(structure.features)
    start = np.concatenate([start, likelihood.prior.means[len(start) :]])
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
    is_ladder = np.array([bool(candidate.scale) for candidate in candidates])
    slopes[is_ladder] = np.minimum(slopes[is_ladder], 0)  # A ladder's weight can only be negative.
    precisions = np.append(likelihood.precisions[:known], [FOUND_DEVIATION**-2] * len(candidates))
    curvature = likelihood.covariances(weights).sum(0) + np.diag(precisions)
    across = curvature[:known, known:]
    explained = (across * np.linalg.solve(curvature[:known, :known], across)).sum(0)
    variances = np.maximum(curvature.diagonal()[known:] - explained, 1e-9)
    # The plain score test overrates a rare feature that the data has often, so it is treated
    # as a Poisson count, whose gain grows only as n log n.
    ratios = np.abs(slopes) / variances
    return [float(gain) for gain in variances * ((1 + ratios) * np.log1p(ratios) - ratios)]
