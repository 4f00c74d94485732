"""Divide a soft rule's weight among the clauses of its conjunctive normal form, as Alchemy does."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import product
from math import prod
from typing import TypeAlias

from liftwise.errors import InputError, Source
from liftwise.limits import MAX_CLAUSES
from liftwise.logic.formulas import (
    And,
    Constant,
    Exists,
    Formula,
    Iff,
    Not,
    Or,
    Variable,
    calls_in,
    implies,
    substitute,
    variables_in,
)
from liftwise.logic.model import Factor, Rule
from liftwise.logic.populations import Population

_Clause: TypeAlias = tuple[Formula, ...]
_FIX = "Write the clauses out, or keep the formula whole with --format mln."


def divided(rule: Rule, populations: Mapping[str, Population]) -> list[Rule]:
    """Each clause has groundings of its own variables. Single literals stay together as one."""
    if rule.factor is None:
        return [rule]
    singles: list[Formula] = []
    parts: list[Formula] = []
    for clause in _Converter(populations, rule.source).clauses(rule.formula, True):
        is_single = len(clause) == 1 and not isinstance(clause[0], Exists)
        (singles if is_single else parts).append(clause[0] if len(clause) == 1 else Or(clause))
    if singles:
        parts.append(singles[0] if len(singles) == 1 else And(tuple(singles)))
    weight = Fraction(rule.factor.exponent)
    return [replace(rule, formula=part, factor=Factor(1, weight / len(parts))) for part in parts]


class _Converter:
    def __init__(self, populations: Mapping[str, Population], source: Source) -> None:
        self._populations = populations
        self._source = source
        self._freed = 0

    def clauses(self, formula: Formula, positive: bool) -> list[_Clause]:
        if isinstance(formula, Not):
            return self.clauses(formula.body, not positive)
        if isinstance(formula, Iff):
            left, right = formula.parts
            return self.clauses(And((implies(left, right), implies(right, left))), positive)
        if isinstance(formula, And | Or):
            combine = self._all if isinstance(formula, And) == positive else self._any
            return combine(self.clauses(part, positive) for part in formula.parts)
        if isinstance(formula, Exists):
            return self._existential(formula) if positive else self._universal(formula)
        return [(formula if positive else Not(formula),)]

    def _all(self, parts: Iterable[list[_Clause]]) -> list[_Clause]:
        clauses: list[_Clause] = []
        for part in parts:
            clauses += part
            self._check(len(clauses))
        return clauses

    def _any(self, parts: Iterable[list[_Clause]]) -> list[_Clause]:
        options, count = [], 1
        for part in parts:
            options.append(part)
            self._check(count := count * len(part))
        return [
            tuple(dict.fromkeys(literal for clause in chosen for literal in clause))
            for chosen in product(*options)
        ]

    def _universal(self, negated: Exists) -> list[_Clause]:
        """Its variables become free ones of the clauses."""
        self._freed += 1
        fresh = {v: Variable(f"{v.name}#{self._freed}", v.type) for v in negated.variables}
        return self.clauses(substitute(negated.body, fresh), False)

    def _existential(self, formula: Exists) -> list[_Clause]:
        """It stands for the disjunction of its groundings."""
        variables, freed = formula.variables, self._freed
        populations = [self._populations[variable.type] for variable in variables]
        witnesses = prod(population.size for population in populations)
        is_one_clause = len(self.clauses(formula.body, True)) == 1 and freed == self._freed
        has_calls = not set(variables).isdisjoint(variables_in(calls_in(formula.body)))
        can_ground = not has_calls and not any(population.unnamed for population in populations)
        if not witnesses or (is_one_clause and (witnesses > 1 or not can_ground)):
            return [(formula,)]
        if not can_ground:
            obstacle = "functions of its variables" if has_calls else "unnamed objects"
            cause = f"this rule's EXIST cannot be turned into clauses, since it has {obstacle}"
            raise InputError(cause, self._source, _FIX)
        self._check(witnesses)
        choices = product(*(population.objects for population in populations))
        bindings = (
            {v: Constant(name, v.type) for v, name in zip(variables, names, strict=True)}
            for names in choices
        )
        return self._any(self.clauses(substitute(formula.body, b), True) for b in bindings)

    def _check(self, count: int) -> None:
        if count > MAX_CLAUSES:
            cause = (
                f"dividing this rule's weight takes more than the limit of {MAX_CLAUSES:,} clauses"
            )
            raise InputError(cause, self._source, _FIX)
