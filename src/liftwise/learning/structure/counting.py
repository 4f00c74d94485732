"""The weighted count of a structure's worlds, as a tree of array operations.

It is the sum that the lifted compiler would make, in doubles. A pass takes milliseconds, gives
the whole covariance, and needs no compiling, so the search can afford thousands of them.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import reduce
from itertools import count

import numpy as np

from liftwise.learning.structure.census import Census
from liftwise.learning.structure.features import (
    Guard,
    Measure,
    ObjectFeature,
    PairFeature,
    Side,
    Structure,
    Trait,
)
from liftwise.learning.structure.moments import (
    IMPOSSIBLE,
    ONE,
    Choice,
    Degrees,
    Node,
    Power,
    Product,
    Table,
    TooLargeError,
    Tree,
    Weight,
    eliminated,
    log_binomials,
)
from liftwise.logic.formulas import Bounds

_Term = tuple[int, Table]
"""A feature's number, and how often it holds."""
_MOST_COUNTED = 50_000  # Objects of a type with a role, each of which adds a term to every sum.
_DEGREE = 1 << 30  # An axis that comes after all the others.


def counted_roles(structure: Structure, census: Census) -> list[str]:
    """The types whose role other objects see."""
    seen = {
        census.types[name][layout.order[1]]
        for name, layout in structure.layouts.items()
        if layout.is_split
    }
    for feature in structure.features:
        if isinstance(feature, PairFeature):
            ends = zip(census.types[feature.links[0][0]], feature.sides, strict=True)
            seen.update(kind for kind, side in ends if side is not None)
    return sorted(seen)


def count_tree(structure: Structure, census: Census) -> Tree:
    return Tree(_Builder(structure, census).root(), len(structure.features))


