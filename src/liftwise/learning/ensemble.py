"""The worlds of one grounding under changing weights: summed where narrow, and else sampled."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from liftwise.errors import OutOfTimeError
from liftwise.ground.network import UNKNOWN
from liftwise.ground.parts import Parts
from liftwise.learning.completions import ALLOWANCE, Sums, impossible, logistic
from liftwise.learning.curvature import DENSE_STEPS, Differences, Part, Squares
from liftwise.learning.linear import LinearNetwork
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats, Integers

if TYPE_CHECKING:
    from liftwise.ground.sampling.census import Census
    from liftwise.ground.sampling.chains import NetworkChains

_EFFORT = 2  # Of joint moves, without which hard rules may hold a chain still.


def term_matrix(linear: LinearNetwork, nodes: Integers) -> Any:
    """A sparse array of what each of some nodes adds to each count."""
    places, rules, amounts = linear.terms_in(nodes)
    return sparse.csr_array((amounts, (places, rules)), shape=(len(nodes), linear.count))


class Ensemble(Sums):
    def __init__(
        self, linear: LinearNetwork, parts: Parts, random: np.random.Generator, budget: Budget
    ) -> None:
        # A step's curvature sums the tables out once for each weight.
        super().__init__(linear, parts, ALLOWANCE / (1 + min(linear.count, DENSE_STEPS)), budget)
        self._random = random
        self._chains: NetworkChains | None = None

    @cached_property
    def _lone_terms(self) -> Any:
        return term_matrix(self.linear, self.parts.lone)

    def covariance(self, weights: Floats) -> list[Part]:
        """Of the counts, in all but the wide components."""
        gains = self.linear.gains(weights)[self.parts.lone]
        parts: list[Part] = [Squares(self._lone_terms, logistic(gains) * logistic(-gains))]
        if self.narrow:
            _, rules, amounts = self.linear.terms_in(self.narrow.network.origin)
            reach = np.bincount(rules, amounts**2, len(weights)).astype(float)
            parts.append(Differences(lambda moved: self.narrow_at(moved)[1], weights, reach))
        return parts

    def reweigh(self, weights: Floats, start: Integers | None = None) -> None:
        """The chains go on where they were, or from a world's constant and atoms."""
        if not self.wide:
            return
        from liftwise.ground.sampling.chains import NetworkChains

        network = self.linear.weighed(self.wide, self.parts.known, weights)[0]
        if self._chains:
            self._chains.reweigh(network)
        is_new = not self._chains
        self._chains = self._chains or NetworkChains(network, self._random, self.budget)
        if start is not None:
            self._chains.spread(start[None, network.origin[: network.first_gate]])
        if is_new and not self._chains.make_possible():
            raise impossible()
        self._chains.runner.effort = _EFFORT * self._has_hard_rules

    @cached_property
    def _has_hard_rules(self) -> bool:
        assert self.wide
        return bool(self.wide.hard.any()) or any(np.isinf(rule.log) for rule in self.wide.lazy)

    def scatter(self) -> None:
        """Start the chains far apart, unless hard rules make such starts hard to find."""
        if self._chains and not self._has_hard_rules:
            self._chains.scatter()

    def advance(self, sweeps: int) -> None:
        if self._chains and not self._chains.runner.run(sweeps):
            cause = f"the time limit of {self.budget.limit:g} s ran out while sampling"
            raise OutOfTimeError(cause, fix="Raise --time-limit.")

    def draws(self, weights: Floats, count: int, random: np.random.Generator) -> Integers:
        """Each takes its wide components from another chain, so there may be at most 64."""
        rows = super().draws(weights, count, random)
        if self._chains and self.wide:
            rows[:, self.wide.origin[1 : self.wide.first_gate]] = self._chains.atoms()[:count, 1:]
        return rows

    @cached_property
    def _census(self) -> "Census":
        from liftwise.ground.sampling.census import Census, census_terms

        assert self.wide and self._chains
        linear, origin = self.linear, self.wide.origin
        unknown = np.flatnonzero(self.parts.known[origin] == UNKNOWN)
        places, rules, amounts = linear.terms_in(origin[unknown])
        terms = census_terms(self.wide, self._chains.wiring, unknown[places])
        lazy = np.array([rule.origin for rule in self.wide.lazy], np.int64)
        lazy_terms = linear.lazy_rules[lazy], linear.lazy_amounts[lazy]
        return Census(linear.count, *terms, rules, amounts, *lazy_terms)

    def sampled_counts(self) -> Floats:
        """What the wide components add, by chain and rule."""
        assert self._chains
        return self._chains.counts(self._census)
