"""Constructors that keep formulas flat, with negations and quantifiers pushed inwards."""

from collections.abc import Sequence

from liftwise.logic.formulas import (
    FALSE,
    TRUE,
    Among,
    And,
    Constant,
    Exists,
    Formula,
    Or,
    Variable,
    free_variables,
    negate,
)


def negation(formula: Formula) -> Formula:
    """Push a negation through conjunctions and disjunctions."""
    if isinstance(formula, And | Or):
        return join(Or if isinstance(formula, And) else And, list(map(negation, formula.parts)))
    return negate(formula)


def join(connective: type[And] | type[Or], parts: Sequence[Formula]) -> Formula:
    flat: list[Formula] = []
    for part in parts:
        flat += part.parts if isinstance(part, connective) else [part]
    absorbing = FALSE if connective is And else TRUE
    if absorbing in flat:
        return absorbing
    return flat[0] if len(flat) == 1 else connective(tuple(flat))


def comparison(formula: Among) -> Formula:
    """Split into equalities of two variables, and memberships of a variable in constants."""
    first, *others = formula.terms
    if first in others:
        return TRUE
    variables = [other for other in others if isinstance(other, Variable)]
    cases: list[Formula] = [Among((variable, first)) for variable in variables]
    constants = [other for other in others if isinstance(other, Constant)]
    if constants and isinstance(first, Variable):
        cases.append(Among((first, *constants)))
    return join(Or, cases)


def quantified(variable: Variable, body: Formula) -> Formula:
    """Quantify as little of the body as possible, so that each part has few variables."""
    if variable not in free_variables(body):
        return body
    if isinstance(body, And):
        inside = [part for part in body.parts if variable in free_variables(part)]
        if len(inside) < len(body.parts):
            outside = [part for part in body.parts if variable not in free_variables(part)]
            return join(And, [*outside, quantified(variable, join(And, inside))])
    if isinstance(body, Or) and len(free_variables(body)) > 2:
        return join(Or, [quantified(variable, part) for part in body.parts])
    if isinstance(body, Exists):
        if len(free_variables(body.body)) > 2 and isinstance(body.body, And):
            # The other order of elimination may be the one that needs just two variables.
            inner = quantified(variable, body.body)
            if isinstance(inner, And):
                for other in body.variables:
                    inner = quantified(other, inner)
                return inner
        return Exists((variable, *body.variables), body.body)
    return Exists((variable,), body)