class _Builder:
    def __init__(self, structure: Structure, census: Census) -> None:
        self._structure, self._census = structure, census
        self._axes: dict[Hashable, int] = defaultdict(count().__next__)
        self._counted = {
            kind: self._axes["members", kind] for kind in counted_roles(structure, census)
        }
        if any(census.sizes[kind].max() > _MOST_COUNTED for kind in self._counted):
            raise TooLargeError
        self._named: dict[str, list[str]] = defaultdict(list)
        for feature in structure.features:
            for trait, _ in feature.guard if isinstance(feature, ObjectFeature) else ():
                if trait.only is not None and trait.only not in self._named[trait.predicate]:
                    self._named[trait.predicate].append(trait.only)
        self._own: dict[str, list[_Term]] = defaultdict(list)
        self._measures: dict[str, list[tuple[Measure, _Term]]] = defaultdict(list)
        self._pairs: dict[tuple[str, ...], list[_Term]] = defaultdict(list)
        for number, feature in enumerate(structure.features):
            steps = Table.by_world(census.steps(feature.scale))
            if isinstance(feature, PairFeature):
                self._add_pair_terms(number, feature, steps)
                continue
            term = number, self._holds(feature.guard).times(steps)
            if feature.measure:
                self._measures[feature.measure.predicate].append((feature.measure, term))
            else:
                self._own[feature.type].append(term)

    def root(self) -> Node:
        census, counts = self._census, list(self._counted.values())
        factors = {kind: list(_weights(terms)) for kind, terms in self._own.items()}
        for name, layout in self._structure.layouts.items():
            for side in layout.sides if layout.order else ():
                owner = census.types[name][layout.order[0]]
                factors.setdefault(owner, []).extend(self._row(name, side))
        parts: list[Node] = []
        for kind, own in factors.items():
            role = [self._axes[self._structure.roles[kind], None]] if kind in self._counted else []
            parts.append(Power(eliminated(own, counts + role), self._members(kind, role), role))
        parts += [self._all_pairs(types, terms) for types, terms in self._pairs.items()]
        for kind, axis in self._counted.items():
            ways = log_binomials(census.sizes[kind].astype(float), census.sizes[kind].max())
            parts.append(Weight([], Table.along(axis, ways)))
        return eliminated(parts, ())

    def _size(self, kind: str, side: Side = None) -> Table:
        sizes = self._census.sizes[kind]
        if side is None:
            return Table.by_world(sizes)
        members = np.minimum(np.arange(sizes.max() + 1), sizes[:, None])
        return Table.along(self._counted[kind], members if side else sizes[:, None] - members)

    def _members(self, kind: str, role: list[int]) -> Table:
        """The number of objects: for each value of the role, if that has an axis."""
        if not role:
            return self._size(kind)
        inside, outside = (self._size(kind, s).times(_is(role[0], s)) for s in (True, False))
        return inside.plus(outside)

    def _states(self, name: str, side: Side, values: Iterable[float]) -> Table:
        """A row is empty, or holds just one named column, each in turn, or is any other row."""
        return Table.along(self._axes[name, side], list(values))

    def _holds(self, guard: Guard) -> Table:
        table = ONE
        for (name, side, only), holds in guard:
            truths = [only is None or only == one for one in [*self._named[name], None]]
            table = table.times(self._states(name, side, (t == holds for t in [False, *truths])))
        return table

    def _row(self, name: str, side: Side) -> Iterator[Node]:
        census, named = self._census, len(self._named[name])
        _, column, *further = (census.types[name][i] for i in self._structure.layouts[name].order)
        places = self._size(column, side)
        measures = [(m, term) for m, term in self._measures[name] if m.side in (None, side)]

        def filling() -> Node:
            atom = Weight([term for m, term in measures if not m.columns and not m.cells])
            if not further:
                return atom
            cells = reduce(Table.times, map(self._size, further))
            return _some(atom, cells, [(m.bounds, term) for m, term in measures if m.cells])

        other_rows = self._states(name, side, [0] * (named + 1) + [1])
        unnamed = np.maximum(places.values - named, 0)
        logs = np.where(unnamed, np.log(np.maximum(unnamed, 1)), IMPOSSIBLE)
        if name in census.functional:
            yield filling()
            empty = self._states(name, side, [IMPOSSIBLE] + [0] * (named + 1))
            yield Weight([], other_rows.times(Table.by_world(logs)).plus(empty))
            return
        thresholds = [(m.bounds, term) for m, term in measures if m.columns]
        share = Table.by_world(logs - np.log(places.values)) if named else None
        yield Power(_some(filling(), places, thresholds, share), other_rows)
        if named:
            single = Weight([term for bounds, term in thresholds if bounds.holds(1)])
            yield Power(
                Product([filling(), single]), self._states(name, side, [0] + [1] * named + [0])
            )

    def _add_pair_terms(self, number: int, feature: PairFeature, steps: Table) -> None:
        types = self._census.types[feature.links[0][0]]
        sides = [(end, side) for end, side in enumerate(feature.sides) if side is not None]
        for is_turned in (False, True)[: 1 + (types[0] == types[1])]:
            tests = [
                _is(self._axes[n, "link", back ^ is_turned], True) for n, back in feature.links
            ]
            tests += [_is(self._axes["end", end ^ is_turned], side) for end, side in sides]
            self._pairs[types].append((number, reduce(Table.times, tests, steps)))
        if types[0] == types[1]:
            guard = [(Trait(name), True) for name, _ in feature.links]
            guard += [(Trait(self._structure.roles[types[0]]), side) for _, side in sides]
            self._own[types[0]].append((number, self._holds(tuple(guard)).times(steps)))

    def _all_pairs(self, types: tuple[str, ...], terms: list[_Term]) -> Node:
        ends = [
            [self._axes["end", end]] * (kind in self._counted) for end, kind in enumerate(types)
        ]
        firsts, seconds = map(self._members, types, ends)
        if types[0] == types[1]:
            # No object pairs with itself, and the terms cover both directions at once.
            same = _is(ends[0][0], True).times(_is(ends[1][0], True)) if ends[0] else ONE
            if ends[0]:
                same = same.plus(_is(ends[0][0], False).times(_is(ends[1][0], False)))
            seconds = seconds.plus(same.times(Table.by_world([-1]))).times(Table.by_world([0.5]))
        roles = ends[0] + ends[1]
        return Power(eliminated(list(_weights(terms)), roles), firsts.times(seconds), roles)


def _is(axis: int, value: bool) -> Table:
    return Table.along(axis, [not value, value])


def _weights(terms: list[_Term]) -> Iterator[Node]:
    by_axes = defaultdict(list)
    for term in terms:
        by_axes[tuple(term[1].axes)].append(term)
    return map(Weight, by_axes.values())


def _some(
    filling: Node, places: Table, thresholds: list[tuple[Bounds, _Term]], share: Table | None = None
) -> Node:
    """All ways to fill at least one place. `share` is the log of the part of the ways to fill
    just one that count here."""
    ends = [(least or 1) if most is None else most + 1 for (least, most), _ in thresholds]
    degrees = np.arange(1, max([1 + (share is not None), *ends]) + 1)
    factors: list[Node] = [Degrees(filling, places, _DEGREE, len(degrees))]
    terms = [
        (number, table.times(Table.along(_DEGREE, list(map(bounds.holds, degrees.tolist())))))
        for bounds, (number, table) in thresholds
    ]
    if terms:
        factors.append(Weight(terms))
    if share:
        factors.append(Weight([], share.times(Table.along(_DEGREE, degrees == 1))))
    return Choice(Product(factors) if len(factors) > 1 else factors[0], _DEGREE)
