"""Read a problem as rules on one object and on two, and its evidence as kinds of both."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np

from liftwise.errors import Source, UnansweredError
from liftwise.ground.numbering import Numbering
from liftwise.limits import Budget
from liftwise.logic.arrays import Flags, Integers, distinct_rows, starts_of
from liftwise.logic.declarations import spelt_out
from liftwise.logic.evidence import IS_FALSE, IS_TRUE, IS_UNKNOWN, combine
from liftwise.logic.formulas import (
    FALSE,
    Among,
    And,
    Atom,
    Constant,
    Formula,
    Iff,
    Not,
    Or,
    Term,
    Variable,
    as_literal,
    free_variables,
    predicates_in,
    subformulas,
    substitute,
)
from liftwise.logic.model import Arguments, Factor, Weights
from liftwise.logic.preparation import Preparer, narrowing_expansions
from liftwise.logic.problem import Problem

MOST_OWN_ATOMS, MOST_PAIR_ATOMS, MOST_CELLS = 18, 10, 32
_TASK = "summing out pairs"


def placeholder(position: int, type_name: str) -> Variable:
    return Variable(f"object {position}", type_name)


class Local(NamedTuple):
    """All that concerns one object of a type, or one pair of distinct objects of two types."""

    atoms: list[Atom]
    """Over the placeholders for the objects. Each atom of a pair has both."""
    rules: list[tuple[Formula, Factor | None]]


class Observed(NamedTuple):
    """Objects or pairs, sorted into *kinds* that have the same evidence. Kind 0 has none."""

    objects: list[Integers]
    """A column for each placeholder, with only those that have evidence."""
    kinds: Integers
    codes: Integers
    """By kind and atom, a place in the model's `observations`."""


