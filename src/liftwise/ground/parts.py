"""Split a grounding into what is known, atoms that stand alone, and the linked rest."""

from typing import NamedTuple

import numpy as np

from liftwise.ground.network import TRUE, UNKNOWN, Network
from liftwise.logic.arrays import Flags, Integers, owners


class Parts(NamedTuple):
    """Nodes are numbered as in the first network."""

    known: Integers
    """For each node: 1, 0 or UNKNOWN."""
    lone: Integers
    """Atoms that depend on nothing else."""
    linked: Network | None

    def constants(self) -> Integers:
        """`known`, less the gates that stay in the linked part because they constrain it."""
        values = self.known.copy()
        values[self.linked.origin[1:] if self.linked else []] = UNKNOWN
        return values


def split(network: Network, weighted: Flags, only_best: bool = False) -> Parts | None:
    """None if no world is possible. With `only_best`, worlds that need not be best are dropped."""
    if np.isinf(network.logs[TRUE]):
        return None
    known = np.full(len(network), UNKNOWN)
    known[0] = 1
    if len(network) == network.first_gate and not (network.lazy or network.hard.any()):
        return Parts(known, np.arange(1, len(network)), None)
    # Importing numba takes half a second, which a network without gates does not need.
    from liftwise.ground.best.dominance import with_dominant_values
    from liftwise.ground.sampling.lazy import true_groundings
    from liftwise.ground.structure import simplify, with_variables

    first = network
    pending: Network | None = network
    while pending:
        if (simplified := simplify(pending, weighted[pending.origin])) is None:
            return None
        network, known[pending.origin] = simplified
        pending = with_dominant_values(network) if only_best else None
    # Propagation does not look inside lazy rules, and a rule with no unknown atom left is gone.
    for rule in first.lazy:
        is_settled = np.isinf(rule.log) and (known[rule.nodes()] != UNKNOWN).all()
        if is_settled and true_groundings(rule, np.maximum(known, 0))[0]:
            return None
    network = with_variables(network)
    is_lone = np.zeros(len(network), bool)
    is_lone[1 : network.first_gate] = np.diff(network.variables)[owners(network.variables)] == 1
    for nodes in network.inputs >> 1, *(rule.nodes() for rule in network.lazy):
        is_lone[nodes] = False
    linked = network.part(~is_lone) if not is_lone[1:].all() else None
    return Parts(known, network.origin[is_lone], linked)
