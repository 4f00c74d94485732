"""The layouts and features that the search may try, given what the data holds."""

from collections.abc import Iterator
from itertools import combinations, permutations, product

import numpy as np

from liftwise.learning.structure.census import Census
from liftwise.learning.structure.features import (
    Feature,
    Guard,
    Layout,
    Measure,
    ObjectFeature,
    PairFeature,
    Side,
    Structure,
    Trait,
)

Family = list[Feature]
"""Features on the same few atoms, which one pass can rate together."""

_THRESHOLDS = 1, 2, 3, 4, 6, 9, 16
_MOST_NAMED = 12
_MOST_PARTNERS = 6
_MOST_SPLIT = 2000  # Columns. A split row is summed again for each number of them with the role.
_LONGEST_ORDER = 4


def layouts(name: str, census: Census, roles: dict[str, str]) -> Iterator[Layout]:
    types = census.types[name]
    if name in census.functional:
        yield Layout((1 - census.functional[name], census.functional[name]))
        return
    if len(types) == 2:
        yield Layout()
    for owner, column in permutations(range(min(len(types), _LONGEST_ORDER)), 2):
        order = owner, column, *(i for i in range(len(types)) if i not in (owner, column))
        yield Layout(order)
        if types[column] in roles and census.sizes[types[column]].max() <= _MOST_SPLIT:
            yield Layout(order, is_split=True)


def own_families(structure: Structure, census: Census) -> Iterator[Family]:
    """Features of one relation, or of the relations between one pair, and of the roles."""
    for name, layout in structure.layouts.items():
        types = census.types[name]
        if layout.order:
            owner = types[layout.order[0]]
            guards = _role_guards(owner, structure)
            yield list(_row_features(name, guards, structure, census))
            if named := _named_traits(name, structure, census):
                yield [ObjectFeature(owner, (*g, (t, True))) for g in guards for t in named]
        elif len(types) == 2:
            yield list(_pair_features(name, structure, census))


def openings(structure: Structure, census: Census) -> list[tuple[Feature, ...]]:
    """Features to start from: none, a peak at one link for each row, or a whole histogram.

    They may pay only together: a long tail needs a high rate, which needs steps to hold it down.
    """
    *_, (name, layout) = structure.layouts.items()
    if not layout.order or name in census.functional:
        return [()]
    owner = census.types[name][layout.order[0]]
    rates = [Measure(name, cells=1)] * (len(layout.order) > 2)
    rates += [Measure(name, True)] * layout.is_split
    base = [ObjectFeature(owner, (), rate) for rate in rates]
    features = list(_row_features(name, [()], structure, census))
    peaks = [f for f in features if f.measure and f.measure.is_exact]
    steps = [f for f in features if f.scale or not f.measure or f.measure.columns > 1]
    return [(), (*base, *peaks), (*base, *steps)]


def joint_families(structure: Structure, census: Census) -> Iterator[Family]:
    """Features of two traits of an object, for the traits that go together most in the data."""
    by_type: dict[str, list[list[Trait]]] = {}
    for name, layout in structure.layouts.items():
        kind = census.types[name][layout.order[0] if layout.order else 0]
        by_type.setdefault(kind, []).extend(_trait_groups(name, structure, census))
    for kind, groups in by_type.items():
        for first, second in _partners(kind, groups, structure, census):
            is_role = Trait(structure.roles.get(kind, "")) in first + second
            guards = [()] if is_role else _role_guards(kind, structure)
            family: Family = [
                ObjectFeature(kind, (*guard, *zip(traits, signs, strict=True)))
                for guard, traits in product(guards, product(first, second))
                for signs in product((True, False), repeat=2)
                if all(sign or t.only is None for t, sign in zip(traits, signs, strict=True))
            ]
            for row, others in (first[0], second), (second[0], first):
                tests: list[Guard] = [((trait, True),) for trait in others]
                tests += [((others[0], False),)] * (others[0].only is None)
                features = _row_features(row.predicate, tests, structure, census)
                family += [f for f in features if f.measure and f.measure.side == row.side]
            yield family


def _sides(kind: str, structure: Structure) -> tuple[Side, ...]:
    return (None, True, False) if kind in structure.roles else (None,)


def _role_guards(kind: str, structure: Structure) -> list[Guard]:
    sides = _sides(kind, structure)
    return [() if side is None else ((Trait(structure.roles[kind]), side),) for side in sides]


