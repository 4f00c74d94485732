"""The state of chains on a network, and what flipping an atom does to it.

A change is scored in three rows: the weights within a cap, what the cap cuts off, and the number
of hard gates that break.
"""

from typing import NamedTuple

import numpy as np

from liftwise.ground.kernels import inlined, inner_kernel, subroutine
from liftwise.ground.sampling.draws import Streams, exp, uniform
from liftwise.ground.sampling.lazy import LazyRules, count_with
from liftwise.ground.sampling.vectors import (
    ALL,
    Vector,
    add_to,
    load,
    spread,
    store,
    where,
)
from liftwise.ground.sampling.wiring import Wiring
from liftwise.logic.arrays import Floats, Integers

CAPPED, EXCESS, BROKEN = range(3)
NO_CAP = 1e300
_UNSCORED = -1.0


class Chains(NamedTuple):
    """The state of `LANES` chains, and room to work."""

    state: Integers
    """For each literal, a mask of the lanes in which it holds."""
    sums: Floats
    """By row and lane."""
    random: Streams
    estimates: Floats
    """By lane, summed over sweeps: the probabilities of the atoms, the rows and the tallies."""
    scores: Floats
    """By option, row and lane."""
    logs: Floats
    picks: Integers
    counts: Floats
    scratch: Integers
    pending: Integers
    is_pending: Integers
    window: Integers
    saved: Integers


@inlined
def _score(scores: Floats, option: int, gain: float, cap: float, times: Vector) -> None:
    if np.isinf(gain):
        add_to(scores, 3 * option + BROKEN, times * -np.sign(gain))
    elif abs(gain) <= cap:
        add_to(scores, 3 * option + CAPPED, times * gain)
    else:
        add_to(scores, 3 * option + CAPPED, times * (np.sign(gain) * cap))
        add_to(scores, 3 * option + EXCESS, times * (gain - np.sign(gain) * cap))


@subroutine
def score_node(
    net: Wiring, lazy: LazyRules, chains: Chains, node: int, option: int, cap: float, mask: int
) -> None:
    """Score flipping a node in some lanes, apart from the gates with sums that read it."""
    state, scores = chains.state, chains.scores
    _score(scores, option, net.gains[node], cap, _change(state, 2 * node, mask))
    for literal in range(2 * node, 2 * node + 2):
        change, total = _change(state, literal, mask), spread(0.0)
        for term in range(net.term_starts[literal], net.term_starts[literal + 1]):
            rest = mask
            for other in range(net.other_starts[term], net.other_starts[term + 1]):
                rest &= state[np.uint32(net.others[np.uint64(other)])]
            if rest and abs(net.term_gains[term]) <= cap:
                total += where(rest, net.term_gains[term], 0.0)
            elif rest:
                _score(scores, option, net.term_gains[term], cap, where(rest, change, 0.0))
        add_to(scores, 3 * option + CAPPED, total * change)
    for row in range(len(lazy.rule_of) if node < len(lazy.places) else 0):
        if lazy.places[node, row] >= 0:
            literal = count_with(lazy, row, node, state, chains.scratch, chains.counts)
            times = load(chains.counts, 0) * _change(state, literal, mask)
            _score(scores, option, net.lazy_gains[lazy.rule_of[row]], cap, times)


@inlined
def _change(state: Integers, literal: int, mask: int) -> Vector:
    """What flipping a literal in some lanes adds to its truth."""
    return where(mask, where(state[literal], -1.0, 1.0), 0.0)


@subroutine
def flip(
    net: Wiring, lazy: LazyRules, chains: Chains, node: int, option: int, cap: float, mask: int
) -> None:
    """Flip an atom in some lanes, and then each gate that this changes."""
    state, sums, waiting = chains.state, chains.sums, 0
    while mask or waiting:
        if mask:
            if cap != _UNSCORED:
                score_node(net, lazy, chains, node, option, cap, mask)
            change = _change(state, 2 * node, mask)
            state[2 * node] ^= mask
            state[2 * node + 1] ^= mask
            for entry in range(net.reader_starts[node], net.reader_starts[node + 1]):
                row = net.rows[net.readers[entry]]
                add_to(sums, row, change * net.amounts[entry])
                if not chains.is_pending[row]:
                    chains.is_pending[row], chains.pending[waiting] = 1, row
                    waiting += 1
            mask = 0
        if waiting:
            waiting -= 1
            row = chains.pending[waiting]
            node, total, chains.is_pending[row] = net.gates[row], load(sums, row), 0
            mask = state[2 * node] ^ ((net.low[row] <= total) & (total <= net.high[row]))


@subroutine
def put(net: Wiring, lazy: LazyRules, chains: Chains, atom: int, mask: int) -> None:
    """Make an atom true in just these lanes."""
    if net.reader_starts[atom] < net.reader_starts[atom + 1]:
        flip(net, lazy, chains, atom, 0, _UNSCORED, mask ^ chains.state[2 * atom])
    else:
        chains.state[2 * atom], chains.state[2 * atom + 1] = mask, mask ^ ALL


@inlined
def clear(scores: Floats, option: int) -> None:
    for row in range(3):
        store(scores, 3 * option + row, 0.0)


@inlined
def accepted(chains: Chains, sign: float, cold: float, odds: Vector) -> int:
    """The lanes that keep a change, whose score times `sign` is in the first option.

    Chains that are still looking for a possible world keep whatever mends a hard rule.
    """
    broken = sign * load(chains.scores, BROKEN)
    gain = sign * cold * load(chains.scores, EXCESS)
    mask: int = (broken < 0.0) | ((broken <= 0.0) & (uniform(chains.random) < exp(gain) * odds))
    return mask


@inner_kernel
def score_worlds(net: Wiring, lazy: LazyRules, chains: Chains) -> None:
    """Score the world in which every atom is false over each lane's own."""
    clear(chains.scores, 0)
    for atom in range(1, net.variables[-1]):
        chains.saved[atom] = chains.state[2 * atom]
        flip(net, lazy, chains, atom, 0, NO_CAP, chains.saved[atom])
    put_all(net, lazy, chains, chains.saved)


@inner_kernel
def put_all(net: Wiring, lazy: LazyRules, chains: Chains, masks: Integers) -> None:
    for atom in range(1, net.variables[-1]):
        put(net, lazy, chains, atom, masks[atom])
