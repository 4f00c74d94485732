"""Rewrite a hard clause of many variables to one with counting quantifiers and two variables.

Variables are eliminated one at a time, by

    for all y != x: F(y)   <=>   (for all y: F(y))  or  (at most one y has not F(y), and not F(x))
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from liftwise.logic.formulas import (
    Among,
    And,
    Exists,
    Formula,
    Not,
    Or,
    Variable,
    compare,
    free_variables,
    substitute,
    width,
)
from liftwise.logic.normal_forms import join, negation, quantified

Rewrite: TypeAlias = Callable[[Sequence[Formula], Variable], list[Formula] | None]
"""Takes a variable out of a disjunction, or declines."""


def narrowed(formula: Formula, rewrites: Sequence[Rewrite]) -> Formula:
    """An equivalent hard rule, with each clause that can be brought down to two variables so."""
    if isinstance(formula, And):
        return And(tuple(narrowed(part, rewrites) for part in formula.parts))
    if isinstance(formula, Not) and isinstance(formula.body, Exists) and width(formula) > 2:
        return narrowed(negation(formula.body.body), rewrites)
    if not rewrites or not isinstance(formula, Or) or len(free_variables(formula)) <= 2:
        return formula
    parts: Sequence[Formula] | None = formula.parts
    while parts and len(variables := free_variables(Or(tuple(parts)))) > 2:
        steps = (step(parts, v) for step in rewrites for v in reversed(variables))
        parts = next(filter(None, steps), None)
    return Or(tuple(parts)) if parts else formula


def _is_equality(part: Formula) -> bool:
    return isinstance(part, Among) and isinstance(part.terms[1], Variable)


def _sorted_out(
    parts: Sequence[Formula], variable: Variable
) -> tuple[list[Variable], Formula, list[Formula]]:
    """The variables that it is excused from equalling, the parts about it, and the others."""
    about = [part for part in parts if variable in free_variables(part)]
    equals = [
        v for part in about if _is_equality(part) for v in free_variables(part) if v != variable
    ]
    body = join(Or, [part for part in about if not _is_equality(part)])
    return list(dict.fromkeys(equals)), body, [part for part in parts if part not in about]


def _few_fail(body: Formula, variable: Variable) -> Formula:
    return compare([(1, Exists((variable,), negation(body)))], "<=", 1)


def _at_most_one(parts: Sequence[Formula], variable: Variable) -> list[Formula] | None:
    """F(x) or F(y) or x = y, for all x and y, says that at most one object fails F."""
    equals, body, rest = _sorted_out(parts, variable)
    if len(equals) != 1 or variable not in free_variables(body) or len(free_variables(body)) > 2:
        return None
    more, twin, others = _sorted_out(rest, equals[0])
    if more or equals[0] in free_variables(body) or twin != substitute(body, {variable: equals[0]}):
        return None
    return [*others, _few_fail(body, variable)]


def _always(body: Formula, variable: Variable) -> Formula:
    return negation(quantified(variable, negation(body)))


def _without_exception(parts: Sequence[Formula], variable: Variable) -> list[Formula] | None:
    equals, body, rest = _sorted_out(parts, variable)
    return None if equals or len(free_variables(body)) > 2 else [*rest, _always(body, variable)]


def _with_exception(parts: Sequence[Formula], variable: Variable) -> list[Formula] | None:
    equals, body, rest = _sorted_out(parts, variable)
    if len(equals) != 1 or variable not in free_variables(body) or len(free_variables(body)) > 2:
        return None
    only = negation(substitute(body, {variable: equals[0]}))
    return [*rest, _always(body, variable), And((_few_fail(body, variable), only))]


SIMPLE_REWRITES: Sequence[Rewrite] = _at_most_one, _without_exception
ALL_REWRITES: Sequence[Rewrite] = *SIMPLE_REWRITES, _with_exception
"""These lift any clause of two atoms, but can make many cells, so recursion is tried first."""
