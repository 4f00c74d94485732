"""Weigh the atoms between two objects, given their cells."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from operator import add
from typing import TypeAlias

from liftwise.lifted.cells import CellTable, Satisfied
from liftwise.lifted.circuit import Amounts, Cell, KindTable, Link, Links, Matrix, Node, Placement
from liftwise.lifted.compiler import Compiler
from liftwise.lifted.theory import Clause, Theory, connected_parts, relations_of
from liftwise.logic.model import Order

_TASK = "weighing pairs"
_Entry: TypeAlias = tuple[Cell, Satisfied]


@dataclass
class _Factor:
    """Pair clauses between two domains that share binary atoms, and share none with others."""

    clauses: dict[int, Clause]
    mask: int
    atoms: set[int]
    sides: set[int]
    """The sides whose quotas its atoms add to."""
    reader: int | None = None
    """The side that may see all of its own cell, while it sees only the other side's kind."""
    values: dict[Hashable, list[Link]] = field(default_factory=dict)


class PairTable:
    """The first object of a pair is the one from the earlier domain."""

    def __init__(self, compiler: Compiler, table: CellTable) -> None:
        self._compiler = compiler
        self._cells = table.cells
        self._nothing: Amounts = (0,) * len(table.quotas)
        self._atoms: dict[tuple[int, int], set[int]] = {}
        self._counted: dict[int, list[tuple[bool, int, int]]] = {}  # A sign, a side and a quota.
        self._ordered: dict[int, tuple[Order, int]] = {}  # With the side of its first argument.
        for quota, tally in enumerate(table.quotas):
            for term in tally.terms:
                for atom, subject in () if term.is_single else self._orientations(term.relation):
                    entry = term.sign, subject ^ term.row[0], quota
                    self._counted.setdefault(atom, []).append(entry)
        for relation, order in table.ordering.readings if table.ordering else ():
            self._ordered |= {atom: (order, side) for atom, side in self._orientations(relation)}
        self._factors = {
            domains: self._split(table.remainders.get(domains, {}), self._atoms.get(domains, set()))
            for domains in table.remainders.keys() | self._atoms.keys()
        }
        factors = [factor for factors in self._factors.values() for factor in factors]
        self.rows_are_independent = all(len(factor.sides) < 2 for factor in factors)

    def _orientations(self, relation: int) -> Iterator[tuple[int, int]]:
        """The ground atoms of a binary relation in a pair, with the side of each first argument."""
        vocabulary = self._compiler.vocabulary
        subject, other = vocabulary.relations[relation].domains
        for side in (0, 1) if subject == other else (int(subject > other),):
            atom = vocabulary.slice(relation, (side, 1 - side))
            self._atoms.setdefault((min(subject, other), max(subject, other)), set()).add(atom)
            yield atom, side

    def _split(self, clauses: dict[int, Clause], extra_atoms: set[int]) -> list[_Factor]:
        bits = list(clauses)
        keys = [relations_of([clause]) for clause in clauses.values()]
        keys += [{atom} for atom in sorted(extra_atoms)]
        factors = []
        for part in connected_parts(keys):
            block = {bits[i]: clauses[bits[i]] for i in part if i < len(bits)}
            atoms = set().union(*(keys[i] for i in part))
            sides = {side for atom in atoms for _, side, _ in self._counted.get(atom, ())}
            factors.append(_Factor(block, sum(block), atoms, sides))
        return factors

    def placements(self) -> list[Placement]:
        orders = [order for order, _ in self._ordered.values()]
        distances = {0} | {order.distance for order in orders if order.kind != "linear"}
        wraps = {False, any(order.kind == "circular" for order in orders)}
        return [Placement(*placement) for placement in sorted(product(distances, wraps))]

    def _value(
        self, factor: _Factor, unmet: int, placement: Placement | None, earlier: int
    ) -> list[Link]:
        """The ways to set a factor's atoms, by what they add to quotas."""
        key = (unmet, placement, earlier) if placement else unmet
        if key in factor.values:
            return factor.values[key]
        clauses = [clause for bit, clause in factor.clauses.items() if bit & unmet]
        for atom in factor.atoms & self._ordered.keys() if placement else ():
            order, subject = self._ordered[atom]
            assert placement
            if subject == earlier:
                holds = order.kind == "linear" or order.distance == placement.distance
            else:
                holds = order.kind == "circular" and placement.wraps
            clauses.append(_unit(atom, holds))
        counted, links = sorted(factor.atoms & self._counted.keys()), []
        for values in product((False, True), repeat=len(counted)):
            amounts = [list(self._nothing), list(self._nothing)]
            for atom, value in zip(counted, values, strict=True):
                for sign, side, quota in self._counted[atom]:
                    amounts[side][quota] += sign == value
            theory = Theory(frozenset([*clauses, *map(_unit, counted, values)]))
            weight = self._compiler.count(theory, factor.atoms)
            links.append(Link(tuple(amounts[0]), tuple(amounts[1]), weight))
        factor.values[key] = self._collected(links)
        return factor.values[key]

    def _collected(self, links: Iterable[Link]) -> list[Link]:
        build = self._compiler.build
        alike: dict[tuple[Amounts, Amounts], list[Node]] = {}
        for first, second, weight in links:
            alike.setdefault((first, second), []).append(weight)
        summed = (Link(*amounts, build.sum(weights)) for amounts, weights in alike.items())
        return [link for link in summed if link.weight is not build.zero]

    def _joint(
        self,
        one: _Entry,
        other: _Entry,
        readers: Sequence[int | None],
        placement: Placement | None = None,
    ) -> tuple[Link, ...]:
        """The product of the factors with these readers, where `one` is side 0 and the earlier."""
        swapped = one[0].domain > other[0].domain
        (first, shown), (second, seen) = (other, one) if swapped else (one, other)
        build, plain = self._compiler.build, []
        links = [Link(self._nothing, self._nothing, build.one)]
        for factor in self._factors.get((first.domain, second.domain), ()):
            if (factor.reader if factor.reader is None else factor.reader ^ swapped) not in readers:
                continue
            options = self._value(factor, factor.mask & ~(shown[0] | seen[1]), placement, swapped)
            if not factor.sides and options:
                plain.append(options[0].weight)
                continue
            links = self._collected(
                Link(
                    _plus(a.first, b.first),
                    _plus(a.second, b.second),
                    build.product([a.weight, b.weight]),
                )
                for a, b in product(links, options)
            )
        links = [link._replace(weight=build.product([link.weight, *plain])) for link in links]
        return tuple(map(Link.reversed, links) if swapped else links)

    def _weight(self, links: tuple[Link, ...]) -> Node:
        return links[0].weight if links else self._compiler.build.zero

    def links(self, placement: Placement | None) -> Links:
        """Without a placement, a pair is weighed once, with the earlier cell as its first."""
        rows: list[tuple[tuple[Link, ...], ...]] = []
        for index, one in enumerate(self._compiler.budget.track(self._cells, _TASK)):
            known = [] if placement else [tuple(map(Link.reversed, row[index])) for row in rows]
            rest = (self._joint(one, c, (None, 0, 1), placement) for c in self._cells[len(known) :])
            rows.append((*known, *rest))
        return tuple(rows)

    def weights(self) -> Matrix:
        return tuple(tuple(map(self._weight, row)) for row in self.links(None))

    def by_kind(self) -> KindTable:
        shown = self._choose_readers()
        examples: dict[Hashable, tuple[int, _Entry]] = {}
        kinds = []
        for cell, satisfied in self._cells:
            key = cell.domain, *map(int.__and__, satisfied, shown[cell.domain])
            kinds.append(examples.setdefault(key, (len(examples), (cell, satisfied)))[0])
        others, track = [entry for _, entry in examples.values()], self._compiler.budget.track
        between = tuple(
            tuple(self._weight(self._joint(one, other, [None])) for other in others)
            for one in track(others, _TASK)
        )
        toward = tuple(
            tuple(self._joint(one, other, [0]) for other in others)
            for one in track(self._cells, _TASK)
        )
        return KindTable(tuple(kinds), between, toward)

    def _choose_readers(self) -> dict[int, list[int]]:
        """By domain and side, the clauses through which a cell shows itself to others."""
        members: dict[int, list[Satisfied]] = {}
        for cell, satisfied in self._cells:
            members.setdefault(cell.domain, []).append(satisfied)
        shown = {domain: [0, 0] for domain in members}
        for domains, factors in self._factors.items():
            # Between two domains one side reads every factor, so that it can show nothing.
            whole = sum(factor.mask for factor in factors)
            for factor in factors:
                mask = factor.mask if domains[0] == domains[1] else whole
                views = [len({cell[s] & mask for cell in members[domains[s]]}) for s in (0, 1)]
                if factor.sides:
                    factor.reader = min(factor.sides)
                elif views[0] != views[1] or domains[0] != domains[1]:
                    factor.reader = int(views[0] <= views[1])
                for side in (0, 1):
                    if side != factor.reader:
                        shown[domains[side]][side] |= factor.mask
        return shown


def _unit(atom: int, value: bool) -> Clause:
    return Clause((), ((atom, value, ()),))


def _plus(first: Amounts, second: Amounts) -> Amounts:
    return tuple(map(add, first, second))
