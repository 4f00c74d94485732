"""Find the components that elimination can afford, and solve them."""

import numpy as np

from liftwise.arithmetic import Number
from liftwise.arithmetic.systems import Arithmetic
from liftwise.ground.exact.elimination import Elimination
from liftwise.ground.exact.ordering import Ordering
from liftwise.ground.exact.precise import PreciseElimination
from liftwise.ground.factors import FactorGraph
from liftwise.ground.network import Network, both_literals
from liftwise.ground.structure import components
from liftwise.ground.weights import ExactWeights
from liftwise.limits import Budget
from liftwise.logic.arrays import Flags, Floats

QUICK = 1 << 24
"""Table entries that take about as long as it takes a sampler to start."""
PATIENT = 1 << 27
"""For where nothing else will do, and for hard rules, which samplers find hard."""
_ENTRIES_FOR_EACH = 500  # A variable that costs no more than this is cheaper than sampling it.
_ROUNDING = 2.0**-50  # Eight roundings, which covers any one step on the way up and down.


class Narrow:
    """A network, with an order of elimination."""

    def __init__(self, network: Network, weights: ExactWeights, allowance: float) -> None:
        self.network, self._weights = network, weights
        self.graph = FactorGraph(network, weights.term_counts[network.origin] > 0)
        self.ordering = Ordering(self.graph.scopes, allowance, _ENTRIES_FOR_EACH)

    def elimination(self, budget: Budget, maximises: bool = False) -> Elimination:
        return Elimination(self.ordering.plan, self.graph.log_tables(), maximises, budget)

    def errors(self, elimination: Elimination) -> Floats:
        """For each node, a bound on the relative error of its component's probabilities.

        An error in a log passes through sums and products without growing, so errors add up.
        """
        network, leaders = self.network, components(self.network)
        logs = np.nan_to_num(network.logs, neginf=0).reshape(-1, 2).min(axis=1)
        errors = -logs * (self._weights.term_counts[network.origin] / 4 + 1)
        has_variable = np.flatnonzero(self.graph.variable_of >= 0)
        leader_of = np.zeros(len(self.ordering.leaders), np.int64)
        leader_of[self.ordering.leaders[self.graph.variable_of[has_variable]]] = leaders[
            has_variable
        ]
        sums = np.bincount(leaders, errors, len(network))
        sums += np.bincount(leader_of[self.ordering.leaders], elimination.magnitudes, len(network))
        return _ROUNDING * sums[leaders]

    def precise(self, numbers: Arithmetic, budget: Budget) -> PreciseElimination:
        network, graph = self.network, self.graph
        budget.reserve(150 * graph.scopes.entries().sum(), "holding tables at high precision")
        literals = both_literals(network.origin).ravel()
        weights = np.fromiter([1, 0, *self._weights.each(literals[2:], numbers)], object)
        weights[np.isinf(network.logs)] = 0
        offsets, identity = graph.scopes.offsets(), np.arange(len(weights), dtype=float)
        tables = np.ones(offsets[-1], object)
        for check in budget.track(range(len(graph.table_of)), "making exact tables"):
            start, stop = offsets[graph.table_of[check] :][:2]
            tables[start:stop] *= weights[graph.literal_table(check, stop - start, identity)]
        return PreciseElimination(self.ordering.plan, tables, budget)

    def outcome_weights(self, elimination: PreciseElimination) -> list[Number]:
        """Of both literals of each asked node, and then of each sum of each tally."""
        by_value, found = elimination.weights(), []
        for node in np.flatnonzero(self.network.asked[1:] & ~self.network.tallied[1:]) + 1:
            weights = list(by_value[self.graph.variable_of[node]])
            found += [weights.pop(self.graph.value_of[node]), sum(weights)]
        tallies = self.graph.variable_of[self.network.tallied]
        return found + [weight for variable in tallies for weight in by_value[variable]]


def narrow_and_wide(
    network: Network, weights: ExactWeights, allowance: float
) -> tuple[Narrow | None, Network | None]:
    """The components that are cheap enough together, and the others."""
    leaders = components(network)
    is_wide = np.zeros(len(network), bool)
    for rule in network.lazy:
        is_wide[leaders[rule.nodes()]] = True
    # The counters of a tally alone take this many entries.
    is_wide[leaders[network.tallied & (network.totals > np.cbrt(3 * allowance))]] = True
    is_wide = is_wide[leaders]
    if is_wide[1:].all():
        return None, network
    narrow = Narrow(network.part(~is_wide) if is_wide.any() else network, weights, allowance)
    is_wide[~is_wide] = _too_dear(narrow, allowance)
    is_wide = np.bincount(leaders, is_wide, len(network))[leaders] > 0
    if not is_wide.any():
        return narrow, None
    if is_wide[1:].all():
        return None, network
    return Narrow(network.part(~is_wide), weights, np.inf), network.part(is_wide)


def _too_dear(narrow: Narrow, allowance: float) -> Flags:
    """For each node that has a variable. The cheapest components get the allowance first."""
    ordering, variables = narrow.ordering, narrow.graph.variable_of
    members = np.bincount(ordering.leaders)
    excess = np.maximum(ordering.entries[: len(members)] - _ENTRIES_FOR_EACH * members, 0)
    order = np.argsort(excess, kind="stable")
    is_dear = np.zeros(len(members), bool)
    is_dear[order] = np.cumsum(excess[order]) > allowance
    too_dear: Flags = is_dear[ordering.leaders[variables]] & (variables >= 0)
    return too_dear
