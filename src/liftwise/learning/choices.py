"""The pseudo-likelihood of complete worlds, as a logistic regression with a row for each option.

A *choice* is a variable, or some that hard rules make equal, given all the others. Its *options*
are the values that it does not have and that keep the hard rules.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from liftwise.ground.network import Network
from liftwise.ground.parts import Parts
from liftwise.learning.curvature import Part, Squares
from liftwise.learning.ensemble import term_matrix
from liftwise.learning.linear import LinearNetwork, evaluated
from liftwise.learning.openings import Opening
from liftwise.limits import Budget
from liftwise.logic.arrays import Flags, Floats, Integers, distinct_rows, owners, starts_of

_ALL, _LINKED, _SAMPLED = range(3)
_VISITS_PER_STEP = 100  # Of the groundings of lazy rules, in a microsecond.


class Choices(NamedTuple):
    changes: Any
    """A sparse array of what each option adds to each count."""
    fixed: Floats
    """What it adds to the log weight that is not learned."""
    starts: Integers
    """Of each choice's options. It has at least one."""
    masses: Floats
    """For each choice, the variables that it stands for, those of them that are linked to others,
    and the factor of the variance that comes of sampling them."""
    pinned: float = 0
    """How many other variables have no option."""

    def _chances(self, weights: Floats) -> tuple[Floats, Floats]:
        """The log probability of each choice's own value, and the probability of each option."""
        logs, choice_of = self.changes @ weights + self.fixed, owners(self.starts)
        tops = np.zeros(len(self.masses))
        np.maximum.at(tops, choice_of, logs)
        odds = np.exp(logs - tops[choice_of])
        rest = np.bincount(choice_of, odds, len(tops)) + np.expm1(-tops)
        return -tops - np.log1p(rest), odds / (1 + rest)[choice_of]

    def at(self, weights: Floats) -> tuple[float, Floats]:
        (logs, chances), masses = self._chances(weights), self.masses[:, _ALL]
        return float(masses @ logs), -(chances * masses[owners(self.starts)]) @ self.changes

    def _variance(
        self, weights: Floats, masses: Floats, noise: Floats | float
    ) -> list[tuple[float, Part]]:
        """Of the counts within each choice, plus `noise` times the square of its gradient."""
        chances, choice_of = self._chances(weights)[1], owners(self.starts)
        scales, less = chances * masses[choice_of], masses - noise
        if len(chances) == len(masses):  # Each choice is between two values.
            return [(1, Squares(self.changes, scales - less * chances**2))]
        shape = len(masses), len(chances)
        means = (
            sparse.csr_array((chances, np.arange(len(chances)), self.starts), shape) @ self.changes
        )
        return [(1, Squares(self.changes, scales)), (-1, Squares(means, less))]

    def curvature(self, weights: Floats) -> list[tuple[float, Part]]:
        return self._variance(weights, self.masses[:, _ALL], 0)

    def noise(self, weights: Floats, overlap: int) -> list[tuple[float, Part]]:
        """The gradient's variance, if each grounding has `overlap` variables that all count it."""
        masses = self.masses[:, _ALL] + (overlap - 1) * self.masses[:, _LINKED]
        return self._variance(weights, masses, self.masses[:, _SAMPLED])

    def merged(self) -> "Choices":
        """Equal choices as one. In a sparse world, nearly all are equal."""
        random, choice_of = np.random.default_rng(0), owners(self.starts)
        codes = self.changes @ random.random((self.changes.shape[1], 2)) + self.fixed[:, None]
        keys = [np.bincount(choice_of, np.sin(code + 1), len(self.masses)) for code in codes.T]
        ranks = [np.unique(key, return_inverse=True)[1] for key in keys]
        firsts, places = distinct_rows(ranks, len(self.masses))
        options = np.flatnonzero(firsts[places[choice_of]] == choice_of)
        masses = np.stack(
            [np.bincount(places, mass, len(firsts)) for mass in self.masses.T], 1, dtype=float
        )
        starts = starts_of(np.diff(self.starts)[firsts])
        return Choices(self.changes[options], self.fixed[options], starts, masses, self.pinned)


