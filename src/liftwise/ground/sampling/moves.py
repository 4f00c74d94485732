"""The moves of a chain on a network. Each satisfies detailed balance and keeps every hard rule.

- A *Gibbs step* draws one variable given all others.
- A *jump* proposes to flip a few tied variables at once.
- An *excursion* takes Gibbs steps on a few tied variables under capped weights, in which hard
  rules are merely heavy. It is kept only if it ends with all of them holding, and then with the
  probability that corrects for the caps. Since the steps are reversible under the capped
  weights, the whole is reversible under the true ones.

Which variables move never depends on the state. A change is scored in three rows: the weights
within the cap, what the cap cuts off, and the number of hard gates that break.
"""

from typing import NamedTuple

import numpy as np

from liftwise.ground.kernels import inner_kernel
from liftwise.ground.sampling.lanes import ALL, LANES, Streams, below, draw, uniform
from liftwise.ground.sampling.lazy import LazyRules, count_with
from liftwise.ground.sampling.wiring import Ties, Wiring
from liftwise.logic.arrays import Floats, Integers

CAPPED, EXCESS, BROKEN = range(3)
NO_CAP = 1e300
_UNSCORED = -1.0


class Chains(NamedTuple):
    """The state of `LANES` chains, and room to work."""

    state: Integers
    """For each literal, a mask of the lanes in which it holds."""
    sums: Integers
    """By row and lane."""
    random: Streams
    estimates: Floats
    """By lane, summed over sweeps: the probabilities of the atoms, the rows and the tallies."""
    scores: Floats
    """By option, row and lane."""
    logs: Floats
    picks: Integers
    counts: Integers
    scratch: Integers
    pending: Integers
    is_pending: Integers
    window: Integers
    saved: Integers


@inner_kernel
def _score(scores: Floats, option: int, gain: float, cap: float, up: int, down: int) -> None:
    """Add a gain in the lanes `up`, and take it away in the lanes `down`."""
    row, amount = (
        (BROKEN, -np.sign(gain)) if np.isinf(gain) else (CAPPED, min(max(gain, -cap), cap))
    )
    for lane in range(LANES):
        scores[option, row, lane] += amount * np.int32((up >> lane & 1) - (down >> lane & 1))
    if row == CAPPED and amount != gain:
        for lane in range(LANES):
            times = np.int32((up >> lane & 1) - (down >> lane & 1))
            scores[option, EXCESS, lane] += (gain - amount) * times


@inner_kernel
def _score_node(
    net: Wiring, lazy: LazyRules, chains: Chains, node: int, option: int, cap: float, mask: int
) -> None:
    """Score flipping a node in some lanes, apart from the gates with sums that read it."""
    state, scores = chains.state, chains.scores
    rising, falling = mask & state[2 * node + 1], mask & state[2 * node]
    _score(scores, option, net.gains[node], cap, rising, falling)
    for side in range(2):
        up, down = (falling, rising) if side else (rising, falling)
        for term in range(net.term_starts[2 * node + side], net.term_starts[2 * node + side + 1]):
            rest = mask
            for other in range(net.other_starts[term], net.other_starts[term + 1]):
                rest &= state[np.uint32(net.others[np.uint64(other)])]
            if rest:
                _score(scores, option, net.term_gains[term], cap, up & rest, down & rest)
    for row in range(len(lazy.rule_of) if node < len(lazy.places) else 0):
        if lazy.places[node, row] >= 0:
            side = count_with(lazy, row, node, state, chains.scratch, chains.counts) & 1
            gain = net.lazy_gains[lazy.rule_of[row]]
            amount = min(max(gain, -cap), cap)
            for lane in range(LANES):
                times = (rising >> lane & 1) - (falling >> lane & 1)
                times *= chains.counts[lane] * (1 - 2 * side)
                if np.isinf(gain):
                    scores[option, BROKEN, lane] += times
                else:
                    scores[option, CAPPED, lane] += amount * times
                    scores[option, EXCESS, lane] += (gain - amount) * times


