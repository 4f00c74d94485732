"""Sum over every way to complete a world's unknown atoms, with each rule's expected count."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from flint import arb

from liftwise.arithmetic.systems import Balls
from liftwise.errors import InputError, UnansweredError
from liftwise.ground.network import UNKNOWN, Network
from liftwise.ground.parts import Parts, split
from liftwise.learning.linear import LinearNetwork, evaluated
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats, Integers
from liftwise.logic.problem import Problem

if TYPE_CHECKING:
    from liftwise.ground.exact.elimination import Elimination
    from liftwise.ground.exact.narrow import Narrow

ALLOWANCE = 1 << 24
"""Table entries. Learning sums them out many times, so it affords no more than a query does."""


def parts_given(linear: LinearNetwork, seen: Integers | None = None) -> Parts:
    """`seen` holds 1, 0 or UNKNOWN for the constant and each atom."""
    network = linear.network
    if seen is not None and (seen != UNKNOWN).all():
        return Parts(evaluated(network, seen), seen[:0], None)
    if seen is not None:
        logs, atoms = network.logs.copy(), np.flatnonzero(seen != UNKNOWN)
        logs[2 * atoms + seen[atoms]] = -np.inf
        network = replace(network, logs=logs)
    if (parts := split(network, linear.exact_weights.term_counts > 0)) is None:
        raise impossible()
    return parts


def impossible() -> InputError:
    cause = "no way to complete a training world keeps all the hard rules"
    return InputError(cause, fix="Run liftwise query on the world to see what conflicts.")


class Sums:
    """Exact sums over all but the wide components. Counts leave out the network's constants."""

    def __init__(
        self, linear: LinearNetwork, parts: Parts, allowance: float, budget: Budget
    ) -> None:
        self.linear, self.parts, self.budget = linear, parts, budget
        self.narrow: Narrow | None = None
        self.wide: Network | None = None
        if parts.linked:
            self._divide(parts.linked, allowance)
        self._lazy_counts = np.zeros(linear.count)
        left: list[int] = [rule.origin for rule in self.wide.lazy] if self.wide else []
        for rule in linear.network.lazy:
            if rule.origin not in left and linear.lazy_amounts[rule.origin]:
                from liftwise.ground.sampling.lazy import true_groundings

                count = true_groundings(rule, np.maximum(parts.known, 0))[0]
                self._lazy_counts[linear.lazy_rules[rule.origin]] += (
                    count * linear.lazy_amounts[rule.origin]
                )

    def _divide(self, linked: Network, allowance: float) -> None:
        from liftwise.ground.exact.narrow import narrow_and_wide

        weights = self.linear.exact_weights
        narrow, self.wide = narrow_and_wide(linked, weights, allowance)
        if narrow:
            # An asked gate is a variable, which is too dear to make before the widths are known.
            asked = (weights.term_counts > 0) & (self.parts.known == UNKNOWN)
            network = replace(narrow.network, asked=asked[narrow.network.origin])
            self.narrow, _ = narrow_and_wide(network, weights, 8 * allowance)
            is_narrow = np.isin(linked.origin, self.narrow.network.origin if self.narrow else [])
            self.wide = None if is_narrow.all() else linked.part(~is_narrow)

    def at(self, weights: Floats) -> tuple[float, Floats]:
        """The log of the total weight, and the expected counts."""
        gains, lone = self.linear.gains(weights), self.parts.lone
        chances = (self.parts.known == 1).astype(float)
        log = float((gains * chances).sum() + np.logaddexp(0, gains[lone]).sum())
        chances[lone] = logistic(gains[lone])
        narrow_log, narrow_counts = self.narrow_at(weights)
        counts = self.linear.counts(chances) + narrow_counts + self._lazy_counts
        return log + narrow_log + float(weights @ self._lazy_counts), counts

    def narrow_at(self, weights: Floats) -> tuple[float, Floats]:
        if not self.narrow:
            return 0.0, np.zeros(len(weights))
        (elimination, offset), network = self._eliminate(weights), self.narrow.network
        logs = self.narrow.graph.outcome_logs(elimination.beliefs())
        chances = np.zeros(len(self.linear.network))
        chances[network.origin] = np.exp(logs[::2]) * network.asked
        return elimination.log_total + offset, self.linear.counts(chances)

    def _eliminate(self, weights: Floats) -> tuple["Elimination", float]:
        assert self.narrow
        network, offset = self.linear.weighed(self.narrow.network, self.parts.known, weights)
        self.narrow.graph.network = network
        elimination = self.narrow.elimination(self.budget)
        if elimination.log_total == -np.inf:
            raise impossible()
        return elimination, offset

    def draws(self, weights: Floats, count: int, random: np.random.Generator) -> Integers:
        """Rows of the constant and the atoms, in which those of wide components are false."""
        known, lone = self.parts.known[: self.linear.network.first_gate], self.parts.lone
        rows = np.tile(known == 1, (count, 1)).astype(np.int8)
        rows[:, lone] = random.random((count, len(lone))) < logistic(
            self.linear.gains(weights)[lone]
        )
        if self.narrow:
            elimination, network = self._eliminate(weights)[0], self.narrow.network
            for row in rows:
                atoms = self.narrow.graph.atoms(elimination.values(random))
                row[network.origin[1 : network.first_gate]] = atoms[1:]
        return rows


def logistic(gains: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -gains))


class Completions:
    """Raises `UnansweredError` if the unknown atoms are too closely linked."""

    def __init__(self, world: Problem, count: int, budget: Budget) -> None:
        """The first `count` rules are learned, and any others must be hard."""
        linear = LinearNetwork(world, count, budget, allows_lazy=False)
        self._sums = Sums(linear, parts_given(linear), ALLOWANCE, budget)
        if wide := self._sums.wide:
            raise UnansweredError(
                f"{len(wide.variables) - 1:,} unknown atoms of a training world are too closely "
                "linked to be summed out exactly",
                fix="--objective pseudo or conditional samples them instead.",
            )
        self.constants = linear.constants
        """What every completion adds to each rule's count, exactly."""
        unused = arb(linear.exact_weights.of_unused(False, Balls(53)))
        self._fixed_log = linear.fixed_log + float(unused.log())

    def beyond_constants(
        self, weights: Floats, budget: Budget | None = None
    ) -> tuple[float, Floats]:
        self._sums.budget = budget or self._sums.budget
        log, counts = self._sums.at(weights)
        return log + self._fixed_log, counts

    def at(self, weights: Floats) -> tuple[float, Floats]:
        """The log of the total weight of all completions, and each rule's expected count."""
        (log, counts), constants = self.beyond_constants(weights), np.array(self.constants, float)
        return log + float(weights @ constants), counts + constants
