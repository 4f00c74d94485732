"""The moves of a chain on a network. Each satisfies detailed balance and keeps every hard rule.

- A *Gibbs step* draws one variable given all others.
- A *jump* proposes to flip a few tied variables at once, or to exchange two of their values.
- An *excursion* takes Gibbs steps on a few tied variables under capped weights, in which hard
  rules are merely heavy. It is kept only if it ends with all of them holding, and then with the
  probability that corrects for the caps. Since the steps are reversible under the capped
  weights, the whole is reversible under the true ones.
- An *imitation* copies one object's links to another; see `imitation`.

Which variables move never depends on the state.
"""

from liftwise.ground.kernels import inner_kernel, subroutine
from liftwise.ground.sampling.draws import Streams, below, draw
from liftwise.ground.sampling.flips import (
    BROKEN,
    CAPPED,
    NO_CAP,
    Chains,
    accepted,
    clear,
    flip,
    put,
    score_node,
)
from liftwise.ground.sampling.imitation import imitate
from liftwise.ground.sampling.lazy import LazyRules
from liftwise.ground.sampling.vectors import ALL, LANES, add_to, load, minimum, store, where
from liftwise.ground.sampling.wiring import Ties, Wiring


@subroutine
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
            score_node(net, lazy, chains, atom, atom - first, cap, ALL)
    options = max(count, 2)
    if count == 1:
        clear(scores, 1)
    fewest = load(scores, BROKEN)
    for option in range(1, options):
        fewest = minimum(fewest, load(scores, 3 * option + BROKEN))
    for option in range(options):
        broken = load(scores, 3 * option + BROKEN) - fewest
        store(logs, option, cold * load(scores, 3 * option + CAPPED) - cap * broken)
    draw(logs, options, chains.random, chains.picks)
    for option in range(count):
        put(net, lazy, chains, first + option, chains.picks[option])


@subroutine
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


@subroutine
def _choose_window(net: Wiring, ties: Ties, chains: Chains) -> int:
    """Usually two to four variables, but any number may be chosen, so no world is out of reach."""
    random, window = chains.random, chains.window
    wanted = 2 + below(random, 3) * below(random, 2)
    while wanted < len(window) and not below(random, 5):
        wanted *= 2
    window[0], size = ties.tied[below(random, len(ties.tied))], 1
    for _ in range(8 * min(wanted, len(window))):
        if size < min(wanted, len(window)):
            window[size] = _neighbour(net, ties, random, window[below(random, size)])
            is_new = True
            for earlier in range(size):
                is_new &= window[earlier] != window[size]
            size += is_new
    return size


@subroutine
def _move_together(net: Wiring, ties: Ties, lazy: LazyRules, chains: Chains, cold: float) -> None:
    random, window, state, saved = chains.random, chains.window, chains.state, chains.saved
    size = _choose_window(net, ties, chains)
    is_jump, values = below(random, 2) == 0, (below(random, 1 << 30), below(random, 1 << 30))
    for variable in window[:size]:
        for atom in range(net.variables[variable], net.variables[variable + 1]):
            saved[atom] = state[2 * atom]
    cap = 0.0 if is_jump else 0.5 * 2 ** below(random, 4)
    for step in range(size if is_jump else 3 * size):
        if is_jump:
            first, stop = net.variables[window[step]], net.variables[window[step] + 1]
            one, other = first + values[0] % (stop - first), first + values[1] % (stop - first)
            put(net, lazy, chains, one, saved[other] if stop - first > 1 else saved[one] ^ ALL)
            put(net, lazy, chains, other, saved[one] if stop - first > 1 else saved[one] ^ ALL)
        else:
            gibbs_step(net, lazy, chains, window[below(random, size)], cap, cold)
    # Going back gives the score of the old world over the new.
    clear(chains.scores, 0)
    for variable in window[:size]:
        for atom in range(net.variables[variable], net.variables[variable + 1]):
            saved[atom] ^= state[2 * atom]
            flip(net, lazy, chains, atom, 0, cap, saved[atom])
    kept = accepted(chains, -1.0, cold, 1.0)
    for variable in window[:size]:
        for atom in range(net.variables[variable], net.variables[variable + 1]):
            put(net, lazy, chains, atom, state[2 * atom] ^ (saved[atom] & kept))


@subroutine
def _step_each(net: Wiring, lazy: LazyRules, chains: Chains, cold: float) -> None:
    for variable in range(len(net.variables) - 1):
        gibbs_step(net, lazy, chains, variable, NO_CAP, cold)
        first = net.variables[variable]
        for atom in range(first, net.variables[variable + 1]):
            add_to(chains.estimates, atom, load(chains.logs, atom - first))


@inner_kernel
def sweep(
    net: Wiring,
    ties: Ties,
    lazy: LazyRules,
    chains: Chains,
    sweeps: int,
    moves: int,
    imitations: int,
    cold: float,
) -> None:
    """A Gibbs step for each variable, whose probabilities are the estimate, then joint moves."""
    estimates = chains.estimates
    for _ in range(sweeps):
        _step_each(net, lazy, chains, cold)
        for _ in range(moves):
            _move_together(net, ties, lazy, chains, cold)
        for square in range(len(ties.square_sizes)):
            for _ in range(imitations * ties.square_sizes[square] // 4):
                imitate(net, ties, lazy, chains, square, cold)
        for row in range(len(net.gates)):
            add_to(
                estimates,
                net.variables[-1] + row,
                where(chains.state[2 * net.gates[row]], 1.0, 0.0),
            )
            for lane in range(LANES if net.slots[row] else 0):
                estimates[net.slots[row] + int(chains.sums[row, lane]), lane] += 1
