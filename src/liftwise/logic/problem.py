"""A model together with its sizes and evidence: what an engine counts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

from liftwise.errors import InputError, Source
from liftwise.logic.clauses import divided
from liftwise.logic.evidence import IS_FALSE, IS_UNKNOWN, first_doubtful
from liftwise.logic.formulas import Atom, Formula, Naming, as_literal, predicates_in
from liftwise.logic.model import Arguments, Facts, Model, Objects, Predicate, Rule, Weights
from liftwise.logic.populations import Population, settle_populations
from liftwise.logic.queries import Query
from liftwise.logic.reduction import reduced_query, reduced_rule
from liftwise.logic.tabulation import Tables


@dataclass(frozen=True)
class Problem:
    populations: Mapping[str, Population]
    predicates: Mapping[str, Predicate]
    rules: tuple[Rule, ...]
    """The model's rules, then the conditions as hard rules."""
    facts: Facts
    closed: frozenset[str]
    """Predicates whose unlisted atoms are false."""
    naming: Naming = "lower"
    queries: tuple[Query, ...] = ()
    """What was asked, with functions and built-ins reduced as they are in the rules."""

    def size(self, type_name: str) -> int:
        return self.populations[type_name].size

    def objects(self, type_name: str) -> Objects:
        return self.populations[type_name].objects

    def atom_count(self, predicate: str) -> int:
        return prod(map(self.size, self.predicates[predicate].types))

    def unlisted(self, predicate: str) -> Weights:
        """What the evidence says of an atom that it does not list."""
        return IS_FALSE if predicate in self.closed else IS_UNKNOWN

    def observation(self, predicate: str, arguments: Arguments) -> Weights:
        fact = self.facts.get(predicate, {}).get(arguments)
        return fact[0] if fact else self.unlisted(predicate)

    def negative_weights(self) -> Iterator[Source]:
        yield from (p.source for p in self.predicates.values() if min(p.weights or (0,)) < 0)
        yield from (rule.source for rule in self.rules if rule.factor and rule.factor.scale < 0)

    def heaviest_weight(self) -> int:
        return max((abs(int(r.factor.exponent)) for r in self.rules if r.factor), default=0)

    def reported_closed(self) -> tuple[str, ...]:
        return tuple(sorted(name for name in self.closed if not self.predicates[name].computed))

    def order_types(self) -> set[str]:
        return {predicate.types[0] for predicate in self.predicates.values() if predicate.order}

    def given(self, formula: Formula, source: Source) -> "Problem":
        return replace(self, rules=(*self.rules, Rule(formula, source)))


def pose(
    model: Model,
    facts: Facts,
    conditions: Sequence[Rule],
    queries: Sequence[Query],
    sizes: Mapping[str, int],
    closed: Mapping[str, bool],
) -> Problem:
    """Settle the size of every type and the meaning of every unlisted atom, and reduce the
    functions and built-ins to closed predicates."""
    for rule in model.rules:
        if rule.needs_weight:
            fix = "Put a weight before it, end it with a full stop to make it hard, or learn one."
            raise InputError("this rule has no weight yet", rule.source, fix)
    asked = [(item.formula, item.source) for item in conditions]
    asked += [(query.formula, query.source) for query in queries]
    populations = settle_populations(model, facts, asked, sizes)
    rules = [*model.rules, *conditions]
    if model.as_alchemy:
        rules = [clause for rule in rules for clause in divided(rule, populations)]
    tables = Tables(model, populations, facts)
    reduced = tuple(reduced_rule(rule, tables) for rule in rules)
    reduced_queries = tuple(reduced_query(query, tables) for query in queries)
    problem = Problem(
        populations,
        {**model.predicates, **tables.predicates},
        reduced,
        {name: facts[name] for name in facts if name not in model.functions} | tables.facts,
        frozenset(),
        model.naming,
        reduced_queries,
    )
    stated = {**model.closed, **closed}
    implied = _implied_closed(problem, model, queries, asked, stated)
    return replace(problem, closed=frozenset([*implied, *(p for p in stated if stated[p])]))


def _implied_closed(
    problem: Problem,
    model: Model,
    queries: Sequence[Query],
    asked: Sequence[tuple[Formula, Source]],
    stated: Mapping[str, bool],
) -> Iterator[str]:
    """Apply the conventions of docs/evidence.md to the predicates that nobody settled."""
    modelled = {name for rule in model.rules for name in predicates_in(rule.formula)}
    modelled |= {name for name, predicate in model.predicates.items() if predicate.weights}
    literals = filter(None, (as_literal(query.formula) for query in queries))
    queried = {atom.predicate for atom, _ in literals if isinstance(atom, Atom)}
    mentions = {name: source for formula, source in asked for name in predicates_in(formula)}
    for name, table in problem.facts.items():
        if name in stated or problem.predicates[name].exactly_one or problem.predicates[name].order:
            continue
        if name in modelled and name in queried:
            continue
        if name in modelled and not model.as_alchemy and len(table) < problem.atom_count(name):
            if fact := first_doubtful(table):
                raise _ambiguity(name, "has false or soft rows", Source(*fact[1:]))
            if name in mentions:
                raise _ambiguity(name, "is used in the question", mentions[name])
        yield name


def _ambiguity(name: str, reason: str, source: Source) -> InputError:
    return InputError(
        f"{name} {reason}, so it is unclear whether its unlisted atoms are unknown or false",
        source,
        f"Say --open {name} if they are unknown, or --closed {name} if they are false.",
    )