@inner_kernel
def flip(
    net: Wiring, lazy: LazyRules, chains: Chains, node: int, option: int, cap: float, mask: int
) -> None:
    """Flip an atom in some lanes, and then each gate that this changes."""
    state, sums, waiting = chains.state, chains.sums, 0
    while mask or waiting:
        if mask:
            if cap != _UNSCORED:
                _score_node(net, lazy, chains, node, option, cap, mask)
            rising, falling = mask & state[2 * node + 1], mask & state[2 * node]
            state[2 * node] ^= mask
            state[2 * node + 1] ^= mask
            for entry in range(net.reader_starts[node], net.reader_starts[node + 1]):
                row, amount = net.rows[net.readers[entry]], net.amounts[entry]
                for lane in range(LANES):
                    sums[row, lane] += (amount & -(rising >> lane & 1)) - (
                        amount & -(falling >> lane & 1)
                    )
                if not chains.is_pending[row]:
                    chains.is_pending[row], chains.pending[waiting] = 1, row
                    waiting += 1
            mask = 0
        if waiting:
            waiting -= 1
            row = chains.pending[waiting]
            node, low, high, chains.is_pending[row] = net.gates[row], net.low[row], net.high[row], 0
            for lane in range(LANES):
                mask |= ((low <= sums[row, lane]) & (sums[row, lane] <= high)) << lane
            mask ^= state[2 * node]


@inner_kernel
def put(net: Wiring, lazy: LazyRules, chains: Chains, atom: int, mask: int) -> None:
    """Make an atom true in just these lanes."""
    if net.reader_starts[atom] < net.reader_starts[atom + 1]:
        flip(net, lazy, chains, atom, 0, _UNSCORED, mask ^ chains.state[2 * atom])
    else:
        chains.state[2 * atom], chains.state[2 * atom + 1] = mask, mask ^ ALL


@inner_kernel
def clear(scores: Floats, option: int) -> None:
    for row in range(3):
        for lane in range(LANES):
            scores[option, row, lane] = 0


@inner_kernel
def gibbs_step(
    net: Wiring, lazy: LazyRules, chains: Chains, variable: int, cap: float, cold: float
) -> None:
    """Leaves the probability of each atom in `logs`. Weights are multiplied by `cold`."""
    first, count = net.variables[variable], net.variables[variable + 1] - net.variables[variable]
    scores, logs = chains.scores, chains.logs
    for atom in range(first, first + count):
        put(net, lazy, chains, atom, 0)
    for atom in range(first, first + count):
        clear(scores, atom - first)
        if net.reader_starts[atom] < net.reader_starts[atom + 1]:
            flip(net, lazy, chains, atom, atom - first, cap, ALL)
            put(net, lazy, chains, atom, 0)
        else:
            _score_node(net, lazy, chains, atom, atom - first, cap, ALL)
    options = max(count, 2)
    if count == 1:
        clear(scores, 1)
    for lane in range(LANES):
        logs[options, lane] = scores[0, BROKEN, lane]
    for option in range(1, options):
        for lane in range(LANES):
            logs[options, lane] = min(logs[options, lane], scores[option, BROKEN, lane])
    for option in range(options):
        for lane in range(LANES):
            broken = scores[option, BROKEN, lane] - logs[options, lane]
            logs[option, lane] = cold * scores[option, CAPPED, lane] - cap * broken
    draw(logs, options, chains.random, chains.picks)
    for option in range(count):
        mask = 0
        for lane in range(LANES):
            mask |= (chains.picks[lane] == option) << lane
        put(net, lazy, chains, first + option, mask)


@inner_kernel
def _neighbour(net: Wiring, ties: Ties, random: Streams, variable: int) -> int:
    """Up from a variable through tight gates, and down again to another."""
    first = net.variables[variable]
    node = first + below(random, net.variables[variable + 1] - first)
    while ties.up_starts[node] < ties.up_starts[node + 1]:
        if node >= len(ties.variable_of) and not below(random, 4):
            break
        count = ties.up_starts[node + 1] - ties.up_starts[node]
        node = ties.ups[ties.up_starts[node] + below(random, count)]
    if node < len(ties.variable_of):  # Lazy rules have no gates to follow.
        return int(ties.tied[below(random, len(ties.tied))])
    while node >= len(ties.variable_of):
        count = ties.starts[node + 1] - ties.starts[node]
        node = ties.inputs[ties.starts[node] + below(random, count)] >> 1
    return int(ties.variable_of[node])


