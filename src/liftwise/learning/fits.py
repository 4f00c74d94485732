"""What each way of learning returns."""

from typing import NamedTuple

import numpy as np

from liftwise.learning.newton import Optimum
from liftwise.learning.training import Training
from liftwise.logic.arrays import Floats
from liftwise.logic.model import Rule


class Fit(NamedTuple):
    features: tuple[Rule, ...]
    optimum: Optimum
    counts: list[float]
    """Of each feature's true groundings in the data; expected ones where atoms are unknown."""
    method: str = "lifted"
    exact: bool = True
    """Whether the objective was evaluated exactly."""
    diagnostics: tuple[tuple[str, float | str], ...] = ()
    notes: tuple[str, ...] = ()


def prior_means(training: Training) -> Floats:
    return np.array([float(rule.factor.exponent) for rule in training.features if rule.factor])
