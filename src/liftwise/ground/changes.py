"""What giving one variable another value would change in a world."""

from typing import NamedTuple

import numpy as np

from liftwise.ground.kernels import kernel
from liftwise.ground.network import Network
from liftwise.ground.sampling.lazy import LazyRules, count_with, packed
from liftwise.ground.sampling.vectors import ALL, LANES
from liftwise.logic.arrays import Integers, grouped, sums_by


class Changes(NamedTuple):
    """A run of entries for each *option*: a variable, with a value that it does not have."""

    variables: Integers
    starts: Integers
    items: Integers
    """Nodes, and after them the lazy rules. An item may repeat, and then its amounts add up."""
    amounts: Integers
    """What the option adds to the truth of the node, or to the true groundings of the rule."""


def changes(network: Network, world: Integers) -> Changes:
    """The world holds 1 or 0 for each node."""
    truths = np.stack([world, 1 - world], axis=1).ravel()
    sums = sums_by(network.readers, network.coefficients * truths[network.inputs], len(network))
    starts, order = grouped(network.inputs >> 1, len(network))
    amounts = (network.coefficients * (1 - 2 * (network.inputs & 1)))[order]
    circuit = starts, network.readers[order], amounts, network.low, network.high
    lazy = packed(network.lazy, network.first_gate)
    return Changes(*_try_each(network.variables, *circuit, lazy, truths * ALL, sums))


@kernel
def _try_each(
    variables: Integers,
    reader_starts: Integers,
    readers: Integers,
    reader_amounts: Integers,
    low: Integers,
    high: Integers,
    lazy: LazyRules,
    state: Integers,
    sums: Integers,
) -> tuple[Integers, Integers, Integers, Integers]:
    owners, starts, items, amounts, pending = [0][:0], [0], [0][:0], [0][:0], [0][:0]
    scratch = np.zeros((2, max(lazy.sizes.sum(), 1)), np.int64)
    counts = np.zeros(LANES)
    for variable in range(len(variables) - 1):
        first, stop = variables[variable], variables[variable + 1]
        held = first + np.argmax(state[2 * first : 2 * stop : 2])
        width = min(stop - first, 2)
        for other in range(first, stop):
            if width == 2 and other == held:
                continue
            # The atoms flip twice, and only the first time is recorded.
            for step in range(2 * width):
                atom = other if step % 2 else held
                pending.append(atom)
                for row in range(len(lazy.rule_of) if step < width else 0):
                    if lazy.places[atom, row] >= 0:
                        literal = count_with(lazy, row, atom, state, scratch, counts)
                        items.append(len(low) + lazy.rule_of[row])
                        amounts.append(int(counts[0]) * (-1 if state[literal] else 1))
                while pending:
                    node = pending.pop()
                    holds = state[2 * node] != 0
                    if node == atom or holds != (low[node] <= sums[node] <= high[node]):
                        state[2 * node] ^= ALL
                        state[2 * node + 1] ^= ALL
                        for entry in range(reader_starts[node], reader_starts[node + 1]):
                            sums[readers[entry]] += (1 - 2 * holds) * reader_amounts[entry]
                            pending.append(readers[entry])
                        if step < width:
                            items.append(node)
                            amounts.append(1 - 2 * holds)
            owners.append(variable)
            starts.append(len(items))
    return np.array(owners), np.array(starts), np.array(items), np.array(amounts)
