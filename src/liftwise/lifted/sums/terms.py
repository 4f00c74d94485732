"""The numbers of one cell sum."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from operator import mul
from typing import NamedTuple, TypeAlias

from liftwise.arithmetic import Number
from liftwise.logic.formulas import Bounds

Counts: TypeAlias = tuple[int, ...]
Options: TypeAlias = Iterable[tuple[Counts, Number]]


class Crowd(NamedTuple):
    """Objects with the same weight for each cell that they can lie in."""

    size: int
    weights: dict[int, Number]


class Pairs(NamedTuple):
    values: Sequence[Sequence[Number]]
    names: Sequence[Sequence[Hashable]]
    """Equal names have equal values. Balls themselves cannot be compared."""


class Kinds(NamedTuple):
    """The pair weights again, factored as `KindTable` describes."""

    of_cell: Sequence[int]
    between: Pairs
    row: Callable[[int, Sequence[tuple[int, int]]], Number]
    """The weight of a cell's links toward some kinds, each with its number of objects."""
    row_names: Sequence[Hashable]
    """Cells with equal names have equal rows."""


class Limit(NamedTuple):
    """The charges of all the objects' cells sum to a value within bounds."""

    charges: Sequence[int]
    bounds: Bounds


def total_range(crowds: Iterable[Crowd], charges: Sequence[int]) -> tuple[int, int]:
    low = high = 0
    for size, weights in crowds:
        low += size * min(charges[cell] for cell in weights)
        high += size * max(charges[cell] for cell in weights)
    return low, high


def caps(limit: Limit, cells: Iterable[int], low: int, high: int) -> Iterator[tuple[int, int]]:
    """The most objects that some of a crowd's cells can take, given the range of the total."""
    charges, (least, most) = {cell: limit.charges[cell] for cell in cells}, limit.bounds
    for cell, charge in charges.items():
        if most is not None and (rise := charge - min(charges.values())):
            yield cell, (most - low) // rise
        if least is not None and (fall := max(charges.values()) - charge):
            yield cell, (high - least) // fall


class Table(NamedTuple):
    """Objects already summed over: their weight, by how many act like each of some cells."""

    cells: Sequence[int]
    weights: dict[Counts, Number]

    def totals(self, charges: Sequence[int]) -> Iterator[tuple[int, Counts]]:
        """The entries with their totals, if the table keeps different charges apart."""
        columns = [charges[cell] for cell in self.cells]
        return ((sum(map(mul, columns, counts)), counts) for counts in self.weights)

    def within(self, limits: Iterable[Limit]) -> "Table":
        table = self
        for charges, bounds in limits:
            kept = (counts for total, counts in table.totals(charges) if bounds.holds(total))
            table = Table(self.cells, {counts: self.weights[counts] for counts in kept})
        return table
