"""Belief propagation, with one message for each class of edges that symmetry makes alike."""

from typing import NamedTuple

import numpy as np

from liftwise.errors import UnansweredError
from liftwise.ground.colours import Classes, refine
from liftwise.ground.factors import FactorGraph, Scopes
from liftwise.ground.kernels import add_logs, advance, kernel
from liftwise.ground.network import Network
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats, Integers, starts_of

TOLERANCE = 1e-7
"""The most by which any entry of a normalised message may still change."""
_DAMPINGS = (0.0, 0.5, 0.8, 0.95)  # The next is tried whenever the residual stops falling.
_PATIENCE = 30  # Passes without a new least residual, for undamped messages.


class Propagation(NamedTuple):
    beliefs: Floats
    """The log probability of each value of each variable."""
    log_total: float
    """Bethe's estimate."""
    report: dict[str, float | str]


class _Graph(NamedTuple):
    sizes: Integers
    starts: Integers
    variables: Integers
    offsets: Integers
    tables: Floats
    message_of: Integers
    """For each edge, where the message of its class starts."""
    repeats: Integers
    """For each edge, how many of its class meet at its variable."""
    belief_of: Integers
    """For each variable, where the belief of its class starts."""


def propagate_on(network: Network, budget: Budget) -> tuple[FactorGraph, Propagation]:
    network.check_weights()
    graph = FactorGraph(network, network.logs[::2] + network.logs[1::2] < 0)
    budget.reserve(40 * graph.scopes.entries().sum(), "propagating beliefs")
    return graph, propagate(graph.scopes, graph.log_tables(), budget)


def propagate(scopes: Scopes, tables: Floats, budget: Budget) -> Propagation:
    # A finite stand-in for zero lets a message be taken out of a belief by subtraction.
    tables = np.maximum(tables, 100 * tables[np.isfinite(tables)].min(initial=0) - 1e4)
    classes = refine(scopes, tables, budget)
    graph, messages, beliefs = _lifted(scopes, tables, classes)
    passes, residual = 0, np.inf
    for damping in _DAMPINGS:
        least, stalled = np.inf, 0
        while residual > TOLERANCE and stalled < _PATIENCE / (1 - damping):
            budget.check("propagating beliefs")
            # Passes in both directions carry news from one end of a chain to the other.
            factors = classes.factors[:: -1 if passes % 2 else 1].copy()
            residual = _update(graph, factors, damping, messages, beliefs)[0]
            passes += 1
            least, stalled = (residual, 0) if residual < 0.99 * least else (least, stalled + 1)
        if residual <= TOLERANCE:
            break
    else:
        raise UnansweredError(
            f"belief propagation does not settle: after {passes} passes, "
            f"its messages still change by {residual:.2g}",
            fix="Try --method mcmc.",
        )
    factor_logs = _update(graph, classes.factors, 1.0, messages, beliefs)[1]
    firsts = starts_of(scopes.sizes)
    shifts = np.repeat(graph.belief_of - firsts[:-1], scopes.sizes)
    logs = beliefs[np.arange(firsts[-1]) + shifts]
    totals = np.logaddexp.reduceat(logs, firsts[:-1])
    degrees = np.bincount(scopes.variables, minlength=len(totals))
    log_total = factor_logs @ classes.factor_counts + (1 - degrees) @ totals
    report: dict[str, float | str] = {"passes": passes, "residual": residual, "damping": damping}
    report["classes"] = f"{classes.variables.max() + 1:,} for {len(totals):,} variables"
    return Propagation(logs - np.repeat(totals, scopes.sizes), float(log_total), report)


def _lifted(scopes: Scopes, tables: Floats, classes: Classes) -> tuple[_Graph, Floats, Floats]:
    def laid_out(colours: Integers, sizes: Integers) -> tuple[Integers, Floats]:
        lengths = np.zeros(colours.max(initial=-1) + 1, np.int64)
        lengths[colours] = sizes
        return starts_of(lengths)[colours], np.zeros(lengths.sum())

    message_of, messages = laid_out(classes.edges, scopes.sizes[scopes.variables])
    belief_of, beliefs = laid_out(classes.variables, scopes.sizes)
    members = np.bincount(classes.variables)[classes.variables[scopes.variables]]
    repeats = np.bincount(classes.edges)[classes.edges] // members
    graph = _Graph(*scopes, scopes.offsets(), tables, message_of, repeats, belief_of)
    return graph, messages, beliefs


@kernel
def _update(
    graph: _Graph, factors: Integers, damping: float, messages: Floats, beliefs: Floats
) -> tuple[float, Floats]:
    """One pass. Returns the residual, and the log of each factor's weighted sum."""
    sizes, starts, variables, offsets, tables, message_of, repeats, belief_of = graph
    widest = max(np.diff(starts).max(), 1)
    incoming, tops = np.zeros((widest, sizes.max())), np.zeros((widest, sizes.max()))
    sums, values = np.zeros((widest, sizes.max())), np.zeros(widest, np.int64)
    joint, logs, residual = np.zeros(np.diff(offsets).max()), np.zeros(len(factors)), 0.0
    for number, factor in enumerate(factors):
        first, width = starts[factor], starts[factor + 1] - starts[factor]
        for place in range(width):
            belief, message = belief_of[variables[first + place]], message_of[first + place]
            for value in range(sizes[variables[first + place]]):
                incoming[place, value] = beliefs[belief + value] - messages[message + value]
                tops[place, value], sums[place, value] = -np.inf, 0.0
        for entry in range(offsets[factor + 1] - offsets[factor]):
            log = tables[offsets[factor] + entry]
            for place in range(width):
                log += incoming[place, values[place]]
            for place in range(width):
                tops[place, values[place]] = max(tops[place, values[place]], log)
            joint[entry] = log
            advance(values, sizes, variables, first, width)
        for entry in range(offsets[factor + 1] - offsets[factor]):
            for place in range(width):
                gap = joint[entry] - tops[place, values[place]]
                sums[place, values[place]] += np.exp(gap) if gap else 1.0
            advance(values, sizes, variables, first, width)
        for place in range(width):
            edge, top, whole = first + place, -np.inf, -np.inf
            belief, size = belief_of[variables[edge]], sizes[variables[edge]]
            for value in range(size):
                log = tops[place, value] + np.log(sums[place, value])
                whole = add_logs(whole, log) if damping == 1 else whole
                tops[place, value] = log - incoming[place, value]
                top = max(top, tops[place, value])
            logs[number] = whole
            for value in range(size):
                old, new = messages[message_of[edge] + value], tops[place, value] - top
                residual = max(residual, abs(new - old) / (1 + abs(new) + abs(old)))
                step = (1 - damping) * (new - old)
                messages[message_of[edge] + value] += step
                beliefs[belief + value] += repeats[edge] * step
    return residual, logs
