"""The domains and relations that the theories of one compilation refer to by number."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from liftwise.lifted.circuit import Builder, Condition, ForEach, Mark, Node
from liftwise.lifted.domains import is_known, nested, numbered, taken, whole, without_one
from liftwise.lifted.theory import Clause, Tally, Theory, make_clause, restrict
from liftwise.logic.formulas import Bounds, atom_text, sum_range
from liftwise.logic.populations import display_name

VARIABLE_NAMES = [*"xyzuvw", *(f"x{number}" for number in range(7, 200))]
ONE = "\N{BULLET}"
"""How an object that a rule has singled out is shown."""


class Domain(NamedTuple):
    label: str
    type: str
    is_single: bool = False
    """Whether it is known to hold exactly one object."""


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
    is_defined: bool = False
    """Whether it only names a soft rule's formula, and so is decided by the other relations."""
    shape: tuple[str | int, ...] = ()
    """For display, each argument of the predicate: a name, or a position among `domains`."""

    def fixing(self, names: Mapping[int, str], domains: Sequence[int]) -> "Relation":
        """The relation with the arguments at some positions fixed to named objects."""
        kept = [position for position in range(len(self.domains)) if position not in names]
        shape = (
            s if isinstance(s, str) else names[s] if s in names else kept.index(s)
            for s in self.shape
        )
        return self._replace(domains=tuple(domains), shape=tuple(shape))


@dataclass
class Vocabulary:
    build: Builder = field(default_factory=Builder)
    keeps_worlds: bool = False
    """Whether the circuit must tell which worlds it sums, for sampling."""
    largest_size: int = 0
    """Of any domain. It steers choices between rules, and never changes a count."""
    domains: dict[int, Domain] = field(default_factory=dict)
    """With nothing taken out."""
    relations: list[Relation] = field(default_factory=list)
    observed: dict[int, list[bool | None]] = field(default_factory=dict)
    """For a unary relation with evidence, the value that each group of its domain must take."""
    _parts: dict[Hashable, int] = field(default_factory=dict)
    _derived: dict[Hashable, int] = field(default_factory=dict)

    def add_domain(self, domain: Domain, is_known: bool = True) -> int:
        self.domains[number := numbered(len(self.domains), is_known)] = domain
        return number

    def part(self, domain: int, key: Hashable, label: str) -> int:
        """A domain of any size that a rule makes from another, once for each key."""
        if (domain, key) not in self._parts:
            made = Domain(label, self.domains[whole(domain)].type)
            self._parts[domain, key] = self.add_domain(made, is_known=False)
        return self._parts[domain, key]

    def is_single(self, domain: int) -> bool:
        return domain in self.domains and self.domains[domain].is_single

    def add_relation(self, relation: Relation) -> int:
        self.relations.append(relation)
        return len(self.relations) - 1

    def derive(self, key: Hashable, relation: Relation) -> int:
        """Add a relation once for each key, so that theories derived alike are equal."""
        if key not in self._derived:
            self._derived[key] = self.add_relation(relation)
        return self._derived[key]

    def slice(self, relation: int, positions: tuple[int, ...]) -> int:
        """The relation with some arguments bound in turn to objects, which leave their domains."""
        if (relation, positions) in self._derived:
            return self._derived[relation, positions]
        entry = self.relations[relation]
        kept = [i for i in range(len(entry.domains)) if i not in positions]
        domains = [entry.domains[i] for i in kept]
        for fixed in nested(tuple(entry.domains[i] for i in positions)):
            domains = [without_one(d) if d == fixed else d for d in domains]
        bound = len(entry.variables) - len(entry.domains)
        order = [*range(bound), *(bound + i for i in [*positions, *kept])]
        variables = tuple(entry.variables[i] for i in order) if entry.piece else ()
        return self.derive(
            (relation, positions),
            entry.fixing(dict.fromkeys(positions, ONE), domains)._replace(variables=variables),
        )

    def domain_text(self, domain: int) -> str:
        return self.domains[whole(domain)].label + f" \N{MINUS SIGN} {ONE}" * taken(domain)

    def atom_text(self, relation: int, variables: Sequence[str] = VARIABLE_NAMES) -> str:
        entry = self.relations[relation]
        names = (display_name(s) if isinstance(s, str) else variables[s] for s in entry.shape)
        return atom_text(entry.symbol.replace(" ", ""), names)

    def for_each(self, domain: int, child: Node) -> Node:
        is_needless = self.is_single(domain) and not self.keeps_worlds
        if (
            is_needless
            or child is self.build.one
            or (child is self.build.zero and is_known(domain))
        ):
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
        for domain in reversed(nested(self.relations[relation].domains)):
            node = self.for_each(domain, node)
        return node

    def restrict(self, theory: Theory, values: Mapping[int, bool]) -> Theory:
        """What is left of a theory once every atom of some relations has a known value."""
        clauses = restrict(theory.clauses, values)
        if not theory.tallies:
            return theory._replace(clauses=clauses)
        folded = _merged(self._fold(tally, values) for tally in theory.tallies)
        settled = Theory.of(part for tally in folded for part in self.settle(tally))
        return Theory(clauses | settled.clauses, settled.tallies, theory.orderings)

    def settle(self, tally: Tally) -> list[Clause | Tally]:
        """The tally, or clauses if its count is decided or can only take its least value."""
        bounds, inside, floats = tally.condition
        # More than any bound stands in for the number of atoms in a whole relation.
        endless = 2 * sum(abs(end or 0) for end in bounds) + 2
        ends = [term.coefficient * (1 if term.is_single else endless) for term in tally.terms]
        whole = sum_range(ends)
        possible = bounds.clipped(*whole)
        if floats:
            return [tally]
        if possible in (None, whole):
            holds = (possible is not None) == inside
            if tally.guard:
                return [make_clause(tally.domains, [(tally.guard[0], holds, tally.guard[2])])]
            return [] if holds else [make_clause(tally.domains, [])]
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


def _merged(tallies: Iterable[Tally]) -> list[Tally]:
    """Required ranges of the same count become one, which needs one marker and not several."""
    others, required = [], dict[Hashable, Tally]()
    for tally in tallies:
        if tally.guard or tally.condition.floats or len(tally.condition.ranges()) != 1:
            others.append(tally)
        elif (earlier := required.setdefault((tally.domains, tally.terms), tally)) is not tally:
            leasts, mosts = zip(*earlier.condition.ranges(), *tally.condition.ranges(), strict=True)
            bounds = Bounds(
                max((end for end in leasts if end is not None), default=None),
                min((end for end in mosts if end is not None), default=None),
            )
            required[tally.domains, tally.terms] = tally._replace(condition=Condition(bounds, True))
    return [*others, *required.values()]
