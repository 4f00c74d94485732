"""Ground once, and then reweigh: the log weight of a world is linear in the rules' weights."""

from dataclasses import replace

import numpy as np

from liftwise.ground.grounding.grounder import ground
from liftwise.ground.network import UNKNOWN, Network
from liftwise.ground.tallies import numbered, rule_numbers
from liftwise.ground.weights import ExactWeights
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats, Integers, sums_by
from liftwise.logic.model import log_size
from liftwise.logic.problem import Problem


class LinearNetwork:
    """Where the node of a *term* is true, the term adds its amount to the count of its rule."""

    def __init__(self, problem: Problem, count: int, budget: Budget, allows_lazy: bool) -> None:
        """The first `count` rules are learned, and any others must be hard."""
        self.count = count
        self.grounding = grounding = ground(numbered(problem, count), (), budget, True, allows_lazy)
        self.exact_weights = ExactWeights(grounding)
        network, numbers = grounding.network, rule_numbers(grounding)
        self.network = replace(network, logs=np.where(np.isinf(network.logs), -np.inf, 0))
        """With only the hard rules."""
        self.constants = [0] * count
        """What the counts are without their terms. These may be too large for doubles."""
        fixed, columns = np.zeros(2 * len(network)), [(numbers[:0], numbers[:0], np.zeros(0))]
        scales = np.array([log_size(factor.scale) for factor in grounding.factors])
        for literals, factors, counts, power in grounding.terms:
            rules, amounts = numbers[factors], counts * float(power)
            np.add.at(fixed, literals, scales[factors] * amounts)
            is_constant = (literals < 2) | (literals & 1 == 1)
            sums = sums_by(rules, counts * is_constant, count + 1)[:count]
            for rule in np.flatnonzero(sums).tolist():
                self.constants[rule] += int(sums[rule]) * power
            kept = (rules >= 0) & (literals >= 2)
            columns.append(
                (literals[kept] >> 1, rules[kept], (amounts * (1 - 2 * (literals & 1)))[kept])
            )
        self.nodes, self.rules, self.amounts = map(np.concatenate, zip(*columns, strict=True))
        for name, (rows, literals) in grounding.soft_facts.items():
            logs = np.nan_to_num(grounding.numbering.columns(name).logs[rows], neginf=0)
            np.add.at(fixed, literals[:, None] ^ [0, 1], logs)
        fixed[1] = 0
        self.fixed_gains, self.fixed_log = fixed[::2] - fixed[1::2], float(fixed[1::2].sum())
        """From the weights that are not learned: by true node, and for every world."""
        lazy = grounding.lazy_factors
        self.lazy_rules = np.array([numbers[f] if power else 0 for f, power in lazy], np.int64)
        self.lazy_amounts = np.array([power for _, power in lazy], float)

    def gains(self, weights: Floats) -> Floats:
        """For each node, the log of what being true multiplies a world by."""
        terms = weights[self.rules] * self.amounts
        return self.fixed_gains + np.bincount(self.nodes, terms, len(self.network))

    def counts(self, chances: Floats | Integers) -> Floats:
        """What the terms add, on average, if each node has this probability."""
        return np.bincount(self.rules, self.amounts * chances[self.nodes], self.count).astype(float)

    def weighed(self, part: Network, known: Integers, weights: Floats) -> tuple[Network, float]:
        """With the log of what its worlds were divided by. Known nodes get no weight."""
        gains = np.where(known == UNKNOWN, self.gains(weights), 0)[part.origin]
        penalties = np.minimum(np.stack([gains, -gains], axis=1), 0).ravel()
        logs = weights[self.lazy_rules] * self.lazy_amounts
        lazy = (r if np.isinf(r.log) else r._replace(log=logs[r.origin]) for r in part.lazy)
        weighed = replace(part, logs=part.logs + penalties, lazy=tuple(lazy))
        return weighed, float(np.maximum(gains, 0).sum())

    def terms_in(self, nodes: Integers) -> tuple[Integers, Integers, Floats]:
        """The terms of some nodes: their places among those nodes, their rules and amounts."""
        places = np.full(len(self.network), -1)
        places[nodes] = np.arange(len(nodes))
        kept = places[self.nodes] >= 0
        return places[self.nodes[kept]], self.rules[kept], self.amounts[kept]


def evaluated(network: Network, atoms: Integers) -> Integers:
    """The truth of every node, from that of the constant and the atoms."""
    world = np.pad(atoms.astype(np.int64), (0, len(network) - len(atoms)))
    if len(network) > len(atoms):  # Otherwise numba need not load.
        from liftwise.ground.structure import evaluate

        evaluate(network, world)
    return world
