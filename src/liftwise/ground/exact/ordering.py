"""Choose the order in which to sum variables out, and lay out the tables that this makes."""

import heapq
from functools import cached_property
from typing import NamedTuple

import numpy as np

from liftwise.ground.factors import Scopes
from liftwise.ground.kernels import kernel
from liftwise.ground.structure import unite
from liftwise.logic.arrays import Floats, Integers, grouped, owners, starts_of

_MOST_BITS = 25  # Of the largest table.
_MOST_FOR_FILL = 5000  # In a larger component, the quicker rule of the smallest table is used.


class Plan(NamedTuple):
    """Bucket b multiplies its tables, and sums `order[b]` out into the table `given + b`."""

    order: Integers
    given: int
    sizes: Integers
    starts: Integers
    variables: Integers
    offsets: Integers
    """Of each table in one flat array."""
    bucket_starts: Integers
    bucket_tables: Integers


class Ordering:
    def __init__(
        self, scopes: Scopes, most_entries: float, more_for_each: float, balanced: bool = False
    ) -> None:
        """Give up on a component whose tables exceed an allowance that grows with its size.

        A `balanced` order merges parts of like size, for entries that grow as they are merged.
        """
        self._scopes = scopes
        count, table_of = len(scopes.sizes), owners(scopes.starts)
        pairs: list[Integers] = [np.zeros((2, 0), np.int64)]
        for gap in range(1, np.diff(scopes.starts).max(initial=0)):
            linked = np.flatnonzero(table_of[gap:] == table_of[:-gap])
            pairs.append(scopes.variables[np.stack([linked, linked + gap])])
        firsts, seconds = np.ascontiguousarray(np.concatenate(pairs, axis=1))
        self.leaders = np.arange(count)
        """For each variable, the first of its component."""
        unite(self.leaders, firsts, seconds)
        members = np.bincount(self.leaders, minlength=count)
        self.entries = np.zeros(count)
        """By leader; infinite where the search gave up."""
        allowances = most_entries + more_for_each * members.astype(float)
        self._order, self._lengths, self._separators = _order(
            scopes.sizes, firsts, seconds, self.leaders, members, allowances, balanced, self.entries
        )
        finished = np.bincount(self.leaders[self._order], minlength=count)
        self.entries[finished < members] = np.inf

    @cached_property
    def plan(self) -> Plan:
        """Needs every component to be finished."""
        sizes, starts, variables = self._scopes
        scopes = Scopes(
            sizes,
            starts_of(np.concatenate([np.diff(starts), self._lengths])),
            np.concatenate([variables, self._separators]),
        )
        buckets = np.full(len(scopes.starts) - 1, len(sizes))
        np.minimum.at(buckets, owners(scopes.starts), np.argsort(self._order)[scopes.variables])
        members = grouped(buckets, len(sizes) + 1)
        return Plan(self._order, len(starts) - 1, *scopes, scopes.offsets(), *members)


@kernel
def _order(
    sizes: Integers,
    firsts: Integers,
    seconds: Integers,
    leaders: Integers,
    members: Integers,
    allowances: Floats,
    balanced: bool,
    entries: Floats,
) -> tuple[Integers, Integers, Integers]:
    """Greedily take the variable that adds the fewest links, and then makes the smallest table."""
    count = len(sizes)
    bits = np.log2(np.maximum(sizes, 2))
    table_bits, scores = bits.copy(), np.full(count, -1.0)
    merged = np.ones(count)
    is_gone, is_stale = np.zeros(count, np.bool_), np.ones(count, np.bool_)
    # Each variable's neighbours are a linked list, from which the departed are dropped late.
    heads, nexts, targets, links = np.full(count, -1), [-1], [-1], {-1}
    order, lengths, separators = [0][:0], [0][:0], [0][:0]
    near = np.zeros(_MOST_BITS + 1, np.int64)

    def link(one: int, other: int) -> None:
        key = min(one, other) * count + max(one, other)
        if key not in links:
            links.add(key)
            for source, target in (one, other), (other, one):
                nexts.append(heads[source])
                targets.append(target)
                heads[source] = len(targets) - 1
                table_bits[source] += bits[target]

    for pair in range(len(firsts)):
        link(firsts[pair], seconds[pair])
    heap = [(-1.0, variable) for variable in range(count)]
    while heap:
        score, variable = heapq.heappop(heap)
        leader = leaders[variable]
        if is_gone[variable] or score != scores[variable]:
            continue
        if table_bits[variable] > _MOST_BITS + 1e-6 or entries[leader] > allowances[leader]:
            is_stale[variable] = False
            continue
        degree, entry, heads[variable] = 0, heads[variable], -1
        while entry >= 0:
            following = nexts[entry]
            if not is_gone[targets[entry]]:
                near[degree], nexts[entry], heads[variable] = targets[entry], heads[variable], entry
                degree += 1
            entry = following
        if is_stale[variable]:
            is_stale[variable], scores[variable] = False, table_bits[variable] / 32
            if balanced:
                scores[variable] = 2 * table_bits[variable] + np.log2(merged[variable])
            for i in range(0 if balanced or members[leader] > _MOST_FOR_FILL else degree):
                for j in range(i):
                    key = min(near[i], near[j]) * count + max(near[i], near[j])
                    scores[variable] += bits[near[i]] * bits[near[j]] * (key not in links)
            heapq.heappush(heap, (scores[variable], variable))
            continue
        is_gone[variable] = True
        entries[leader] += 2 ** table_bits[variable]
        order.append(variable)
        lengths.append(degree)
        for i in range(degree):
            separators.append(near[i])
            table_bits[near[i]] -= bits[variable]
            merged[near[i]] += merged[variable] / degree
            is_stale[near[i]], scores[near[i]] = True, -1.0
            heapq.heappush(heap, (-1.0, near[i]))
            for j in range(i):
                link(near[i], near[j])
    return np.array(order), np.array(lengths), np.array(separators)


@kernel
def bucket_size(plan: Plan, bucket: int) -> int:
    message = plan.given + bucket
    size: int = plan.sizes[plan.order[bucket]] * (plan.offsets[message + 1] - plan.offsets[message])
    return size


@kernel
def find_places(plan: Plan, bucket: int, table: int, places: Integers) -> None:
    """For each entry of a bucket's product, where one of its tables has the matching entry."""
    starts, variables, sizes = plan.starts, plan.variables, plan.sizes
    first = starts[plan.given + bucket]
    places[0], filled = plan.offsets[table], 1
    for position in range(first - 1, starts[plan.given + bucket + 1]):
        variable = plan.order[bucket] if position < first else variables[position]
        stride, span = 0, 1
        for own in range(starts[table], starts[table + 1]):
            stride += span * (variables[own] == variable)
            span *= sizes[variables[own]]
        for value in range(1, sizes[variable]):
            for entry in range(filled):
                places[value * filled + entry] = places[entry] + value * stride
        filled *= sizes[variable]
