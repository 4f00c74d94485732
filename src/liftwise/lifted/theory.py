"""Shattered theories: the normal form on which the lifting rules work.

Domains are disjoint, the variables of a clause stand for distinct objects, and an atom's
arguments are distinct variables. No constants, equalities or evidence remain.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, groupby, islice, permutations, product
from typing import NamedTuple, TypeAlias

from liftwise.lifted.circuit import Builder, ForEach, Node

Literal: TypeAlias = tuple[int, bool, tuple[int, ...]]
"""A relation, its sign, and its arguments as variables of the clause."""


class Clause(NamedTuple):
    domains: tuple[int, ...]
    """The domain of each variable."""
    literals: tuple[Literal, ...]


Theory: TypeAlias = frozenset[Clause]
CONTRADICTION = Clause((), ())


def make_clause(domains: Sequence[int], literals: Iterable[Literal]) -> Clause:
    """A clause in canonical form.

    Variables that no literal uses are dropped. That is sound because shattering makes only
    clauses whose domains have enough objects.
    """
    ordered = tuple(sorted(set(literals)))
    return _canonical(tuple(domains), ordered) if domains else Clause((), ordered)


@lru_cache(maxsize=1 << 16)
def _canonical(domains: tuple[int, ...], literals: tuple[Literal, ...]) -> Clause:
    used = sorted({v for _, _, arguments in literals for v in arguments}, key=domains.__getitem__)
    orders = product(*(permutations(run) for _, run in groupby(used, domains.__getitem__)))

    def renamed(order: tuple[tuple[int, ...], ...]) -> tuple[Literal, ...]:
        new = {old: index for index, old in enumerate(chain(*order))}
        return tuple(sorted((r, sign, tuple([new[v] for v in a])) for r, sign, a in literals))

    # Any renaming is right; trying them all only makes equal clauses look equal.
    return Clause(tuple(domains[v] for v in used), min(map(renamed, islice(orders, 120))))


def relations_of(theory: Iterable[Clause]) -> set[int]:
    return {literal[0] for clause in theory for literal in clause.literals}


def restrict(theory: Iterable[Clause], values: Mapping[int, bool]) -> Theory:
    """What is left of a theory once every atom of some relations has a known value."""
    clauses = []
    for clause in theory:
        shortened = False
        for relation, sign, _ in clause.literals:
            if relation in values:
                if values[relation] == sign:
                    break
                shortened = True
        else:
            if shortened:
                rest = [literal for literal in clause.literals if literal[0] not in values]
                clause = make_clause(clause.domains, rest)
            clauses.append(clause)
    return frozenset(clauses)


def connected_parts(keys: Sequence[Iterable[int]]) -> list[list[int]]:
    """Group the positions of `keys` so that no two groups share a key."""
    holders: dict[int, list[int]] = {}
    for position, held in enumerate(keys):
        for key in held:
            holders.setdefault(key, []).append(position)
    parts, seen = [], set()
    for start in range(len(keys)):
        if start not in seen:
            seen.add(start)
            part = [start]
            for position in part:
                for key in keys[position]:
                    fresh = [other for other in holders.pop(key, ()) if other not in seen]
                    seen.update(fresh)
                    part.extend(dict.fromkeys(fresh))
            parts.append(part)
    return parts


class Domain(NamedTuple):
    label: str
    is_single: bool = False
    """Whether it is known to hold exactly one object."""
    parent: int | None = None
    """If set, this domain is its parent less one object."""


class Relation(NamedTuple):
    symbol: str
    """The predicate that this relation is a piece of."""
    domains: tuple[int, ...]
    if_true: Node
    if_false: Node


@dataclass
class Vocabulary:
    """The domains and relations that the theories of one compilation refer to by number."""

    build: Builder = field(default_factory=Builder)
    domains: list[Domain] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    observed: dict[int, list[bool | None]] = field(default_factory=dict)
    """For a unary relation with evidence, the value that each group of its domain must take."""
    _rests: dict[int, int] = field(default_factory=dict)
    _slices: dict[tuple[int, tuple[int, ...], int], int] = field(default_factory=dict)

    def add_domain(self, domain: Domain) -> int:
        self.domains.append(domain)
        return len(self.domains) - 1

    def add_relation(self, relation: Relation) -> int:
        self.relations.append(relation)
        return len(self.relations) - 1

    def without_one(self, domain: int) -> int:
        if domain not in self._rests:
            rest = Domain(f"{self.domains[domain].label}'", parent=domain)
            self._rests[domain] = self.add_domain(rest)
        return self._rests[domain]

    def slice(self, relation: int, positions: tuple[int, ...], copy: int = 0) -> int:
        """The relation with some arguments fixed to objects, which leave their domains."""
        key = relation, positions, copy
        if key not in self._slices:
            whole = self.relations[relation]
            domains = [d for i, d in enumerate(whole.domains) if i not in positions]
            for position in positions:
                fixed = whole.domains[position]
                domains = [self.without_one(d) if d == fixed else d for d in domains]
            self._slices[key] = self.add_relation(whole._replace(domains=tuple(domains)))
        return self._slices[key]

    def for_each(self, domain: int, child: Node) -> Node:
        if self.domains[domain].is_single or child in (self.build.one, self.build.zero):
            return child
        return self.build.make(ForEach, domain, child)

    def atom_weight(self, relation: int, value: bool | None) -> Node:
        """The weight of one atom that is true, false or free."""
        entry = self.relations[relation]
        if value is None:
            return self.build.sum([entry.if_true, entry.if_false])
        return entry.if_true if value else entry.if_false

    def weight(self, relation: int, value: bool | None) -> Node:
        """The weight of a whole relation that is true, false or free."""
        node, domains = self.atom_weight(relation, value), self.relations[relation].domains
        for position, domain in enumerate(domains):
            for _ in range(domains[:position].count(domain)):
                domain = self.without_one(domain)
            node = self.for_each(domain, node)
        return node
