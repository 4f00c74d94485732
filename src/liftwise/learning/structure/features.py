"""The models that the search moves among.

A relation is laid out in *rows* or in *pairs*. A row holds the atoms that share one argument, its
owner. Objects see nothing of each other but a *role*: at most one unary predicate of each type.
So once the roles are counted, all objects and all pairs are independent, and the model lifts.
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from liftwise.logic.formulas import Bounds

Side: TypeAlias = bool | None
"""Objects with their type's role, those without it, or all."""


class Layout(NamedTuple):
    order: tuple[int, ...] = ()
    """For rows, the positions of the owner, of the column, and of any further arguments, which
    make a column's cells. Empty for pairs, and for a unary predicate."""
    is_split: bool = False
    """Whether a row has a part for the columns with the role, and a part for the others."""

    @property
    def sides(self) -> tuple[Side, ...]:
        return (True, False) if self.is_split else (None,)


class Trait(NamedTuple):
    """Of an object: its own atom, P(x) or R(x, x), or else that its row is not empty."""

    predicate: str
    side: Side = None
    only: str | None = None
    """If set, the row holds this column and no other."""


Guard: TypeAlias = tuple[tuple[Trait, bool], ...]


class Measure(NamedTuple):
    """What is counted in a row. Without a threshold, it is the true atoms."""

    predicate: str
    side: Side = None
    columns: int = 0
    """One, if at least so many columns have a true atom."""
    cells: int = 0
    """The columns that have at least so many true atoms."""
    is_exact: bool = False
    """Whether `columns` is the most, too."""

    @property
    def bounds(self) -> Bounds:
        least = self.columns or self.cells
        return Bounds(least, least if self.is_exact else None)


class ObjectFeature(NamedTuple):
    type: str
    guard: Guard
    measure: Measure | None = None
    scale: str = ""
    """A type with whose size the weight changes, by one step for each rung of its ladder."""

    @property
    def predicates(self) -> set[str]:
        measured = [self.measure.predicate] if self.measure else []
        return {*measured, *(trait.predicate for trait, _ in self.guard)}


class PairFeature(NamedTuple):
    links: tuple[tuple[str, bool], ...]
    """Relations that all hold of x and y, each with whether it is read backwards."""
    sides: tuple[Side, Side] = None, None
    scale: str = ""

    @property
    def predicates(self) -> set[str]:
        return {predicate for predicate, _ in self.links}


Feature: TypeAlias = ObjectFeature | PairFeature


class Structure(NamedTuple):
    layouts: Mapping[str, Layout]
    roles: Mapping[str, str]
    """By type."""
    features: tuple[Feature, ...]
    """First, the one-atom formula of each predicate in `layouts`."""

    def adding(self, *features: Feature) -> "Structure":
        return self._replace(features=(*self.features, *features))


def unit_feature(predicate: str, types: tuple[str, ...], layout: Layout) -> Feature:
    if layout.order:
        return ObjectFeature(types[layout.order[0]], (), Measure(predicate))
    if len(types) == 2:
        return PairFeature(((predicate, False),))
    return ObjectFeature(types[0], ((Trait(predicate), True),))
