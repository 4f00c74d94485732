"""Turn Markov logic into weighted clauses without existential quantifiers.

A soft rule becomes a weighted predicate that is equivalent to its formula. A quantified
subformula gets a name, and a Skolem predicate of weights 1 and -1 cancels the worlds in which
the name is true without a witness (Van den Broeck, Meert and Darwiche, 2014).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, product
from math import prod
from typing import NamedTuple, TypeAlias

from liftwise.errors import Source
from liftwise.lifted.translation.narrowing import SIMPLE_REWRITES, Rewrite, narrowed
from liftwise.limits import Budget
from liftwise.logic.declarations import exactly_one
from liftwise.logic.evidence import IS_FALSE, IS_TRUE, IS_UNKNOWN
from liftwise.logic.formulas import (
    Among,
    And,
    Atom,
    Bounds,
    Constant,
    Counting,
    Exists,
    Formula,
    Iff,
    Not,
    Or,
    Term,
    Variable,
    as_literal,
    free_variables,
    negate,
    pattern_of,
    subformulas,
)
from liftwise.logic.model import Arguments, Factor, Order, Rational, Rule
from liftwise.logic.preparation import Preparer
from liftwise.logic.problem import Problem

Weight: TypeAlias = Rational | Factor
WeightPair: TypeAlias = tuple[Weight, Weight]
Literal: TypeAlias = tuple[Atom | Among, bool]
"""`Among` is left only as an equality between two variables."""

# Distributing a disjunction into more clauses than this costs more than naming its parts.
_MAX_DISTRIBUTED = 8
_ROLES = {
    "rule": "true, with the rule's weight, wherever this holds:",
    "part": "names a part of:",
    "witness": "names what is counted in:",
    "skolem": "weighs 1 or -1, which cancels the worlds without a witness for:",
    "set": "membership in the constants of:",
}


class Strategy(NamedTuple):
    """Choices that never change the count, but decide whether the rules can lift it."""

    expanded: set[str]
    rewrites: Sequence[Rewrite] = SIMPLE_REWRITES
    """Ways to rid a hard clause of its variables beyond two."""


@dataclass
class Symbol:
    """A declared predicate or a helper, with what is known about its atoms."""

    types: tuple[str, ...]
    weights: WeightPair = (1, 1)
    unlisted: WeightPair = IS_UNKNOWN
    listed: dict[Arguments, WeightPair] = field(default_factory=dict)
    order: Order | None = None
    is_defined: bool = False
    """Whether it stands for a soft rule's formula, and occurs nowhere else."""
    meaning: str = ""
    """For a helper, what `explain` says of it."""


class OpenClause(NamedTuple):
    """A clause that still has constants and equalities."""

    literals: tuple[Literal, ...]
    source: Source

    @property
    def variables(self) -> list[Variable]:
        terms = (term for atom, _ in self.literals for term in atom.terms)
        return list(dict.fromkeys(term for term in terms if isinstance(term, Variable)))


class OpenTally(NamedTuple):
    """The guard is equivalent to a bound on a weighted count, for all values of its terms."""

    guard: Atom
    terms: tuple[tuple[int, Atom, bool], ...]
    """A coefficient and a literal. Variables that the guard lacks are the ones counted."""
    bounds: Bounds | None
    source: Source

    @property
    def literals(self) -> tuple[Literal, ...]:
        return (self.guard, True), *((atom, sign) for _, atom, sign in self.terms)

    @property
    def variables(self) -> list[Variable]:
        return OpenClause(self.literals, self.source).variables


@dataclass
class Encoding:
    symbols: dict[str, Symbol]
    clauses: list[OpenClause]
    tallies: list[OpenTally]
    expanded: set[str]
    """Small types whose variables were replaced by each object in turn."""

    @property
    def parts(self) -> list[OpenClause | OpenTally]:
        return [*self.clauses, *self.tallies]

    def drop_demands(self) -> list[OpenTally]:
        """Remove and return the hard rules that ask for at least so many true atoms."""
        required = {clause.literals for clause in self.clauses}
        demands = [
            tally
            for tally in self.tallies
            if ((tally.guard, True),) in required and tally.bounds and tally.bounds.most is None
            if all(sign and coefficient > 0 for coefficient, _, sign in tally.terms)
        ]
        self.tallies = [tally for tally in self.tallies if tally not in demands]
        return demands


def encode(problem: Problem, strategy: Strategy, signed: bool, budget: Budget) -> Encoding:
    """Unless `signed`, witnesses are counted, so that no weight is made negative."""
    encoder = _Encoder(problem, strategy, signed, budget)
    for predicate in problem.predicates.values():
        if predicate.exactly_one:
            encoder.add_rule(Rule(exactly_one(predicate), predicate.source))
        if predicate.order:
            loop = Atom(predicate.name, (Variable("x", predicate.types[0]),) * 2)
            is_alone = predicate.order.kind == "circular" and problem.size(predicate.types[0]) == 1
            is_reflexive = predicate.order.kind == "linear" or is_alone
            encoder.add_rule(Rule(loop if is_reflexive else Not(loop), predicate.source))
    for rule in budget.track(problem.rules, "encoding the rules"):
        encoder.add_rule(rule)
    return Encoding(encoder.symbols, encoder.clauses, encoder.tallies, encoder.preparer.expanded)


