"""Maximise the likelihood of the predicted predicates, given all the others."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from liftwise.errors import OutOfTimeError
from liftwise.learning.curvature import Curvature, Part, best_weights
from liftwise.learning.fits import Fit, prior_means
from liftwise.learning.openings import opened
from liftwise.learning.studies import Study, total_counts
from liftwise.learning.training import Training
from liftwise.logic.arrays import Floats


class Conditional:
    """Exact, but without the wide components."""

    def __init__(self, studies: Sequence[Study]) -> None:
        self.studies = studies

    def at(self, weights: Floats) -> tuple[float, Floats]:
        value, gradient = 0.0, np.zeros(len(weights))
        for study in self.studies:
            (own, counts), (total, means) = study.given.at(weights), study.free.at(weights)
            value, gradient = value + (own - total), gradient + (counts - means)
        return value, gradient

    def curvature(self, weights: Floats) -> list[tuple[float, Part]]:
        return [
            (sign, part)
            for study in self.studies
            for sign, ensemble in ((1, study.free), (-1, study.given))
            for part in ensemble.covariance(weights)
        ]


def fit_conditional(training: Training) -> Fit:
    random, budget = np.random.default_rng(training.request.seed), training.request.budget
    studies = [Study(opened(world, training), random, budget) for world in training.problems()]
    objective, means = Conditional(studies), prior_means(training)
    if any(study.free.wide or study.given.wide for study in studies):
        from liftwise.learning.stochastic import fit_by_chains

        return fit_by_chains(studies, objective, training)
    counts, optimum = total_counts(studies, means), best_weights(objective, training, means)
    with suppress(OutOfTimeError):
        counts = total_counts(studies, optimum.weights)
        errors = Curvature(objective.curvature(optimum.weights), training).errors()
        optimum = optimum._replace(errors=errors)
    return Fit(training.features, optimum, counts, "ground")
