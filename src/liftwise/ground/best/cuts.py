"""The best world as a minimum cut, where every gate links two atoms and favours their agreeing.

That covers rules such as `Smokes(x) ^ Friends(x, y) => Smokes(y)` on known links, at sizes far
beyond an integer program. Flow is pushed along shortest paths, which are measured anew each round.
"""

import numpy as np

from liftwise.ground.kernels import kernel
from liftwise.ground.network import Network
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats, Integers, grouped

_DUST = 1e-13  # What rounding leaves in an edge that is full.


def best_by_cut(network: Network, budget: Budget) -> Integers | None:
    """The truth of the constant and the atoms, or None if the network is not of this shape."""
    count, lengths = network.first_gate, np.diff(network.starts)[network.first_gate :]
    is_plain = len(network.variables) == count and not (network.lazy or network.hard.any())
    is_flat = network.is_conjunction[count:].all() and (network.inputs < 2 * count).all()
    if not (is_plain and is_flat and np.isin(lengths, (1, 2)).all()):
        return None
    gains = network.gains
    # A gate with one input has it twice, which changes nothing.
    one, other = (
        network.inputs[network.starts[count:-1]],
        network.inputs[network.starts[count + 1 :] - 1],
    )
    signs = 1 - 2 * (one & 1), 1 - 2 * (other & 1)
    together = gains[count:] * signs[0] * signs[1]
    if ((together < 0) & (lengths == 2)).any():
        return None
    # What an atom gains by being true, before the loss on each edge to a false neighbour.
    excess = np.append(0, gains[1:count])
    excess += np.bincount(one >> 1, gains[count:] * signs[0] * (other & 1) + together, count)
    excess += np.bincount(other >> 1, gains[count:] * signs[1] * (one & 1), count)
    ends = np.stack([one >> 1, other >> 1], axis=1).ravel()
    capacities = np.stack([np.maximum(together, 0), np.zeros(len(together))], axis=1).ravel()
    starts, edges = grouped(ends, count)
    heights = np.zeros(count, np.int64)
    while _push(starts, edges, ends, capacities, excess, heights):
        budget.check("finding a minimum cut")
    atoms = np.where(heights == count, 1, 0)
    atoms[0] = 1
    return atoms


@kernel
def _push(
    starts: Integers,
    edges: Integers,
    ends: Integers,
    capacities: Floats,
    excess: Floats,
    heights: Integers,
) -> bool:
    """Measure each atom's distance to a deficit, and move excess that way. False if none can move.

    Edge e leaves `ends[e]`, and e ^ 1 is its reverse.
    """
    count, queue, size = len(heights), np.zeros(len(heights), np.int64), 0
    for atom in range(count):
        heights[atom] = count
        if excess[atom] < -_DUST:
            heights[atom], queue[size] = 0, atom
            size += 1
    for place in range(count):
        for entry in range(starts[queue[place]], starts[queue[place] + 1] if place < size else 0):
            back = edges[entry] ^ 1
            if capacities[back] > _DUST and heights[ends[back]] == count:
                heights[ends[back]], queue[size] = heights[queue[place]] + 1, ends[back]
                size += 1
    has_moved = False
    for atom in queue[:size][::-1]:
        for entry in range(starts[atom], starts[atom + 1] if excess[atom] > _DUST else 0):
            edge = edges[entry]
            amount, target = min(excess[atom], capacities[edge]), ends[edge ^ 1]
            if amount > _DUST and heights[target] < heights[atom]:
                capacities[edge] -= amount
                capacities[edge ^ 1] += amount
                excess[atom] -= amount
                excess[target] += amount
                has_moved = True
    return has_moved
