"""The domains and relations that the theories of one compilation refer to by number."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from liftwise.lifted.circuit import Builder, ForEach, Mark, Node
from liftwise.lifted.theory import CONTRADICTION, Clause, Tally, Theory, make_clause, restrict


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
    piece: Hashable = None
    """Set if its true atoms are to be marked."""
    variables: tuple[int, ...] = ()
    """The piece's variables: those already bound, outermost first, then the arguments."""


@dataclass
class Vocabulary:
    build: Builder = field(default_factory=Builder)
    keeps_worlds: bool = False
    """Whether the circuit must tell which worlds it sums, for sampling."""
    domains: list[Domain] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    observed: dict[int, list[bool | None]] = field(default_factory=dict)
    """For a unary relation with evidence, the value that each group of its domain must take."""
    _rests: dict[int, int] = field(default_factory=dict)
    _derived: dict[Hashable, int] = field(default_factory=dict)

    def add_domain(self, domain: Domain) -> int:
        self.domains.append(domain)
        return len(self.domains) - 1

    def add_relation(self, relation: Relation) -> int:
        self.relations.append(relation)
        return len(self.relations) - 1

    def derive(self, key: Hashable, relation: Relation) -> int:
        """Add a relation once for each key, so that theories derived alike are equal."""
        if key not in self._derived:
            self._derived[key] = self.add_relation(relation)
        return self._derived[key]

    def without_one(self, domain: int) -> int:
        if domain not in self._rests:
            rest = Domain(f"{self.domains[domain].label}'", parent=domain)
            self._rests[domain] = self.add_domain(rest)
        return self._rests[domain]

    def nested(self, domains: Sequence[int]) -> tuple[int, ...]:
        """What each of several distinct objects ranges over, given those before it."""
        result = []
        for position, domain in enumerate(domains):
            for _ in range(domains[:position].count(domain)):
                domain = self.without_one(domain)
            result.append(domain)
        return tuple(result)

    def slice(self, relation: int, positions: tuple[int, ...]) -> int:
        """The relation with some arguments bound in turn to objects, which leave their domains."""
        if (relation, positions) in self._derived:
            return self._derived[relation, positions]
        whole = self.relations[relation]
        kept = [i for i in range(len(whole.domains)) if i not in positions]
        domains = [whole.domains[i] for i in kept]
        for fixed in self.nested([whole.domains[i] for i in positions]):
            domains = [self.without_one(d) if d == fixed else d for d in domains]
        bound = len(whole.variables) - len(whole.domains)
        order = [*range(bound), *(bound + i for i in [*positions, *kept])]
        variables = tuple(whole.variables[i] for i in order) if whole.piece else ()
        return self.derive(
            (relation, positions), whole._replace(domains=tuple(domains), variables=variables)
        )

    def for_each(self, domain: int, child: Node) -> Node:
        is_needless = self.domains[domain].is_single and not self.keeps_worlds
        if is_needless or child in (self.build.one, self.build.zero):
            return child
        return self.build.make(ForEach, domain, child)

    def atom_weight(self, relation: int, value: bool | None) -> Node:
        """The weight of one atom that is true, false or free."""
        entry = self.relations[relation]
        if value is None:
            return self.build.sum([self.atom_weight(relation, True), entry.if_false])
        if value and entry.piece:
            mark = self.build.make(Mark, entry.piece, entry.variables)
            return self.build.product([entry.if_true, mark])
        return entry.if_true if value else entry.if_false

    def weight(self, relation: int, value: bool | None) -> Node:
        """The weight of a whole relation that is true, false or free."""
        node = self.atom_weight(relation, value)
        for domain in reversed(self.nested(self.relations[relation].domains)):
            node = self.for_each(domain, node)
        return node

    def restrict(self, theory: Theory, values: Mapping[int, bool]) -> Theory:
        """What is left of a theory once every atom of some relations has a known value."""
        clauses = restrict(theory.clauses, values)
        if not theory.tallies:
            return theory._replace(clauses=clauses)
        parts = (
            part for tally in theory.tallies for part in self.settle(self._fold(tally, values))
        )
        settled = Theory.of(parts)
        return Theory(clauses | settled.clauses, settled.tallies, theory.orderings)

    def settle(self, tally: Tally) -> list[Clause | Tally]:
        """The tally, or clauses if its count is decided or can only take its least value."""
        bounds, inside, floats = tally.condition
        # More than any bound stands in for the number of atoms in a whole relation.
        endless = 2 * sum(abs(end or 0) for end in bounds) + 2
        ends = [term.coefficient * (1 if term.is_single else endless) for term in tally.terms]
        whole = sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends)
        possible = bounds.clipped(*whole)
        if floats:
            return [tally]
        if possible in (None, whole):
            holds = (possible is not None) == inside
            if tally.guard:
                return [make_clause(tally.domains, [(tally.guard[0], holds, tally.guard[2])])]
            return [] if holds else [CONTRADICTION]
        allowed = filter(None, (part.clipped(*whole) for part in tally.condition.ranges()))
        if tally.guard or whole[0] or list(allowed) != [(0, 0)]:
            return [tally]
        return [
            self._unit(term.relation, not term.sign) for term in tally.terms if term.coefficient
        ]

    def _unit(self, relation: int, value: bool) -> Clause:
        domains = self.relations[relation].domains
        return make_clause(domains, [(relation, value, tuple(range(len(domains))))])

    def _fold(self, tally: Tally, values: Mapping[int, bool]) -> Tally:
        (bounds, inside, _), guard, terms = tally.condition, tally.guard, []
        if guard and guard[0] in values:
            inside = inside == values[guard[0]]
            guard = None
        for term in tally.terms:
            if term.relation not in values:
                terms.append(term)
            elif values[term.relation] == term.sign and term.is_single:
                bounds = bounds.less(term.coefficient)
            elif values[term.relation] == term.sign:
                # How much this adds depends on the sizes, so a relation that is always true stays.
                domains = self.relations[term.relation].domains
                always = Relation("true", domains, self.build.one, self.build.zero)
                stand_in = self.derive((term.relation, "true"), always)
                terms.append(term._replace(relation=stand_in, sign=True))
        condition = tally.condition._replace(bounds=bounds, inside=inside)
        return Tally(tally.domains, tuple(terms), condition, guard)
