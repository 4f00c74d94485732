"""The training worlds as arrays, in which a feature is counted without grounding it."""

from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from liftwise.learning.structure.features import (
    Feature,
    Measure,
    ObjectFeature,
    PairFeature,
    Side,
    Structure,
    Trait,
)
from liftwise.logic.arrays import Flags, Floats, Integers, distinct_rows
from liftwise.logic.evidence import IS_TRUE
from liftwise.logic.model import Type
from liftwise.logic.problem import Problem

_RUNGS = sorted({round(float(f"{10 ** (step / 10):.2g}")) for step in range(3, 120)})
"""Ten sizes to a decade. A weight that steps at each follows the log of the size."""
RUNG_WEIGHT = -float(np.log(10)) / 10
"""At each rung. It makes a rate inverse to the size, so that degrees stay the same."""
_REACH = 3  # How many times smaller or larger than any training world a ladder still serves.


class Ladder(NamedTuple):
    """The sizes at which a weight steps, below and above that of a typical training world."""

    below: list[int]
    above: list[int]

    def steps(self, size: int) -> int:
        return sum(size >= rung for rung in self.above) - sum(size < rung for rung in self.below)


class Census:
    """The objects of a type are numbered through all the worlds. Only named ones have atoms."""

    def __init__(
        self, worlds: Sequence[Problem], names: Sequence[str], types: Mapping[str, Type]
    ) -> None:
        self.worlds = len(worlds)
        self.types = {name: worlds[0].predicates[name].types for name in names}
        self.functional = {
            name: positions[0]
            for name in names
            if (positions := worlds[0].predicates[name].exactly_one)
        }
        """The position of an exactly-one argument."""
        kinds = sorted({kind for kinds in self.types.values() for kind in kinds})
        self.sizes = {kind: np.array([world.size(kind) for world in worlds]) for kind in kinds}
        self.atoms: dict[str, Integers] = {}
        self.recurring: dict[str, dict[str, Integers]] = {}
        """By type, the objects that a formula may name, with their number in each world."""
        self._homes: dict[str, Integers] = {}
        self._stands_for: dict[str, Floats] = {}
        self._counts: dict[Hashable, Floats] = {}
        self._columns: dict[Hashable, Integers] = {}
        numbers = {kind: self._number(types[kind], worlds) for kind in kinds}
        for name, arguments in self.types.items():
            rows = [
                [numbers[kind][index][one] for kind, one in zip(arguments, row, strict=True)]
                for index, world in enumerate(worlds)
                for row, fact in world.facts.get(name, {}).items()
                if fact[0] == IS_TRUE
            ]
            self.atoms[name] = np.array(rows, np.int64).reshape(-1, len(arguments))
        self.ladders = {kind: _ladder(sizes) for kind, sizes in self.sizes.items()}

    def _number(self, kind: Type, worlds: Sequence[Problem]) -> list[dict[str, int]]:
        """After each world's named objects comes one that stands for all its unnamed ones."""
        numbers, homes, shares = [], list[int](), list[int]()
        for index, world in enumerate(worlds):
            population = world.populations[kind.name]
            numbers.append({one: len(homes) + i for i, one in enumerate(population.objects)})
            homes += [index] * (len(numbers[-1]) + 1)
            shares += [1] * len(numbers[-1]) + [population.unnamed]
        self._homes[kind.name] = np.array(homes)
        self._stands_for[kind.name] = np.array(shares, float)
        self.recurring[kind.name] = {
            one: np.array([own[one] for own in numbers])
            for one in (numbers[0] if len(worlds) > 1 else kind.objects)
            if all(one in own for own in numbers)
        }
        return numbers

    def steps(self, scale: str) -> Floats:
        """What a feature's count is multiplied by in each world."""
        if not scale:
            return np.ones(self.worlds)
        return np.array([self.ladders[scale].steps(size) for size in self.sizes[scale]], float)

    def counts(self, feature: Feature, structure: Structure) -> Floats:
        """In each world."""
        layouts = (structure.layouts.get(name) for name in sorted(feature.predicates))
        key = feature, *layouts, *structure.roles.values()
        if key not in self._counts:
            self._counts[key] = self._counted(feature, structure)
        return self._counts[key]

    def _counted(self, feature: Feature, structure: Structure) -> Floats:
        if isinstance(feature, PairFeature):
            kind = self.types[feature.links[0][0]][0]
            amounts = self._links(feature, structure)
        else:
            kind, amounts = feature.type, self.amounts(feature, structure)
        totals = np.bincount(self._homes[kind], amounts * self._stands_for[kind], self.worlds)
        return totals * self.steps(feature.scale)

    def amounts(self, feature: ObjectFeature, structure: Structure) -> Integers:
        """For each object."""
        amounts: Integers = np.ones(len(self._homes[feature.type]), np.int64)
        if feature.measure:
            amounts = self._measured(feature.measure, structure)
        for trait, holds in feature.guard:
            amounts = amounts * (self._has(trait, structure) == holds)
        return amounts

    def selectivity(self, unary: str) -> float:
        """How far the relations' atoms are from falling evenly on objects with and without it."""
        (kind,), total = self.types[unary], 0.0
        has = self._tally(kind, self.atoms[unary][:, 0]) > 0
        share = has.sum() / max(self._stands_for[kind].sum(), 1)
        for name, types in self.types.items() if 0 < share < 1 else ():
            ends = [has[self.atoms[name][:, i]] - share for i, t in enumerate(types) if t == kind]
            for end in ends if len(types) > 1 else ():
                total += end.sum() ** 2 / (share * (1 - share) * max(len(end), 1))
            for one, other in combinations(ends, 2):
                total += (one @ other / (share * (1 - share))) ** 2 / max(len(one), 1)
        return total

    def filled_columns(self, name: str, side: Side, structure: Structure) -> Integers:
        """Three arrays: the owner, the column, and how many of its cells are true."""
        owner, column = structure.layouts[name].order[:2]
        atoms, kind = self.atoms[name], self.types[name][column]
        if (key := (name, owner, column, side, structure.roles.get(kind))) not in self._columns:
            ends = atoms[self._is_on(side, kind, structure)[atoms[:, column]]].T[[owner, column]]
            firsts, places = distinct_rows(list(ends), ends.shape[1])
            self._columns[key] = np.array([*ends[:, firsts], np.bincount(places)])
        return self._columns[key]

    def _tally(self, kind: str, objects: Integers) -> Integers:
        return np.bincount(objects, minlength=len(self._homes[kind]))

    def _measured(self, measure: Measure, structure: Structure) -> Integers:
        name = measure.predicate
        kind = self.types[name][structure.layouts[name].order[0]]
        owners, _, cells = self.filled_columns(name, measure.side, structure)
        if measure.columns:
            test = np.equal if measure.is_exact else np.greater_equal
            return np.where(test(self._tally(kind, owners), measure.columns), 1, 0)
        counted = owners[cells >= measure.cells] if measure.cells else owners.repeat(cells)
        return self._tally(kind, counted)

    def _has(self, trait: Trait, structure: Structure) -> Flags:
        name, types = trait.predicate, self.types[trait.predicate]
        if not (order := structure.layouts[name].order):
            atoms = self.atoms[name]
            return self._tally(types[0], atoms[atoms[:, 0] == atoms[:, -1], 0]) > 0
        owners, columns, _ = self.filled_columns(name, trait.side, structure)
        degrees = self._tally(types[order[0]], owners)
        if trait.only is None:
            return degrees > 0
        named = owners[np.isin(columns, self.recurring[types[order[1]]][trait.only])]
        return np.where(degrees == 1, self._tally(types[order[0]], named), 0) > 0

    def _is_on(self, side: Side, kind: str, structure: Structure) -> Flags:
        if side is None:
            return np.ones(len(self._homes[kind]), bool)
        return np.equal(self._has(Trait(structure.roles[kind]), structure), side)

    def _links(self, feature: PairFeature, structure: Structure) -> Integers:
        """For each first argument."""
        types = self.types[feature.links[0][0]]
        span = len(self._homes[types[1]])
        keys = (
            self.atoms[name] @ ([1, span] if back else [span, 1]) for name, back in feature.links
        )
        firsts, seconds = np.divmod(reduce(np.intersect1d, keys), span)
        is_on = [self._is_on(*end, structure) for end in zip(feature.sides, types, strict=True)]
        return self._tally(types[0], firsts[is_on[0][firsts] & is_on[1][seconds]])


def _ladder(sizes: Integers) -> Ladder:
    typical = np.exp(np.log(np.maximum(sizes, 1)).mean())
    rungs = [rung for rung in _RUNGS if sizes.min() / _REACH < rung <= sizes.max() * _REACH]
    return Ladder([r for r in rungs if r <= typical], [r for r in rungs if r > typical])
