"""A network rearranged so that everything that a flip of one node touches lies together."""

from typing import NamedTuple

import numpy as np

from liftwise.ground.network import Network
from liftwise.ground.sampling.lazy import LazyRules, packed
from liftwise.logic.arrays import Floats, Integers, grouped, owners, starts_of

_NARROW = 8  # A wider conjunction keeps a running sum instead of reading its inputs each time.
HEAVY = 2.5
"""A gate with a greater weight gets moves of several variables at once."""


class Wiring(NamedTuple):
    """A *gain* is the log of what being true multiplies a world by. It is infinite if hard."""

    variables: Integers
    gains: Floats
    """Of each node."""
    term_starts: Integers
    """For each literal, the narrow conjunctions that it is in, and that nothing else reads."""
    term_gains: Floats
    other_starts: Integers
    others: Integers
    """The other literals of each term."""
    reader_starts: Integers
    """For each node, the gates with running sums that read it."""
    readers: Integers
    amounts: Integers
    rows: Integers
    """For each gate with a running sum, its row; and for each row, the next three."""
    gates: Integers
    low: Integers
    high: Integers
    slots: Integers
    """For each row, the estimate for its sum being zero if it is a tally, or else zero."""
    lazy_gains: Floats
    term_gates: Integers


class Ties(NamedTuple):
    """The hard and heavy gates, with all that they read, as a graph to walk on."""

    tied: Integers
    """The variables that are in any."""
    variable_of: Integers
    up_starts: Integers
    ups: Integers
    starts: Integers
    inputs: Integers
    square_sizes: Integers
    square_starts: Integers
    squares: Integers
    """The network's squares, end to end."""


def wire(network: Network) -> tuple[Wiring, Ties, LazyRules]:
    count, lengths, readers = len(network), np.diff(network.starts), network.readers
    gains = network.gains
    is_summed = network.asked | ~network.is_conjunction | (lengths > _NARROW)
    is_summed[network.inputs >> 1] = True
    is_summed[: network.first_gate] = False
    flat = np.flatnonzero(~is_summed[readers])
    term_starts, order = grouped(network.inputs[flat], 2 * count)
    flat = flat[order]
    other_starts = starts_of(lengths[readers[flat]] - 1)
    term_of = owners(other_starts)
    others = (network.starts[readers[flat]] - other_starts[:-1])[term_of] + np.arange(len(term_of))
    others += others >= flat[term_of]
    summed = np.flatnonzero(is_summed[readers])
    reader_starts, order = grouped(network.inputs[summed] >> 1, count)
    summed, gates = summed[order], np.flatnonzero(is_summed)
    slots = np.zeros(count, np.int64)
    slots[network.tallied] = network.slots[:-1] - 2 * count + network.first_gate + len(gates)
    wiring = Wiring(
        network.variables,
        gains,
        term_starts,
        gains[readers[flat]],
        other_starts,
        network.inputs[others].astype(np.int32),
        reader_starts,
        readers[summed],
        network.coefficients[summed] * (1 - 2 * (network.inputs[summed] & 1)),
        np.cumsum(is_summed) - 1,
        gates,
        network.low[gates],
        network.high[gates],
        slots[gates],
        np.array([rule.log for rule in network.lazy], float),
        readers[flat],
    )
    return wiring, _ties(network, gains), packed(network.lazy, network.first_gate)


def rewire(wiring: Wiring, network: Network) -> Ties:
    """Take new weights, in place, from a network with the same circuit."""
    wiring.gains[:] = network.gains
    wiring.term_gains[:] = wiring.gains[wiring.term_gates]
    wiring.lazy_gains[:] = [rule.log for rule in network.lazy]
    return _ties(network, wiring.gains)


def _ties(network: Network, gains: Floats) -> Ties:
    is_tight = abs(gains) > HEAVY
    is_tight[: network.first_gate] = False
    while not is_tight[read := network.inputs[is_tight[network.readers]] >> 1].all():
        is_tight[read] = True
    up_starts, order = grouped(read, len(network))
    for rule in network.lazy:
        is_tight[rule.nodes()] |= abs(rule.log) > HEAVY
    variable_of = np.concatenate([[0], owners(network.variables)])
    tied = np.unique(variable_of[is_tight[: network.first_gate]])
    ups = network.readers[is_tight[network.readers]][order]
    sizes = np.array(list(map(len, network.squares)), np.int64)
    squares = sizes, starts_of(sizes**2), np.concatenate([sizes[:0], *network.squares], axis=None)
    return Ties(tied, variable_of, up_starts, ups, network.starts, network.inputs, *squares)