@inner_kernel
def _choose_window(net: Wiring, ties: Ties, chains: Chains) -> int:
    """Usually two to four variables, but any number may be chosen, so no world is out of reach."""
    random, window = chains.random, chains.window
    wanted = 2 + below(random, 3) * below(random, 2)
    while wanted < len(window) and not below(random, 5):
        wanted *= 2
    window[0], size = ties.tied[below(random, len(ties.tied))], 1
    for _ in range(3 * wanted):
        if size < min(wanted, len(window)):
            window[size] = _neighbour(net, ties, random, window[below(random, size)])
            is_new = True
            for earlier in range(size):
                is_new &= window[earlier] != window[size]
            size += is_new
    return size


@inner_kernel
def _move_together(net: Wiring, ties: Ties, lazy: LazyRules, chains: Chains, cold: float) -> None:
    random, window, state, saved = chains.random, chains.window, chains.state, chains.saved
    size = _choose_window(net, ties, chains)
    is_jump = below(random, 2) == 0
    for variable in window[:size]:
        is_jump &= net.variables[variable + 1] - net.variables[variable] == 1
        for atom in range(net.variables[variable], net.variables[variable + 1]):
            saved[atom] = state[2 * atom]
    cap = 0.0 if is_jump else 0.5 * 2 ** below(random, 4)
    for step in range(size if is_jump else 3 * size):
        if is_jump:
            atom = net.variables[window[step]]
            put(net, lazy, chains, atom, saved[atom] ^ ALL)
        else:
            gibbs_step(net, lazy, chains, window[below(random, size)], cap, cold)
    # Going back gives the score of the old world over the new.
    clear(chains.scores, 0)
    for variable in window[:size]:
        for atom in range(net.variables[variable], net.variables[variable + 1]):
            saved[atom] ^= state[2 * atom]
            flip(net, lazy, chains, atom, 0, cap, saved[atom])
    kept = 0
    for lane in range(LANES):
        broken, loss = chains.scores[0, BROKEN, lane], cold * chains.scores[0, EXCESS, lane]
        is_likely = loss <= 0 or uniform(random, lane) < np.exp(-loss)
        kept |= (broken > 0 or (broken == 0 and is_likely)) << lane
    for variable in window[:size]:
        for atom in range(net.variables[variable], net.variables[variable + 1]):
            put(net, lazy, chains, atom, state[2 * atom] ^ (saved[atom] & kept))


@inner_kernel
def sweep(
    net: Wiring, ties: Ties, lazy: LazyRules, chains: Chains, sweeps: int, moves: int, cold: float
) -> None:
    """A Gibbs step for each variable, whose probabilities are the estimate, then joint moves."""
    estimates = chains.estimates
    for _ in range(sweeps):
        for variable in range(len(net.variables) - 1):
            gibbs_step(net, lazy, chains, variable, NO_CAP, cold)
            first = net.variables[variable]
            for atom in range(first, net.variables[variable + 1]):
                for lane in range(LANES):
                    estimates[atom, lane] += chains.logs[atom - first, lane]
        for _ in range(moves):
            _move_together(net, ties, lazy, chains, cold)
        for row in range(len(net.gates)):
            mask = chains.state[2 * net.gates[row]]
            for lane in range(LANES):
                estimates[net.variables[-1] + row, lane] += mask >> lane & 1
            for lane in range(LANES if net.slots[row] else 0):
                estimates[net.slots[row] + chains.sums[row, lane], lane] += 1


@inner_kernel
def score_worlds(net: Wiring, lazy: LazyRules, chains: Chains) -> None:
    """Score the world in which every atom is false over each lane's own."""
    clear(chains.scores, 0)
    for atom in range(1, net.variables[-1]):
        chains.saved[atom] = chains.state[2 * atom]
        flip(net, lazy, chains, atom, 0, NO_CAP, chains.saved[atom])
    load(net, lazy, chains, chains.saved)


@inner_kernel
def load(net: Wiring, lazy: LazyRules, chains: Chains, masks: Integers) -> None:
    for atom in range(1, net.variables[-1]):
        put(net, lazy, chains, atom, masks[atom])