class CellModel:
    """Raises `UnansweredError` if the problem is not of this shape."""

    def __init__(self, problem: Problem, queried: Iterable[str], budget: Budget) -> None:
        if problem.order_types():
            raise UnansweredError("an order ties all objects together")
        self._budget = budget
        self.expanded = narrowing_expansions(problem)
        self.problem = problem = spelt_out(problem)
        self.numbering = Numbering(problem)
        self.given: dict[tuple[str, Arguments], Weights] = {}
        """Facts that are written as hard rules."""
        self.locals: dict[tuple[str, ...], Local] = defaultdict(lambda: Local([], []))
        """By a type, or by two in order."""
        self.used = {*queried, *(name for r in problem.rules for name in predicates_in(r.formula))}
        for name in problem.predicates:
            if name in self.used:
                self._add_atoms(name)
        preparer = Preparer(problem, self.expanded, budget)
        for rule in problem.rules:
            for formula, variables in preparer.instances(rule.constrained):
                self._add_rule(formula, variables, rule.factor, rule.source)
        self.types = sorted({name for types in self.locals for name in types})
        for types in [*zip(self.types), *combinations_with_replacement(self.types, 2)]:
            if len(self.locals[types].atoms) > (MOST_OWN_ATOMS, MOST_PAIR_ATOMS)[len(types) - 1]:
                raise UnansweredError("an object or a pair has too many atoms to sum out")
        self.locals = dict(self.locals)
        self.observations: list[Weights] = [IS_UNKNOWN, IS_FALSE, IS_TRUE]
        self.conditions: list[int] = []
        """The observations that only `given` makes certain, which still get an answer."""
        self._listed: dict[str, tuple[list[Integers], Integers]] = {}

    def _add_atoms(self, name: str) -> None:
        predicate, populations = self.problem.predicates[name], self.problem.populations
        large = [kind for kind in predicate.types if kind not in self.expanded]
        if not 1 <= len(large) <= 2:
            raise UnansweredError(f"{name} is not about one or two objects", predicate.source)
        options = [
            [Constant(one, kind) for one in populations[kind].everybody()]
            if kind in self.expanded
            else [placeholder(position, kind) for position in range(len(large))]
            for kind in predicate.types
        ]
        self._budget.forecast(100 * np.prod(list(map(len, options)), dtype=float), _TASK)
        for terms in product(*options):
            atom = Atom(name, tuple(terms))  # type: ignore[arg-type]
            variables = sorted(free_variables(atom), key=lambda variable: variable.name)
            types = tuple(variable.type for variable in variables)
            if variables == [placeholder(*one) for one in enumerate(sorted(types))]:
                self.locals[types].atoms.append(atom)

    def _add_rule(
        self, formula: Formula, variables: Sequence[Variable], factor: Factor | None, source: Source
    ) -> None:
        if not variables and factor is None and self.add_given(formula):
            return
        for part in subformulas(formula):
            terms = part.terms if isinstance(part, Atom | Among) else ()
            names_one = any(isinstance(t, Constant) and t.type not in self.expanded for t in terms)
            if names_one or not isinstance(part, Atom | Among | Not | And | Or | Iff):
                raise UnansweredError("this rule has a quantifier, or names an object", source)
        if not 1 <= len(variables) <= 2:
            raise UnansweredError("this rule is not about one or two objects", source)
        variables = sorted(variables, key=lambda variable: variable.type)
        types = tuple(variable.type for variable in variables)
        is_symmetric = len(types) == 2 and types[0] == types[1]
        for positions in [(0, 1), (1, 0), (0, 0)] if is_symmetric else [range(len(types))]:
            binding = dict(zip(variables, map(placeholder, positions, types), strict=True))
            local = self.locals[types[: len(set(positions))]]
            local.rules.append((substitute(formula, binding), factor))

    def add_given(self, formula: Formula) -> bool:
        """Take a conjunction of ground literals as facts, if it is one."""
        parts = formula.parts if isinstance(formula, And) else [formula]
        literals = list(filter(None, map(as_literal, parts)))
        for atom, sign in literals if len(literals) == len(parts) and formula != FALSE else ():
            key = atom.predicate, tuple(term.name for term in atom.terms)
            self.given[key] = combine(
                self.given.get(key, IS_UNKNOWN), IS_TRUE if sign else IS_FALSE
            )
        return len(literals) == len(parts)

    def _facts(self, name: str) -> tuple[list[Integers], Integers]:
        """The arguments of the listed atoms, and the observation of each."""
        if name not in self._listed:
            columns, logs = self.numbering.facts(name)
            codes = np.isinf(logs[:, 0]) + 2 * np.isinf(logs[:, 1])
            soft = self.numbering.columns(name).weighted()
            facts = self.numbering.columns(name).facts(soft).values()
            known: dict[Weights, int] = {}
            first = len(self.observations)
            codes[soft] = [known.setdefault(fact[0], first + len(known)) for fact in facts]
            self.observations += known
            self._listed[name] = columns, codes
        columns, codes = self._listed[name]
        types = self.problem.predicates[name].types
        for arguments, weights in ((a, w) for (p, a), w in self.given.items() if p == name):
            row = list(map(self.numbering.of, types, arguments))
            is_other = ~np.all([c == one for c, one in zip(columns, row, strict=True)], axis=0)
            seen = self.observations[codes[~is_other][0]] if not is_other.all() else None
            self.observations.append(combine(weights, seen or self.problem.unlisted(name)))
            if seen is None or 0 not in seen:
                self.conditions.append(len(self.observations) - 1)
            columns = [np.append(c[is_other], one) for c, one in zip(columns, row, strict=True)]
            codes = np.append(codes[is_other], len(self.observations) - 1)
        return columns, codes

    def observed(self, types: tuple[str, ...]) -> Observed:
        """A pair of one type has its lower object first."""
        atoms, width = self.locals[types].atoms, len(types)
        rows = [np.zeros((width + 1, 0), np.int64)]
        for atom in atoms:
            columns, codes = self._facts(atom.predicate)
            fits = np.ones(len(codes), bool)
            objects: dict[Term, Integers] = {}
            for term, column in zip(atom.terms, columns, strict=True):
                if isinstance(term, Variable):
                    fits &= objects.setdefault(term, column) == column
                else:
                    fits &= column == self.numbering.of(term.type, term.name)
            ends = [objects[placeholder(*one)] for one in enumerate(types)]
            if len(set(types)) < width:
                fits &= ends[0] < ends[1]
            rows.append(np.stack([column[fits] for column in (*ends, codes)]))
        *ends, codes = np.concatenate(rows, axis=1)
        firsts, places = distinct_rows(ends, len(codes))
        unlisted = [int(atom.predicate in self.problem.closed) for atom in atoms]
        table = np.repeat(np.array(unlisted, np.int32)[:, None], len(firsts) + 1, axis=1)
        starts = starts_of(np.array([part.shape[1] for part in rows[1:]], np.int64))
        for row, start, stop in zip(table, starts, starts[1:], strict=False):
            row[places[start:stop] + 1] = codes[start:stop]
        examples, kinds = distinct_rows(list(table), len(firsts) + 1)
        return Observed([column[firsts] for column in ends], kinds[1:], table[:, examples].T)


def truth(formula: Formula, atoms: Mapping[Atom, Flags]) -> Flags:
    """Placeholders stand for distinct objects. The arrays broadcast."""
    if isinstance(formula, Atom):
        return atoms[formula]
    if isinstance(formula, Among):
        return np.array(formula.terms[0] in formula.terms[1:])
    if isinstance(formula, Not):
        return ~truth(formula.body, atoms)
    assert isinstance(formula, And | Or | Iff)
    join = {And: np.logical_and, Or: np.logical_or, Iff: np.equal}[type(formula)]
    found = np.array(not isinstance(formula, Or))
    for part in formula.parts:
        found = join(found, truth(part, atoms))
    return found


def as_own(atom: Atom) -> Atom:
    """An atom of one object of a pair, as that object's own rules spell it."""
    terms = (placeholder(0, t.type) if isinstance(t, Variable) else t for t in atom.terms)
    return replace(atom, terms=tuple(terms))
