"""Colour refinement: the variables and tables of a factor graph that see the same surroundings.

A colour is a 64-bit hash. Tables pass hashes just as they would pass beliefs, by sums of
products, so the order in which a table lists its variables tells nothing apart.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from liftwise.ground.factors import Scopes
from liftwise.ground.kernels import advance, inlined, kernel
from liftwise.limits import Budget
from liftwise.logic.arrays import Floats, Integers, distinct_rows

_Hashes: TypeAlias = NDArray[Any]
_MOST_ROUNDS = 50  # A graph that takes longer to refine, such as a chain, has little symmetry.


class Classes(NamedTuple):
    variables: Integers
    edges: Integers
    """The class of each."""
    factors: Integers
    """One of each class."""
    factor_counts: Integers


def refine(scopes: Scopes, tables: Floats, budget: Budget) -> Classes:
    # Equal weights that were added in another order differ in their last bits.
    fractions, exponents = np.frexp(tables)
    entries = np.ldexp((fractions * 2.0**36).round(), exponents) + 0.0
    colours, count, offsets = scopes.sizes.astype(np.uint64), 0, scopes.offsets()
    for _ in range(_MOST_ROUNDS):
        budget.check("finding symmetries")
        colours, edges, factors = _recolour(*scopes, offsets, entries.view(np.uint64), colours)
        distinct, variables = np.unique(colours, return_inverse=True)
        if len(distinct) == count:
            _, firsts, counts = np.unique(factors, return_index=True, return_counts=True)
            edges = np.unique(edges, return_inverse=True)[1]
            edges = distinct_rows([edges, variables[scopes.variables]], len(edges))[1]
            order = np.argsort(firsts)
            return Classes(variables, edges, firsts[order], counts[order])
        if (count := len(distinct)) > 0.8 * len(colours):
            break
    alone = [np.arange(len(part)) for part in (colours, scopes.variables, offsets[1:])]
    return Classes(alone[0], alone[1], alone[2], np.ones_like(alone[2]))


@inlined
def _mix(value: Any, salt: int) -> Any:
    """The finaliser of SplitMix64, made odd so that no product vanishes."""
    value += np.uint64(salt + 1) * np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (value ^ (value >> np.uint64(31))) | np.uint64(1)


@kernel
def _recolour(
    sizes: Integers,
    starts: Integers,
    variables: Integers,
    offsets: Integers,
    entries: _Hashes,
    colours: _Hashes,
) -> tuple[_Hashes, _Hashes, _Hashes]:
    edges, factors = np.zeros(len(variables), np.uint64), np.zeros(len(offsets) - 1, np.uint64)
    new, values = colours.copy(), np.zeros(np.diff(starts).max(), np.int64)
    for factor in range(len(factors)):
        first, width = starts[factor], starts[factor + 1] - starts[factor]
        for entry in range(offsets[factor], offsets[factor + 1]):
            term = _mix(entries[entry], 0)
            for place in range(width):
                term *= _mix(colours[variables[first + place]], values[place])
            factors[factor] += term
            for place in range(width):
                edges[first + place] += _mix(term, values[place])
            advance(values, sizes, variables, first, width)
        for edge in range(first, first + width):
            new[variables[edge]] += _mix(edges[edge], 0)
    return new, edges, factors
