"""Shattered theories: the normal form on which the lifting rules work.

Domains are disjoint, the variables of a clause stand for distinct objects, and an atom's
arguments are distinct variables. No constants, equalities or evidence remain.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, groupby, islice, permutations, product
from typing import Any, NamedTuple, TypeAlias

from liftwise.lifted.circuit import Condition
from liftwise.lifted.domains import is_known
from liftwise.logic.model import Order

Literal: TypeAlias = tuple[int, bool, tuple[int, ...]]
"""A relation, its sign, and its arguments as variables of the clause."""


class Clause(NamedTuple):
    domains: tuple[int, ...]
    """The domain of each variable."""
    literals: tuple[Literal, ...]

    @property
    def relations(self) -> list[int]:
        return [literal[0] for literal in self.literals]

    @property
    def idle_variables(self) -> list[int]:
        used = {variable for _, _, arguments in self.literals for variable in arguments}
        return [variable for variable in range(len(self.domains)) if variable not in used]


CONTRADICTION = Clause((), ())


class Counted(NamedTuple):
    """The literals of one relation that a tally counts."""

    relation: int
    sign: bool
    coefficient: int
    row: tuple[int, ...]
    """Where the tally's variables are among the arguments. The other arguments run free."""
    is_single: bool
    """Whether there are no others, so that it is just one literal."""


class Tally(NamedTuple):
    """For all values of its variables, a weighted count of literals meets a condition."""

    domains: tuple[int, ...]
    terms: tuple[Counted, ...]
    condition: Condition
    guard: Literal | None = None
    """If set, the condition is not required but equivalent to this positive literal."""

    @property
    def relations(self) -> list[int]:
        return [term.relation for term in self.terms] + ([self.guard[0]] if self.guard else [])

    @property
    def is_quota(self) -> bool:
        """Whether it counts the links of each object to others."""
        return bool(self.domains) and not all(term.is_single for term in self.terms)


class Ordering(NamedTuple):
    """The objects of some domains stand in a line, which decides some binary relations."""

    domains: frozenset[int]
    readings: tuple[tuple[int, Order], ...]

    @property
    def relations(self) -> list[int]:
        return [relation for relation, _ in self.readings]


class Theory(NamedTuple):
    clauses: frozenset[Clause] = frozenset()
    tallies: frozenset[Tally] = frozenset()
    orderings: frozenset[Ordering] = frozenset()

    @staticmethod
    def of(parts: Iterable[Clause | Tally | Ordering]) -> "Theory":
        kinds: dict[type, list[Any]] = {Clause: [], Tally: [], Ordering: []}
        for part in parts:
            kinds[type(part)].append(part)
        return Theory(*map(frozenset, kinds.values()))

    @property
    def is_wide(self) -> bool:
        return any(len(clause.domains) > 2 for clause in self.clauses)

    @property
    def is_clausal(self) -> bool:
        return not (self.tallies or self.orderings)

    @property
    def domains(self) -> list[int]:
        return sorted({domain for part in self.parts for domain in part.domains})

    @property
    def parts(self) -> list[Clause | Tally | Ordering]:
        return [*self.clauses, *self.tallies, *self.orderings]

    @property
    def relations(self) -> set[int]:
        others = [tally.relations for tally in self.tallies] + [o.relations for o in self.orderings]
        return relations_of(self.clauses).union(*others)


def make_clause(domains: Sequence[int], literals: Iterable[Literal]) -> Clause:
    """A clause in canonical form.

    A variable that no literal uses is dropped if its domain is known: shattering makes only
    clauses whose domains have enough objects. Otherwise it stays, and the clause holds
    vacuously while the domain is too small.
    """
    ordered = tuple(sorted(set(literals)))
    return _canonical(tuple(domains), ordered) if domains else Clause((), ordered)


@lru_cache(maxsize=1 << 16)
def _canonical(domains: tuple[int, ...], literals: tuple[Literal, ...]) -> Clause:
    kept = {v for _, _, arguments in literals for v in arguments}
    kept.update(v for v, domain in enumerate(domains) if not is_known(domain))
    used = sorted(kept, key=domains.__getitem__)
    orders = product(*(permutations(run) for _, run in groupby(used, domains.__getitem__)))

    def renamed(order: tuple[tuple[int, ...], ...]) -> tuple[Literal, ...]:
        new = {old: index for index, old in enumerate(chain(*order))}
        return tuple(sorted((r, sign, tuple([new[v] for v in a])) for r, sign, a in literals))

    # Any renaming is right; trying them all only makes equal clauses look equal.
    return Clause(tuple(domains[v] for v in used), min(map(renamed, islice(orders, 120))))


def without_variables(clause: Clause, dropped: Sequence[int]) -> Clause:
    kept = [v for v in range(len(clause.domains)) if v not in dropped]
    literals = [(r, s, tuple(kept.index(v) for v in a if v in kept)) for r, s, a in clause.literals]
    return make_clause([clause.domains[v] for v in kept], literals)


def relations_of(theory: Iterable[Clause]) -> set[int]:
    return {literal[0] for clause in theory for literal in clause.literals}


def restrict(theory: Iterable[Clause], values: Mapping[int, bool]) -> frozenset[Clause]:
    """What is left of some clauses once every atom of some relations has a known value."""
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