def as_factor(weight: Weight) -> Factor:
    return weight if isinstance(weight, Factor) else Factor(weight)


def _times(first: Weight, second: Weight) -> Weight:
    left, right = as_factor(first), as_factor(second)
    scale, exponent = left.scale * right.scale, left.exponent + right.exponent
    return Factor(scale, exponent) if scale and exponent else scale


class _Encoder:
    def __init__(self, problem: Problem, strategy: Strategy, signed: bool, budget: Budget) -> None:
        self.budget = budget
        self.preparer = Preparer(problem, strategy.expanded, budget)
        self._rewrites = strategy.rewrites
        self._signed = signed
        self._ordered = problem.order_types()
        self.symbols = {
            name: Symbol(
                predicate.types,
                predicate.weights or (1, 1),
                problem.unlisted(name),
                {arguments: fact[0] for arguments, fact in problem.facts.get(name, {}).items()},
                predicate.order,
            )
            for name, predicate in problem.predicates.items()
        }
        self.clauses: list[OpenClause] = []
        self.tallies: list[OpenTally] = []
        self._names: dict[Formula, Atom] = {}
        self._witnesses: dict[tuple[Formula, tuple[Variable, ...]], Atom] = {}
        self._sets: dict[frozenset[Term], str] = {}
        self._source = Source("")

    def add_rule(self, rule: Rule) -> None:
        self._source = rule.source
        for formula, variables in self.preparer.instances(rule.constrained):
            literal = as_literal(formula)
            if literal and not variables:
                weights: WeightPair = (rule.factor, 1) if rule.factor else IS_TRUE
                self._observe(literal[0], weights if literal[1] else weights[::-1])
            elif rule.factor:
                name = self._helper("rule", variables, (rule.factor, 1))
                self.symbols[name.predicate].is_defined = True
                self._equate(name, formula)
            else:
                self._require(narrowed(formula, self._rewrites))

    def _helper(self, role: str, variables: Iterable[Variable], weights: WeightPair) -> Atom:
        # The space keeps these names apart from any that a user can write.
        name, terms = f"{role} {len(self.symbols)}", tuple(variables)
        self.symbols[name] = Symbol(
            tuple(term.type for term in terms),
            weights,
            meaning=f"{_ROLES[role]} {self._source.text}",
        )
        return Atom(name, terms)

    def _observe(self, atom: Atom, weights: WeightPair) -> None:
        """A factor on one ground atom is evidence, which costs less symmetry than a constant."""
        symbol, arguments = self.symbols[atom.predicate], tuple(t.name for t in atom.terms)
        old = symbol.listed.get(arguments, symbol.unlisted)
        symbol.listed[arguments] = _times(old[0], weights[0]), _times(old[1], weights[1])

    def _add(self, literals: Iterable[Literal]) -> None:
        clause = tuple(dict.fromkeys(literals))
        if len(clause) == 1 and isinstance(atom := clause[0][0], Atom) and not free_variables(atom):
            self._observe(atom, IS_TRUE if clause[0][1] else IS_FALSE)
        else:
            self.clauses.append(OpenClause(clause, self._source))

    def _require(self, formula: Formula) -> None:
        for clause in self._clauses(formula, True, asserted=True):
            self._add(clause)

    def _equate(self, name: Atom, formula: Formula) -> None:
        for sign in (True, False):
            for clause in self._clauses(formula, sign):
                self._add([(name, not sign), *clause])

    def _clauses(self, formula: Formula, sign: bool, asserted: bool = False) -> list[list[Literal]]:
        """Clauses equivalent to the formula or its negation.

        Where it is `asserted` outright, a universal quantifier can simply be dropped.
        """
        self.budget.check("encoding the rules")
        if isinstance(formula, Not):
            return self._clauses(formula.body, not sign, asserted)
        if isinstance(formula, Among):
            return [[(self._membership(formula), sign)]]
        if isinstance(formula, Atom):
            return [[(self._in_line(formula), sign)]]
        if isinstance(formula, Counting):
            return [[(self._name(formula), sign)]]
        if isinstance(formula, Exists):
            if asserted and not sign:
                return self._clauses(formula.body, False, asserted)
            return [[(self._name(formula), sign)]]
        if isinstance(formula, Iff):
            left, right = (self._shallow(part) for part in formula.parts)
            right = right if sign else negate(right)
            both = Or((negate(left), right)), Or((left, negate(right)))
            return self._clauses(And(both), True)
        parts = self._gather_unary(formula)
        if isinstance(formula, And) == sign:
            return [clause for part in parts for clause in self._clauses(part, sign, asserted)]
        return self._distribute(parts, sign, asserted)

    def _distribute(
        self, parts: tuple[Formula, ...], sign: bool, asserted: bool
    ) -> list[list[Literal]]:
        # Dropping a quantifier inside a disjunction must not leave a third variable.
        quantifiers = [q for part in parts for q in subformulas(part) if isinstance(q, Exists)]
        width = len(free_variables(Or(parts))) + sum(len(q.variables) for q in quantifiers)
        asserted = asserted and len(quantifiers) == 1 and width <= 2
        options = [self._clauses(part, sign, asserted) for part in parts]
        largest_first = sorted(range(len(parts)), key=lambda i: -len(options[i]))
        for index in largest_first[1:]:
            if len(options[index]) > 1 and prod(map(len, options)) > _MAX_DISTRIBUTED:
                options[index] = [[(self._name(parts[index]), sign)]]
        return [list(chain(*choice)) for choice in product(*options)]

    def _shallow(self, formula: Formula) -> Formula:
        """Both signs of an operand of <=> are needed, so nested ones would double each time."""
        nested = any(isinstance(part, Iff) for part in subformulas(formula))
        return self._name(formula) if nested else formula

    def _gather_unary(self, formula: And | Or) -> tuple[Formula, ...]:
        """Name a long test of one object, so that others see one bit of it and not many."""
        if len(formula.parts) < 4 or len(free_variables(formula)) < 2:
            return formula.parts
        by_variables: dict[tuple[Variable, ...], list[Formula]] = {}
        for part in formula.parts:
            by_variables.setdefault(free_variables(part), []).append(part)
        parts: list[Formula] = []
        for variables, run in by_variables.items():
            is_long = len(variables) == 1 and len(run) > 2
            parts += [self._name(type(formula)(tuple(run)))] if is_long else run
        return tuple(parts)

    def _membership(self, formula: Among) -> Atom | Among:
        """`x in {A, B}` is a unary predicate that is fully observed."""
        if isinstance(formula.terms[1], Variable):
            return formula
        variable, *members = formula.terms
        if frozenset(members) not in self._sets:
            name = self._sets[frozenset(members)] = f"set {len(self.symbols)}"
            listed: dict[Arguments, WeightPair] = {(member.name,): IS_TRUE for member in members}
            self.symbols[name] = Symbol(
                (variable.type,),
                (1, 1),
                IS_FALSE,
                listed,
                meaning=f"{_ROLES['set']} {self._source.text}",
            )
        return Atom(self._sets[frozenset(members)], (variable,))

    def _name(self, formula: Formula) -> Atom:
        """An atom that is equivalent to the formula."""
        variables = free_variables(formula)
        key = pattern_of(formula)
        if key not in self._names:
            name = self._names[key] = self._helper("part", variables, (1, 1))
            if isinstance(formula, Counting):
                self._tally(name, formula)
            elif (
                isinstance(formula, Exists)
                and self._signed
                and len(free_variables(formula.body)) > 1
            ):
                self._skolemize(name, variables, formula.body)
            elif isinstance(formula, Exists):
                # A count of objects needs no cancellation, so a rare witness keeps its digits.
                self._tally(name, Counting((formula,), (1,), Bounds(1, None)))
            else:
                self._equate(name, formula)
        return Atom(self._names[key].predicate, variables)

    def _tally(self, name: Atom, formula: Counting) -> None:
        terms = []
        for coefficient, part in formula.terms():
            variables = (*free_variables(name), *part.variables)
            literal = as_literal(part.body)
            if literal and set(free_variables(part.body)) == set(variables):
                terms.append((coefficient, self._in_line(literal[0]), literal[1]))
            else:
                terms.append((coefficient, self._witness(part.body, variables), True))
        self.tallies.append(OpenTally(name, tuple(terms), formula.bounds, self._source))

    def _witness(self, body: Formula, variables: tuple[Variable, ...]) -> Atom:
        """Shared, so that bounds on the same witnesses become one bound."""
        if (body, variables) not in self._witnesses:
            name = self._witnesses[body, variables] = self._helper("witness", variables, (1, 1))
            self._equate(name, body)
        return self._witnesses[body, variables]

    def _in_line(self, atom: Atom) -> Atom:
        """An object that stands in an order cannot leave its domain, so a variable finds it."""
        named = [t for t in atom.terms if isinstance(t, Constant) and t.type in self._ordered]
        if not named:
            return atom
        if atom not in self._names:
            finders: dict[Term, Term] = {one: Variable(f"{one.name} ", one.type) for one in named}
            found = Atom(atom.predicate, tuple(finders.get(term, term) for term in atom.terms))
            name = self._names[atom] = self._helper("part", free_variables(atom), (1, 1))
            elsewhere = (Not(Among((variable, one))) for one, variable in finders.items())
            self._require(Or((*elsewhere, Iff((name, found)))))
        return self._names[atom]

    def _skolemize(self, name: Atom, variables: tuple[Variable, ...], body: Formula) -> None:
        """A witness makes both helpers true. Without one, the name being true weighs 1 - 1."""
        skolem = self._helper("skolem", variables, (1, -1))
        self._add([(skolem, True), (name, True)])
        for clause in self._clauses(body, False):
            self._add([(name, True), *clause])
            self._add([(skolem, True), *clause])
