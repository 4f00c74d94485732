"""Turn Markov logic into weighted clauses without existential quantifiers.

A soft rule becomes a weighted predicate that is equivalent to its formula. A quantified
subformula gets a name, and a Skolem predicate of weights 1 and -1 cancels the worlds in which
the name is true without a witness (Van den Broeck, Meert and Darwiche, 2014).
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, combinations, product
from math import prod
from typing import NamedTuple, TypeAlias

from liftwise.errors import Source
from liftwise.lifted.preparation import Preparer, choose_expansions
from liftwise.limits import Budget
from liftwise.logic.evidence import IS_FALSE, IS_TRUE, IS_UNKNOWN, Arguments
from liftwise.logic.formulas import (
    Among,
    And,
    Atom,
    Constant,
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
    subformulas,
    substitute,
)
from liftwise.logic.model import Factor, Predicate, Rational, Rule
from liftwise.logic.problem import Problem

Weight: TypeAlias = Rational | Factor
WeightPair: TypeAlias = tuple[Weight, Weight]
Literal: TypeAlias = tuple[Atom | Among, bool]
"""`Among` is left only as an equality between two variables."""

# Distributing a disjunction into more clauses than this costs more than naming its parts.
_MAX_DISTRIBUTED = 8


@dataclass
class Symbol:
    """A declared predicate or a helper, with what is known about its atoms."""

    types: tuple[str, ...]
    weights: WeightPair = (1, 1)
    unlisted: WeightPair = IS_UNKNOWN
    listed: dict[Arguments, WeightPair] = field(default_factory=dict)


class OpenClause(NamedTuple):
    """A clause that still has constants and equalities."""

    literals: tuple[Literal, ...]
    source: Source

    @property
    def variables(self) -> list[Variable]:
        terms = (term for atom, _ in self.literals for term in atom.terms)
        return list(dict.fromkeys(term for term in terms if isinstance(term, Variable)))


@dataclass
class Encoding:
    symbols: dict[str, Symbol]
    clauses: list[OpenClause]
    expanded: set[str]
    """Small types whose variables were replaced by each object in turn."""


def encode(problem: Problem, budget: Budget) -> Encoding:
    encoder = _Encoder(problem, budget)
    for predicate in problem.predicates.values():
        if predicate.exactly_one:
            encoder.add_exactly_one(predicate)
    for rule in budget.track(problem.rules, "encoding the rules"):
        encoder.add_rule(rule)
    return Encoding(encoder.symbols, encoder.clauses, encoder.preparer.expanded)


def as_factor(weight: Weight) -> Factor:
    return weight if isinstance(weight, Factor) else Factor(weight)


def _times(first: Weight, second: Weight) -> Weight:
    left, right = as_factor(first), as_factor(second)
    scale, exponent = left.scale * right.scale, left.exponent + right.exponent
    return Factor(scale, exponent) if scale and exponent else scale


class _Encoder:
    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.budget = budget
        self.preparer = Preparer(problem, choose_expansions(problem), budget)
        self.symbols = {
            name: Symbol(
                predicate.types,
                predicate.weights or (1, 1),
                problem.unlisted(name),
                {arguments: fact[0] for arguments, fact in problem.facts.get(name, {}).items()},
            )
            for name, predicate in problem.predicates.items()
        }
        self.clauses: list[OpenClause] = []
        self._names: dict[Formula, Atom] = {}
        self._sets: dict[frozenset[Term], str] = {}
        self._source = Source("")

    def add_rule(self, rule: Rule) -> None:
        self._source = rule.source
        for formula, variables in self.preparer.instances(rule.formula):
            if rule.factor is None:
                self._require(formula)
                continue
            literal = as_literal(formula)
            if literal and not variables:
                self._observe(literal[0], (rule.factor, 1) if literal[1] else (1, rule.factor))
            else:
                self._equate(self._helper("rule", variables, (rule.factor, 1)), formula)

    def add_exactly_one(self, predicate: Predicate) -> None:
        self._source = predicate.source
        for options in self.preparer.alternatives(predicate):
            self._add((atom, True) for atom in options)
            for first, second in combinations(options, 2):
                self._add([(first, False), (second, False)])

    def _helper(self, role: str, variables: Iterable[Variable], weights: WeightPair) -> Atom:
        # The space keeps these names apart from any that a user can write.
        name, terms = f"{role} {len(self.symbols)}", tuple(variables)
        self.symbols[name] = Symbol(tuple(term.type for term in terms), weights)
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
        if isinstance(formula, Atom | Among):
            return [[(self._membership(formula), sign)]]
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

    def _membership(self, formula: Atom | Among) -> Atom | Among:
        """`x in {A, B}` is a unary predicate that is fully observed."""
        if isinstance(formula, Atom) or isinstance(formula.terms[1], Variable):
            return formula
        variable, *members = formula.terms
        if frozenset(members) not in self._sets:
            name = self._sets[frozenset(members)] = f"set {len(self.symbols)}"
            listed: dict[Arguments, WeightPair] = {(member.name,): IS_TRUE for member in members}
            self.symbols[name] = Symbol((variable.type,), (1, 1), IS_FALSE, listed)
        return Atom(self._sets[frozenset(members)], (variable,))

    def _name(self, formula: Formula) -> Atom:
        """An atom that is equivalent to the formula."""
        variables = free_variables(formula)
        neutral: Mapping[Variable, Term] = {
            variable: Constant(f" {i}", variable.type) for i, variable in enumerate(variables)
        }
        key = substitute(formula, neutral)
        if key not in self._names:
            name = self._names[key] = self._helper("part", variables, (1, 1))
            if isinstance(formula, Exists):
                self._skolemize(name, variables, formula.body)
            else:
                self._equate(name, formula)
        return Atom(self._names[key].predicate, variables)

    def _skolemize(self, name: Atom, variables: tuple[Variable, ...], body: Formula) -> None:
        """A witness makes both helpers true. Without one, the name being true weighs 1 - 1."""
        skolem = self._helper("skolem", variables, (1, -1))
        self._add([(skolem, True), (name, True)])
        for clause in self._clauses(body, False):
            self._add([(name, True), *clause])
            self._add([(skolem, True), *clause])
