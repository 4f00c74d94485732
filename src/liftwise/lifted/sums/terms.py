"""The numbers of one cell sum."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeAlias

from liftwise.arithmetic import Number

Counts: TypeAlias = tuple[int, ...]


class Crowd(NamedTuple):
    """Objects with the same weight for each cell that they can lie in."""

    size: int
    weights: dict[int, Number]


class Pairs(NamedTuple):
    values: Sequence[Sequence[Number]]
    names: Sequence[Sequence[Hashable]]
    """Equal names have equal values. Balls themselves cannot be compared."""


class Kinds(NamedTuple):
    """The pair weights again, factored as `CellSum` describes."""

    of_cell: Sequence[int]
    between: Pairs
    toward: Pairs


class Table(NamedTuple):
    """Objects already summed over: their weight, by how many act like each of some cells."""

    cells: Sequence[int]
    weights: dict[Counts, Number]
