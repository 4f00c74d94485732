"""The other values that each variable could have in a world, and what each would change."""

from typing import NamedTuple

import numpy as np

from liftwise.ground.kernels import kernel
from liftwise.ground.network import Network
from liftwise.ground.sampling.lazy import LazyRules, count_with, packed
from liftwise.ground.sampling.vectors import ALL, LANES
from liftwise.ground.structure import unite
from liftwise.limits import Budget
from liftwise.logic.arrays import Integers, grouped, owners, starts_of

_AT_ONCE = 20_000  # Options between checks of the clock.


class Options(NamedTuple):
    """An *option* is a run of atoms to flip, which gives one block another value."""

    blocks: Integers
    """In order."""
    starts: Integers
    atoms: Integers


class Changes(NamedTuple):
    """A run of entries for each option."""

    amounts: Integers
    """What it adds to the truth of a node, or to the true groundings of a rule."""
    items: Integers
    """Nodes, and after them the lazy rules. An item may repeat, and then its amounts add up."""
    starts: Integers


def blocks_of(network: Network, kinds: Integers) -> Integers:
    """For the constant and each atom, the first atom of its *block*.

    That is its variable, or the atoms of its kind that hard rules make equal or opposite to it.
    """
    leaders = np.append(0, network.variables[owners(network.variables)])
    is_free = np.bincount(leaders)[leaders] == 1
    is_pair = (network.totals == 2) & (np.diff(network.starts) == 2) & (network.low == 2)
    gates = np.flatnonzero(is_pair & np.isinf(network.logs[::2]))
    pairs = np.sort(network.inputs[network.starts[gates, None] + np.arange(2)], axis=1)
    pairs = pairs[pairs[:, 1] < 2 * network.first_gate]
    keys = [2 * network.first_gate, 1]
    one, other = pairs[np.isin((pairs ^ 1) @ keys, pairs @ keys)].T >> 1
    is_tie = is_free[one] & is_free[other] & (kinds[one] == kinds[other])
    unite(leaders, one[is_tie], other[is_tie])
    return leaders


def options_in(network: Network, blocks: Integers, world: Integers) -> Options:
    """The world holds 1 or 0 for each node."""
    atoms = np.arange(1, network.first_gate)
    is_row = (np.diff(network.variables) > 1)[owners(network.variables)]
    is_true, held = world[atoms] == 1, np.zeros_like(blocks)
    held[blocks[atoms[is_row & is_true]]] = atoms[is_row & is_true]
    others, free = atoms[is_row & ~is_true], atoms[~is_row]
    # An option is named by its block if that has two values, and else by the atom to be true.
    names = np.concatenate([blocks[free], others, others])
    distinct, lengths = np.unique(names, return_counts=True)
    flipped = np.concatenate([free, held[blocks[others]], others])
    return Options(blocks[distinct], starts_of(lengths), flipped[np.argsort(names, kind="stable")])


def changes(network: Network, world: Integers, options: Options, budget: Budget) -> Changes:
    truths = np.stack([world, 1 - world], axis=1).ravel()
    sums = network.sums(truths)
    starts, order = grouped(network.inputs >> 1, len(network))
    amounts = (network.coefficients * (1 - 2 * (network.inputs & 1)))[order]
    circuit = starts, network.readers[order], amounts, network.low, network.high
    lazy = packed(network.lazy, network.first_gate)
    state, found = truths * ALL, []
    for first in budget.track(range(0, len(options.blocks), _AT_ONCE), "trying other values"):
        stretch = options.starts[first : first + _AT_ONCE + 1], options.atoms
        found.append(_try_each(*stretch, *circuit, lazy, state, sums))
    amounts, items, lengths = map(np.concatenate, zip([starts[:0]] * 3, *found, strict=True))
    return Changes(amounts, items, starts_of(lengths))


@kernel
def _try_each(
    starts: Integers,
    atoms: Integers,
    reader_starts: Integers,
    readers: Integers,
    reader_amounts: Integers,
    low: Integers,
    high: Integers,
    lazy: LazyRules,
    state: Integers,
    sums: Integers,
) -> tuple[Integers, Integers, Integers]:
    ends, items, amounts, pending = [0], [0][:0], [0][:0], [0][:0]
    scratch, counts = np.zeros((2, max(lazy.sizes.sum(), 1)), np.int64), np.zeros(LANES)
    for option in range(len(starts) - 1):
        for is_recorded in (True, False):  # The second time puts the world back.
            for atom in atoms[starts[option] : starts[option + 1]]:
                for row in range(len(lazy.rule_of) if is_recorded else 0):
                    if lazy.places[atom, row] >= 0:
                        literal = count_with(lazy, row, atom, state, scratch, counts)
                        items.append(len(low) + lazy.rule_of[row])
                        amounts.append(int(counts[0]) * (-1 if state[literal] else 1))
                pending.append(atom)
                while pending:
                    node = pending.pop()
                    holds = state[2 * node] != 0
                    if node == atom or holds != (low[node] <= sums[node] <= high[node]):
                        state[2 * node] ^= ALL
                        state[2 * node + 1] ^= ALL
                        for entry in range(reader_starts[node], reader_starts[node + 1]):
                            sums[readers[entry]] += (1 - 2 * holds) * reader_amounts[entry]
                            pending.append(readers[entry])
                        if is_recorded:
                            items.append(node)
                            amounts.append(1 - 2 * holds)
        ends.append(len(items))
    return np.array(amounts), np.array(items), np.diff(np.array(ends))
