"""A move for relations such as equivalence, in which no link can change alone.

One object takes over the row and the column of another, or drops all its links. These choices
depend only on the links among the other objects, so the chance of proposing a world is the number
of choices that give it. Metropolis and Hastings's rule corrects for that.
"""

from liftwise.ground.kernels import inlined, subroutine
from liftwise.ground.network import FALSE
from liftwise.ground.sampling.draws import below
from liftwise.ground.sampling.flips import Chains, accepted, clear, flip, put
from liftwise.ground.sampling.lazy import LazyRules
from liftwise.ground.sampling.vectors import ALL, Vector, spread, where
from liftwise.ground.sampling.wiring import Ties, Wiring
from liftwise.logic.arrays import Integers


@inlined
def _link(ties: Ties, square: int, one: int, model: int, place: int) -> tuple[int, int]:
    """The literal at a place in an object's row and then column, and the one that it copies."""
    size, start = ties.square_sizes[square], ties.square_starts[square]
    other = place % size
    like = model if other == one else other
    if place < size:
        target, source = one * size + other, model * size + like
    else:
        target, source = other * size + one, like * size + model
    is_repeat = place == size + one
    return (
        FALSE if is_repeat else ties.squares[start + target],
        FALSE if model == one else ties.squares[start + source],
    )


@inlined
def _is_free(net: Wiring, ties: Ties, literal: int) -> bool:
    variable = ties.variable_of[literal >> 1]
    return literal > FALSE and net.variables[variable + 1] == net.variables[variable] + 1


@subroutine
def _choices_that_fit(net: Wiring, ties: Ties, state: Integers, square: int, one: int) -> Vector:
    size, count = ties.square_sizes[square], spread(0.0)
    for model in range(size):
        fits, place = ALL, 0
        while fits and place < 2 * size:
            target, source = _link(ties, square, one, model, place)
            if _is_free(net, ties, target):
                fits &= ~(state[target] ^ state[source])
            place += 1
        count += where(fits, 1.0, 0.0)
    return count


@subroutine
def imitate(
    net: Wiring, ties: Ties, lazy: LazyRules, chains: Chains, square: int, cold: float
) -> None:
    size, state = ties.square_sizes[square], chains.state
    one = below(chains.random, size)
    model = below(chains.random, size)
    before = _choices_that_fit(net, ties, state, square, one)
    clear(chains.scores, 0)
    for place in range(2 * size):
        target, source = _link(ties, square, one, model, place)
        if _is_free(net, ties, target):
            chains.saved[target >> 1] = state[target]
            flip(net, lazy, chains, target >> 1, 0, 0.0, state[target] ^ state[source])
    odds = before / _choices_that_fit(net, ties, state, square, one)
    undone = ALL ^ accepted(chains, 1.0, cold, odds)
    for place in range(2 * size):
        target = _link(ties, square, one, model, place)[0]
        if _is_free(net, ties, target):
            changed = state[target] ^ chains.saved[target >> 1]
            put(net, lazy, chains, target >> 1, state[target] ^ (changed & undone))
