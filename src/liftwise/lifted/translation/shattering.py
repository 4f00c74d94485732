"""Split predicates and clauses along a layout, until no constant, equality or fact is left."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from math import perm, prod
from typing import NamedTuple, TypeAlias

from liftwise.errors import UnansweredError
from liftwise.lifted.circuit import Builder, Condition, Node
from liftwise.lifted.theory import Clause, Counted, Literal, Ordering, Tally, Theory, make_clause
from liftwise.lifted.translation.encoding import Encoding, OpenClause, OpenTally, Symbol, WeightPair
from liftwise.lifted.translation.instance import Instance
from liftwise.lifted.translation.layout import Layout, Object
from liftwise.lifted.vocabulary import Domain, Relation, Vocabulary
from liftwise.limits import Budget, magnitude
from liftwise.logic.formulas import Among, Atom, Bounds, Constant, Term, free_variables
from liftwise.logic.problem import Problem

Slot: TypeAlias = str | tuple[int, int]
"""An individual, or the k-th distinct object of a domain as (domain, k)."""
Piece: TypeAlias = tuple[str, tuple[Slot, ...]]
"""The atoms of one predicate that fit a pattern; each domain's objects are numbered in order."""
Target: TypeAlias = tuple[str, bool]
"""A predicate and a sign, whose marginals are wanted."""

_MAX_PIECES = 400_000


class Worlds(NamedTuple):
    """Asks for a circuit from which worlds can be drawn."""

    marked: Collection[str]
    """The predicates whose true atoms are wanted."""
    best_only: bool
    relaxed: bool = False
    """Whether to leave out hard rules that ask for at least so many witnesses."""


def renumber(slots: Sequence[Slot]) -> tuple[tuple[Slot, ...], list[tuple[int, int]]]:
    """The pattern of some slots, and their distinct variables in order."""
    variables: dict[tuple[int, int], tuple[int, int]] = {}
    for slot in slots:
        if not isinstance(slot, str) and slot not in variables:
            variables[slot] = slot[0], sum(other[0] == slot[0] for other in variables)
    return tuple([s if isinstance(s, str) else variables[s] for s in slots]), list(variables)


