"""Features as rules of Markov logic."""

from collections.abc import Iterator, Sequence

from liftwise.errors import Source
from liftwise.learning.structure.census import Census
from liftwise.learning.structure.features import (
    Feature,
    Measure,
    PairFeature,
    Side,
    Structure,
    Trait,
)
from liftwise.logic.formulas import (
    TRUE,
    And,
    Atom,
    Constant,
    Counting,
    Exists,
    Formula,
    Not,
    Term,
    Variable,
    compare,
)
from liftwise.logic.model import Factor, Rule
from liftwise.logic.normal_forms import join

_SOURCE = Source("--structure")


class Wording:
    def __init__(self, structure: Structure, census: Census) -> None:
        self._structure, self._census = structure, census

    def rules(self, feature: Feature) -> Iterator[tuple[Rule, int]]:
        """Each with the sign that the feature's weight takes in it."""
        parts = list(self._parts(feature))
        if not feature.scale:
            yield Rule(join(And, parts), _SOURCE, Factor()), 1
            return
        size = Exists((Variable("n", feature.scale),), TRUE)
        below, above = self._census.ladders[feature.scale]
        for sign, rungs, direction in ("<", below, -1), (">=", above, 1):
            for rung in rungs:
                formula = join(And, [*parts, compare([(1, size)], sign, rung)])
                yield Rule(formula, _SOURCE, Factor()), direction

    def counts(self, feature: Feature) -> list[float]:
        """Of the true groundings of each of its rules, in all the worlds."""
        counts = self._census.counts(feature._replace(scale=""), self._structure)
        if not feature.scale:
            return [int(counts.sum())]
        sizes, ladder = self._census.sizes[feature.scale], self._census.ladders[feature.scale]
        holds = [sizes < rung for rung in ladder.below] + [sizes >= rung for rung in ladder.above]
        return [int(counts @ where) for where in holds]

    def _parts(self, feature: Feature) -> Iterator[Formula]:
        if isinstance(feature, PairFeature):
            ends = tuple(map(Variable, "xy", self._census.types[feature.links[0][0]]))
            yield from (Atom(name, ends[::-1] if back else ends) for name, back in feature.links)
            for end, side in zip(ends, feature.sides, strict=True):
                yield from self._role(end, side)
            return
        if feature.measure:
            yield from self._measured(feature.measure)
        for trait, holds in feature.guard:
            formula = self._trait(trait, Variable("x", feature.type))
            yield formula if holds else Not(formula)

    def _role(self, one: Variable, side: Side) -> list[Formula]:
        if side is None:
            return []
        atom = Atom(self._structure.roles[one.type], (one,))
        return [atom if side else Not(atom)]

    def _variables(self, name: str, letters: str) -> list[Variable]:
        """The owner, the column and the rest."""
        order, types = self._structure.layouts[name].order, self._census.types[name]
        names = ["x", *letters, *(f"{letters[-1]}{i}" for i in range(2, len(order)))]
        return list(map(Variable, names, (types[position] for position in order)))

    def _atom(self, name: str, terms: Sequence[Term]) -> Atom:
        order = self._structure.layouts[name].order
        return Atom(name, tuple(terms[order.index(position)] for position in range(len(order))))

    def _measured(self, measure: Measure) -> list[Formula]:
        # Bound variables have their own letters, so that none hides a free one.
        variables = self._variables(measure.predicate, "uw" if measure.columns else "yz")
        _, column, *further = variables
        filled: Formula = self._atom(measure.predicate, variables)
        if further and (measure.columns or measure.cells):
            filled = compare([(1, Exists(tuple(further), filled))], ">=", measure.cells or 1)
        parts = [*self._role(column, measure.side), filled]
        if not measure.columns:
            return parts
        return [Counting((Exists((column,), join(And, parts)),), (1,), measure.bounds)]

    def _trait(self, trait: Trait, owner: Variable) -> Formula:
        name = trait.predicate
        if not self._structure.layouts[name].order:
            return Atom(name, (owner,) * len(self._census.types[name]))
        if trait.only is None:
            return self._measured(Measure(name, trait.side, columns=1))[0]
        named = self._atom(name, [owner, Constant(trait.only, self._variables(name, "uw")[1].type)])
        if name in self._census.functional:
            return named
        return And((named, *self._measured(Measure(name, columns=1, is_exact=True))))
