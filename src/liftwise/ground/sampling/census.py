"""Count the true groundings of each rule in every lane at once."""

from typing import NamedTuple

import numpy as np

from liftwise.ground.kernels import kernel
from liftwise.ground.network import Network
from liftwise.ground.sampling.lazy import LazyRules
from liftwise.ground.sampling.vectors import ALL, add_to, spread, where
from liftwise.ground.sampling.wiring import Wiring
from liftwise.logic.arrays import Floats, Integers, owners, starts_of


class Census(NamedTuple):
    """Where all the literals of a term hold, it adds its amount to the count of its rule."""

    size: int
    """The number of rules."""
    starts: Integers
    literals: Integers
    rules: Integers
    amounts: Floats
    lazy_rules: Integers
    lazy_amounts: Floats
    """Zero for a hard rule."""


def census_terms(network: Network, wiring: Wiring, nodes: Integers) -> tuple[Integers, Integers]:
    """The starts and literals of each node's term. Chains keep no state for a plain conjunction."""
    is_plain = np.zeros(len(network), bool)
    is_plain[wiring.term_gates] = True
    starts = starts_of(np.where(is_plain[nodes], np.diff(network.starts)[nodes], 1))
    terms = owners(starts)
    literals, read = 2 * nodes[terms], np.flatnonzero(is_plain[nodes[terms]])
    literals[read] = network.inputs[(network.starts[nodes] - starts[:-1])[terms[read]] + read]
    return starts, literals.astype(np.int32)


@kernel
def take_census(census: Census, lazy: LazyRules, state: Integers, counts: Floats) -> None:
    """Add to `counts`, by rule and lane."""
    for term in range(len(census.rules)):
        mask = ALL
        for entry in range(census.starts[term], census.starts[term + 1]):
            mask &= state[np.uint32(census.literals[np.uint64(entry)])]
        if mask:
            add_to(counts, census.rules[term], where(mask, census.amounts[term], 0.0))
    for rule in range(len(census.lazy_rules)):
        if census.lazy_amounts[rule]:
            _count_lazily(census, lazy, rule, state, counts)


@kernel
def _count_lazily(
    census: Census, lazy: LazyRules, rule: int, state: Integers, counts: Floats
) -> None:
    sizes, total = lazy.sizes[rule], spread(0.0)
    inner = np.argmax(sizes)
    masks = np.empty(sizes[inner], np.int64)
    for outer in range(np.prod(sizes) // len(masks)):
        masks[:] = ALL
        for row in range(lazy.starts[rule], lazy.starts[rule + 1]):
            first, rest, stride = lazy.offsets[row], outer, lazy.strides[row, inner]
            for variable in range(len(sizes)):
                if variable != inner:
                    first += rest % sizes[variable] * lazy.strides[row, variable]
                    rest //= sizes[variable]
            for step in range(len(masks)):
                masks[step] &= state[np.uint32(lazy.tables[np.uint64(first + step * stride)])]
        for mask in masks:
            if mask:
                total += where(mask, 1.0, 0.0)
    add_to(counts, census.lazy_rules[rule], total * census.lazy_amounts[rule])
