"""The exact log-likelihood of whole worlds under a model that lifts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from flint import arb, ctx

from liftwise.arithmetic import Number
from liftwise.learning.completions import Completions
from liftwise.lifted.partition import Partition
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats
from liftwise.logic.problem import Problem

_PRECISION = 200  # Logs of counts are huge, and their differences small.


def without_data(world: Problem) -> Problem:
    """All the worlds with the same objects. Tables of functions and built-ins stay."""
    computed = {name for name, predicate in world.predicates.items() if predicate.computed}
    facts = {name: table for name, table in world.facts.items() if name in computed}
    return replace(world, facts=facts, closed=frozenset(computed))


class Likelihood:
    """Raises `UnansweredError` if the model does not lift."""

    def __init__(self, worlds: Sequence[Problem], count: int, budget: Budget) -> None:
        """The first `count` rules of each world are learned."""
        self.budget = budget
        self._partitions = [Partition(without_data(world), count, budget) for world in worlds]
        self._data = [Completions(world, count, budget) for world in worlds]
        counts = [data.constants for data in self._data]
        self.counts = [sum(column) for column in zip(*counts, strict=True)]
        """Of each rule's true groundings, in all the worlds together, unknown atoms aside."""
        self._last: tuple[bytes, float, Floats] = b"?", 0.0, np.zeros(0)
        self._unknown: Floats = np.zeros(count)
        self._steps = np.full(count, 1e-6)

    def at(self, weights: Floats) -> tuple[float, Floats]:
        if weights.tobytes() != self._last[0]:
            found = [part.at(weights.tolist(), self.budget) for part in self._partitions]
            log_unknown, self._unknown = self._of_unknown_atoms(weights)
            with ctx.workprec(_PRECISION):
                value: Number = sum(
                    arb(w) * n for w, n in zip(weights.tolist(), self.counts, strict=True)
                )
                value -= sum(log for log, _ in found)
                means = map(sum, zip(*(means for _, means in found), strict=True))
                gradient = [float(n - mean) for n, mean in zip(self.counts, means, strict=True)]
            self._last = weights.tobytes(), float(value) + log_unknown, gradient + self._unknown
        return self._last[1:]

    def expected_counts(self) -> list[float]:
        """With the unknown atoms, at the weights that were last tried."""
        pairs = zip(self.counts, self._unknown.tolist(), strict=True)
        return [count + more if more else count for count, more in pairs]

    def _of_unknown_atoms(self, weights: Floats) -> tuple[float, Floats]:
        """What they add to the log weight of the data, and on average to each count."""
        found = [data.beyond_constants(weights, self.budget) for data in self._data]
        return sum(log for log, _ in found), sum((one for _, one in found), np.zeros_like(weights))

    def curvature(self, weights: Floats) -> Floats:
        """The covariance of the counts, from differences of the circuit's exact gradient."""
        gradient, rows = self.at(weights)[1], []
        for number in range(len(weights)):
            # A step must be small beside the distance over which the curvature itself changes.
            while True:
                moved = weights.copy()
                moved[number] += self._steps[number]
                row = (gradient - self.at(moved)[1]) / (moved[number] - weights[number])
                wanted = max(
                    1e-5 / np.sqrt(1 + abs(row[number])), 8 * np.spacing(abs(weights[number]))
                )
                is_small, self._steps[number] = self._steps[number] <= 30 * wanted, wanted
                if is_small:
                    break
            rows.append(row)
        return np.array(rows).reshape(len(weights), len(weights))
