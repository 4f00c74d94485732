"""The labels by which a derivation says which part of a world each of its factors weighs."""

from typing import NamedTuple

from liftwise.logic.formulas import Bounds


class Scope(NamedTuple):
    """The factors inside are about the objects of these domains."""

    domains: tuple[int, ...]


class Member(NamedTuple):
    """The atoms of one object, which belongs to one of some groups and lies in a cell."""

    domain: int
    groups: tuple[int, ...] | None = None
    """None for any."""
    cell: int | None = None
    quotas: tuple[Bounds, ...] = ()
    kind: int | None = None
    """Set where pairs are weighed by kind and not by cell."""


class Pair(NamedTuple):
    """The atoms between two objects in these cells or kinds, the lower number first."""

    first: int
    second: int


class Row(NamedTuple):
    """The links that one object of a cell makes on its own."""

    cell: int


class Toward(NamedTuple):
    """One link of a row, to an object of this kind."""

    kind: int


class Need(NamedTuple):
    """The state of an object that still has links to make."""

    cell: int
    quotas: tuple[Bounds, ...]


class Removal(NamedTuple):
    """An object settles its links with the others, of which `left` remain.

    Several go together if they have no atoms left to report.
    """

    left: int
    need: Need
    together: int = 1


class Meeting(NamedTuple):
    """The atoms between the object being removed and one other, whose state may change."""

    before: Need
    after: Need


class Arrival(NamedTuple):
    """An object joins the end of a line, and settles its links with those before it."""

    number: int
    before: Need
    after: Need
    near: tuple[int, ...]
    """The arrivals that it meets one by one. The others it meets by their state."""


class Beside(NamedTuple):
    """The meeting with one particular earlier arrival."""

    number: int