class Shattering:
    """A weighted theory whose count, times `outside`, is the count of the problem."""

    def __init__(
        self,
        problem: Problem,
        encoding: Encoding,
        targets: Collection[Target],
        pinned: Collection[Object],
        worlds: Worlds | None,
        budget: Budget,
    ) -> None:
        self._budget = budget
        self._targets = targets
        self._marked = worlds.marked if worlds else ()
        atoms = (atom for part in encoding.parts for atom, _ in part.literals)
        used = {atom.predicate for atom in atoms if isinstance(atom, Atom)}
        used |= {name for name, _ in targets} | set(worlds.marked if worlds else ())
        used |= {name for name, symbol in encoding.symbols.items() if symbol.order}
        # Facts about a predicate that no clause uses need not tell any objects apart.
        self.layout = Layout(problem, encoding, sorted(used), pinned, budget)
        self.vocabulary = Vocabulary(Builder(bool(worlds and worlds.best_only)), bool(worlds))
        self.instance = Instance(self.vocabulary.build)
        self._domains_of: dict[str, list[int]] = {name: [] for name in problem.populations}
        self._sizes = {domain: block.size for domain, block in self.layout.blocks.items()}
        self.vocabulary.largest_size = max(self._sizes.values(), default=0)
        for domain, block in self.layout.blocks.items():
            label = block.type + "'" * len(self._domains_of[block.type])
            self.vocabulary.domains[domain] = Domain(label, block.type, self._sizes[domain] == 1)
            self._domains_of[block.type].append(domain)
            self.instance.group_sizes[domain] = block.group_sizes

        self.relations: dict[Piece, int] = {}
        self.probes: dict[tuple[Piece, bool], int] = {}
        self._known: dict[int, bool] = {}  # Relations whose atoms are all observed alike.
        self._check_size(encoding.parts)
        idle = []
        for name, symbol in encoding.symbols.items():
            if name in used:
                for slots in self._placements(symbol.types):
                    self._add_relation((name, slots), symbol)
            else:
                idle.append(self._idle_weight(symbol, prod(map(problem.size, symbol.types))))
        self.outside = self.vocabulary.build.product(idle)
        self.theory = Theory.of(
            chain(
                *map(self._split_clause, encoding.clauses),
                *map(self._split_tally, encoding.tallies),
                (self._ordering(t, encoding) for t in problem.order_types() if problem.size(t) > 1),
            )
        )

    def atom_count(self, piece: Piece) -> int:
        return self._ways(piece[1])

    def _ways(self, slots: Sequence[Slot]) -> int:
        used = Counter(domain for domain, _ in renumber(slots)[1])
        return prod(perm(self._sizes[domain], count) for domain, count in used.items())

    def _check_size(self, clauses: Sequence[OpenClause | OpenTally]) -> None:
        def ways(type_name: str) -> int:
            return len(self._domains_of[type_name]) + len(self.layout.individuals[type_name])

        costs = [prod(ways(v.type) for v in clause.variables) for clause in clauses]
        if sum(costs) > _MAX_PIECES:
            raise UnansweredError(
                "constants and evidence on relations tell too many objects apart: "
                f"the rules split into {magnitude(sum(costs))} cases",
                clauses[costs.index(max(costs))].source,
                "Lifted inference takes evidence on relations among a few individuals, "
                "or among many that share their links.",
            )

    def _placements(
        self, types: Sequence[str], start: tuple[Slot, ...] = ()
    ) -> Iterator[tuple[Slot, ...]]:
        """Every way to place terms of these types, with equal objects in equal slots."""
        pending: list[tuple[Slot, ...]] = [start]
        produced = 0
        while pending:
            slots = pending.pop()
            if len(slots) == len(types):
                produced += 1
                self._budget.check("splitting the rules by the evidence")
                self._budget.reserve(2000 * produced, "splitting the rules by the evidence")
                yield slots
                continue
            type_name = types[len(slots)]
            options: list[Slot] = list(self.layout.individuals[type_name])
            taken = Counter(slot[0] for slot in set(slots) if not isinstance(slot, str))
            for domain in self._domains_of[type_name]:
                count = min(taken[domain] + 1, self._sizes[domain])
                options += [(domain, k) for k in range(count)]
            pending += [(*slots, option) for option in reversed(options)]

    def _idle_weight(self, symbol: Symbol, atoms: int) -> Node:
        """The total weight of a predicate that no clause constrains."""
        build, scalar = self.vocabulary.build, self.instance.scalar
        counts = Counter(symbol.listed.values())
        counts[symbol.unlisted] += atoms - len(symbol.listed)
        return build.product(
            build.power(
                build.sum(
                    build.product([scalar(own), scalar(seen)])
                    for own, seen in zip(symbol.weights, observed, strict=True)
                ),
                count,
            )
            for observed, count in counts.items()
        )

    def _observations(self, slots: tuple[Slot, ...], symbol: Symbol) -> list[WeightPair]:
        """The evidence on a piece: for each group if it has one variable, else for all of it."""
        variables = renumber(slots)[1]
        blocks = self.layout.blocks
        bindings: list[Mapping[Slot, str | None]]
        if len(variables) == 1:
            bindings = [{variables[0]: example} for example in blocks[variables[0][0]].examples]
        else:
            # Two members of one domain have no links to each other.
            bindings = [{v: None if v[1] else blocks[v[0]].examples[0] for v in variables}]
        if not symbol.listed:
            return [symbol.unlisted] * len(bindings)
        listed: Mapping[tuple[str | None, ...], WeightPair] = symbol.listed  # type: ignore[assignment]
        keys = (tuple([s if isinstance(s, str) else b[s] for s in slots]) for b in bindings)
        return [listed.get(key, symbol.unlisted) for key in keys]

    def _add_relation(self, piece: Piece, symbol: Symbol) -> None:
        build, instance = self.vocabulary.build, self.instance
        observations = self._observations(piece[1], symbol)
        weights = []
        for side, sign in enumerate((True, False)):
            seen = instance.by_group([pair[side] for pair in observations])
            factors = [instance.scalar(symbol.weights[side]), seen]
            if (piece[0], sign) in self._targets:
                probe = instance.probe(len(observations))
                self.probes[piece, sign] = probe.index
                factors.append(probe)
            weights.append(build.product(factors))
        domains = tuple(domain for domain, _ in renumber(piece[1])[1])
        variables = renumber(piece[1])[1]
        shape = tuple(s if isinstance(s, str) else variables.index(s) for s in piece[1])
        entry = Relation(
            piece[0], domains, weights[0], weights[1], is_defined=symbol.is_defined, shape=shape
        )
        if piece[0] in self._marked:
            entry = entry._replace(piece=piece, variables=tuple(range(len(domains))))
        relation = self.vocabulary.add_relation(entry)
        self.relations[piece] = relation
        forced = [False if t == 0 else True if f == 0 else None for t, f in observations]
        if len(set(forced)) > 1:
            self.vocabulary.observed[relation] = forced
        elif forced[0] is not None and not (symbol.order and len(domains) == 2):
            self._known[relation] = forced[0]

    def _split_clause(self, clause: OpenClause) -> Iterator[Clause]:
        variables = clause.variables
        for slots in self._placements([variable.type for variable in variables]):
            placed: dict[Term, Slot] = dict(zip(variables, slots, strict=True))
            distinct = renumber(slots)[1]
            literals: list[Literal] = []
            for atom, sign in clause.literals:
                terms = _slots(atom, placed)
                if isinstance(atom, Among):
                    if (terms[0] == terms[1]) == sign:
                        break
                    continue
                pattern, used = renumber(terms)
                relation = self.relations[atom.predicate, pattern]
                arguments = tuple(map(distinct.index, used))
                if self._known.get(relation) == sign or (relation, not sign, arguments) in literals:
                    break
                if relation not in self._known:
                    literals.append((relation, sign, arguments))
            else:
                yield make_clause([domain for domain, _ in distinct], literals)

    def _split_tally(self, tally: OpenTally) -> Iterator[Clause | Tally]:
        row = free_variables(tally.guard)
        for slots in self._placements([variable.type for variable in row]):
            distinct = renumber(slots)[1]
            bounds, terms, high = tally.bounds or Bounds(0, 0), [], 0
            for coefficient, atom, sign in tally.terms:
                variables = [*row, *(v for v in free_variables(atom) if v not in row)]
                for more in self._placements([variable.type for variable in variables], slots):
                    pattern, used = renumber(_slots(atom, dict(zip(variables, more, strict=True))))
                    relation = self.relations[atom.predicate, pattern]
                    count = self._ways(more) // self._ways(slots)
                    if relation in self._known:
                        bounds = bounds.less(coefficient * count * (self._known[relation] == sign))
                        continue
                    places = tuple(map(used.index, distinct))
                    terms.append(
                        Counted(relation, sign, coefficient, places, len(used) == len(places))
                    )
                    high += count
            if row and _depth(mirrored := _mirrored(bounds, high)) < _depth(bounds) - 1:
                # "All but two" is a small quota on the opposite literal.
                bounds, terms = mirrored, [term._replace(sign=not term.sign) for term in terms]
            relation = self.relations[tally.guard.predicate, renumber(slots)[0]]
            guard = (
                None if relation in self._known else (relation, True, tuple(range(len(distinct))))
            )
            condition = Condition(bounds, self._known.get(relation, True), tally.bounds is None)
            domains = tuple(domain for domain, _ in distinct)
            yield from self.vocabulary.settle(Tally(domains, tuple(terms), condition, guard))

    def _ordering(self, type_name: str, encoding: Encoding) -> Ordering:
        readings = [
            (relation, symbol.order)
            for (name, slots), relation in self.relations.items()
            if (symbol := encoding.symbols[name]).order and symbol.types[0] == type_name
            if symbol.order and slots[0] != slots[1]
        ]
        return Ordering(frozenset(self._domains_of[type_name]), tuple(readings))


def _slots(atom: Atom | Among, placed: Mapping[Term, Slot]) -> list[Slot]:
    return [term.name if isinstance(term, Constant) else placed[term] for term in atom.terms]


def _mirrored(bounds: Bounds, total: int) -> Bounds:
    return Bounds(*(None if end is None else total - end for end in reversed(bounds)))


def _depth(bounds: Bounds) -> int:
    """How far a count must be followed to tell whether it lies within the bounds."""
    return max(end or 0 for end in bounds)