def _scales(kinds: list[str], census: Census) -> list[str]:
    return [kind for kind in dict.fromkeys(kinds) if np.ptp(census.steps(kind))]


def _row_features(
    name: str, guards: list[Guard], structure: Structure, census: Census
) -> Iterator[ObjectFeature]:
    layout = structure.layouts[name]
    if not layout.order or name in census.functional:
        return
    owner, column, *further = (census.types[name][position] for position in layout.order)
    for side in dict.fromkeys([None, *layout.sides]):
        owners, _, cells = census.filled_columns(name, side, structure)
        measures = [Measure(name, side)]
        if further:
            measures += [Measure(name, side, cells=k) for k in _thresholds(cells.max(initial=0))]
        if side in layout.sides:
            longest = np.bincount(owners).max(initial=0)
            measures.append(Measure(name, side, columns=1, is_exact=True))
            measures += [Measure(name, side, columns=k) for k in _thresholds(longest)[1:]]
            yield from (ObjectFeature(owner, (*g, (Trait(name, side), True))) for g in guards)
        yield from (ObjectFeature(owner, g, measure) for g in guards for measure in measures)
    if () in guards:
        for kind in _scales(further or [column], census):
            yield ObjectFeature(owner, (), Measure(name), kind)
        for kind in _scales([column] * bool(further), census):
            yield ObjectFeature(owner, (), Measure(name, cells=1), kind)


def _thresholds(most: int) -> list[int]:
    """Up to the first that the data never reaches."""
    return list(_THRESHOLDS[: 1 + sum(threshold <= most for threshold in _THRESHOLDS)])


def _named_traits(name: str, structure: Structure, census: Census) -> list[Trait]:
    """Only values are named: objects of a type that is nothing but this relation's column."""
    layout = structure.layouts[name]
    if len(layout.order) != 2:
        return []
    kind = census.types[name][layout.order[1]]
    if sum(types.count(kind) for types in census.types.values()) > 1:
        return []
    named = census.recurring[kind]
    return [Trait(name, only=one) for one in named] if len(named) <= _MOST_NAMED else []


def _trait_groups(name: str, structure: Structure, census: Census) -> list[list[Trait]]:
    """The traits of a group are values of one variable."""
    layout, types = structure.layouts[name], census.types[name]
    if not layout.order:
        return [[Trait(name)]] * (len(types) == 1)
    named = _named_traits(name, structure, census)
    if name in census.functional:
        return [named] * bool(named)
    return [[Trait(name, side), *named] for side in layout.sides]


def _partners(
    kind: str, groups: list[list[Trait]], structure: Structure, census: Census
) -> Iterator[tuple[list[Trait], list[Trait]]]:
    if len(groups) < 2:
        return
    features = [ObjectFeature(kind, ((trait, True),)) for group in groups for trait in group]
    columns = np.array([census.amounts(feature, structure) for feature in features], float)
    columns -= columns.mean(1, keepdims=True)
    columns /= np.linalg.norm(columns, axis=1, keepdims=True) + 1e-9
    starts = np.cumsum([0, *map(len, groups[:-1])])
    ties = np.maximum.reduceat(np.maximum.reduceat(abs(columns @ columns.T), starts), starts, 1)
    ranks = np.argsort(np.argsort(-ties, kind="stable"), kind="stable")
    for one, other in combinations(range(len(groups)), 2):
        if min(ranks[one, other], ranks[other, one]) <= _MOST_PARTNERS:
            yield groups[one], groups[other]


def _pair_features(name: str, structure: Structure, census: Census) -> Iterator[Feature]:
    types = census.types[name]
    link, directions = (name, False), (False, True)[: 1 + (types[0] == types[1])]
    partners = [
        (other, back)
        for other, layout in structure.layouts.items()
        if not layout.order and census.types[other] == types and other >= name
        for back in directions
    ]
    for links in (tuple(dict.fromkeys([link, partner])) for partner in partners):
        for sides in product(_sides(types[0], structure), _sides(types[1], structure)):
            yield PairFeature(links, sides)
    yield from (PairFeature((link,), scale=kind) for kind in _scales(list(types), census))
    if types[0] == types[1]:
        for guard in _role_guards(types[0], structure):
            yield ObjectFeature(types[0], (*guard, (Trait(name), True)))
