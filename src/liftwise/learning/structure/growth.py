"""Add to a structure the features that improve its score, and drop those that no longer do."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from liftwise.learning.structure.candidates import Family
from liftwise.learning.structure.features import Feature
from liftwise.learning.structure.fitting import (
    Fitted,
    Setting,
    StructureLikelihood,
    fit,
    promises,
    wordiness,
)
from liftwise.learning.structure.moments import TooLargeError

_LEAST_PROMISE = 0.5
_MOST_LOSS = 4.0
_PATIENCE = 4
"""How many of a family's candidates may fail in a row."""
_MOST_FEATURES = 40
"""For each predicate."""


def growth(fitted: Fitted, families: Sequence[Family], setting: Setting) -> Iterator[Fitted]:
    """The structure itself, and then ever better ones."""
    yield (best := fitted)
    for best in _additions(fitted, families, setting):
        yield best
    yield from removals(best, setting)


def _additions(fitted: Fitted, families: Sequence[Family], setting: Setting) -> Iterator[Fitted]:
    """Promises seldom rise, so a family is rated again only when its old promise is the best."""
    hopes = dict.fromkeys(range(len(families)), np.inf)
    rankings: dict[int, list[tuple[float, Feature]]] = {}
    failures = [0] * len(families)
    tried = set(fitted.structure.features)
    while hopes and len(fitted.weights) < _MOST_FEATURES * len(fitted.structure.layouts):
        number = max(hopes, key=hopes.__getitem__)
        if number not in rankings:
            untried = [feature for feature in families[number] if feature not in tried]
            rankings[number] = _ranked(fitted, untried, setting)
        else:
            tried.add(feature := rankings[number].pop()[1])
            failures[number] += 1
            with suppress(TooLargeError):
                larger = fit(fitted.structure.adding(feature), fitted.weights, setting)
                if larger.score > fitted.score:
                    fitted, failures[number], rankings = larger, 0, {}
                    yield fitted
                    continue
        if rankings[number] and failures[number] < _PATIENCE:
            hopes[number] = rankings[number][-1][0]
        else:
            del hopes[number]


def _ranked(fitted: Fitted, family: Family, setting: Setting) -> list[tuple[float, Feature]]:
    """The most promising last. Among near equals, it is the one listed first: the simplest."""
    try:
        gains = promises(fitted, family, setting) if family else []
    except TooLargeError:
        return []
    net = (
        (gain - wordiness(feature), feature) for gain, feature in zip(gains, family, strict=True)
    )
    rated = [pair for pair in net if pair[0] > _LEAST_PROMISE]
    return sorted(rated, key=lambda pair: -round(pair[0], 3))[::-1]


def removals(fitted: Fitted, setting: Setting) -> Iterator[Fitted]:
    """Only ladders and weights within a few standard errors of zero are tried."""
    kept = set(fitted.structure.features[: len(fitted.structure.layouts)])
    while True:
        features, weights = fitted.structure.features, fitted.weights
        spread = StructureLikelihood(fitted.structure, setting).spread(weights)
        is_fitted = np.array([not feature.scale for feature in features])
        losses = weights**2 / spread.diagonal() / 2 * is_fitted
        for number in np.argsort(losses, kind="stable").tolist():
            if losses[number] > _MOST_LOSS:
                return
            if features[number] in kept:
                continue
            kept.add(features[number])
            rest = fitted.structure._replace(features=features[:number] + features[number + 1 :])
            start = weights - spread[number] * weights[number] / spread[number, number]
            smaller = fit(rest, np.delete(start, number), setting)
            if smaller.score > fitted.score:
                yield (fitted := smaller)
                break
        else:
            return