def together(many: Sequence[Choices], scale: float = 1) -> Choices:
    return Choices(
        sparse.vstack([one.changes for one in many], format="csr"),
        np.concatenate([one.fixed for one in many]),
        starts_of(np.concatenate([np.diff(one.starts) for one in many])),
        np.concatenate([one.masses for one in many]) * scale,
        sum(one.pinned for one in many) * scale,
    ).merged()


def choices_in(opening: Opening, parts: Parts, atoms: Integers, budget: Budget) -> Choices:
    """`atoms` completes the world."""
    linear, lone = opening.linear, parts.lone[opening.shares[parts.lone] > 0]
    signs = 1.0 - 2 * atoms[lone]
    changes = sparse.diags_array(signs, shape=(len(lone),) * 2) @ term_matrix(linear, lone)
    masses = _masses(opening.shares[lone], opening.is_partial)
    found = [Choices(changes, signs * linear.fixed_gains[lone], np.arange(len(lone) + 1), masses)]
    if parts.linked:
        found.append(_linked_choices(opening, parts.linked, atoms, budget))
    return together(found)


def _masses(shares: Floats, is_linked: Flags | bool) -> Floats:
    return np.stack([shares, shares * is_linked, shares * np.maximum(shares - 1, 0)], axis=1)


def _linked_choices(opening: Opening, network: Network, atoms: Integers, budget: Budget) -> Choices:
    from liftwise.ground.changes import blocks_of, changes, options_in

    visits = sum(len(rule.tables) * np.prod(rule.sizes, dtype=float) for rule in network.lazy)
    budget.forecast(visits / _VISITS_PER_STEP, "the pseudo-likelihood of so many groundings")
    linear, origin = opening.linear, network.origin[: network.first_gate]
    world, blocks = evaluated(network, atoms[origin]), blocks_of(network, opening.kinds[origin])
    options = options_in(network, blocks, world)
    shape = len(options.blocks), len(network) + len(network.lazy)
    effects = sparse.csr_array(tuple(changes(network, world, options, budget)), shape, float)
    # The world keeps every hard rule, so any change to one breaks it.
    is_hard = np.append(network.hard, [np.isinf(rule.log) for rule in network.lazy])
    breaks = is_hard * np.append(1 - 2 * world, np.ones(len(network.lazy)))
    shares = np.zeros(len(blocks))
    np.maximum.at(shares, blocks, opening.shares[origin])
    allowed = np.flatnonzero((effects @ breaks == 0) & (shares[options.blocks] > 0))
    chosen, lengths = np.unique(options.blocks[allowed], return_counts=True)
    is_read = np.full(len(network), opening.is_partial)
    for nodes in network.inputs >> 1, *(rule.nodes() for rule in network.lazy):
        is_read[nodes] = True
    is_linked = np.bincount(blocks, is_read[: len(blocks)]) > 0
    return Choices(
        effects[allowed] @ _item_terms(linear, network),
        (effects @ np.pad(linear.fixed_gains[network.origin], (0, len(network.lazy))))[allowed],
        starts_of(lengths),
        _masses(shares[chosen], is_linked[chosen]),
        float(shares.sum() - shares[chosen].sum()),
    )


def _item_terms(linear: LinearNetwork, network: Network) -> Any:
    lazy = np.array([rule.origin for rule in network.lazy], np.int64)
    entries = linear.lazy_amounts[lazy], (np.arange(len(lazy)), linear.lazy_rules[lazy])
    lazy_terms = sparse.csr_array(entries, shape=(len(lazy), linear.count))
    return sparse.vstack([term_matrix(linear, network.origin), lazy_terms], format="csr")
