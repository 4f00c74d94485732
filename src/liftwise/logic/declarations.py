"""Say with hard rules what exactly-one arguments and orders declare."""

from collections.abc import Iterator
from dataclasses import replace

from liftwise.logic.formulas import (
    Among,
    And,
    Atom,
    Exists,
    Formula,
    Iff,
    Not,
    Or,
    Variable,
    compare,
    implies,
)
from liftwise.logic.model import Order, Predicate, Rule
from liftwise.logic.problem import Problem


def exactly_one(predicate: Predicate) -> Formula:
    terms = tuple(Variable(f"x{i}", type_name) for i, type_name in enumerate(predicate.types))
    values = tuple(terms[position] for position in predicate.exactly_one)
    return compare([(1, Exists(values, Atom(predicate.name, terms)))], "=", 1)


def spelt_out(problem: Problem) -> Problem:
    """A problem with the same count, whose predicates declare nothing but weights."""
    rules, predicates = list(problem.rules), dict(problem.predicates)
    for name, predicate in problem.predicates.items():
        predicates[name] = replace(predicate, exactly_one=(), order=None)
        if predicate.exactly_one:
            rules.append(Rule(exactly_one(predicate), predicate.source))
        if predicate.order:
            kind = predicate.types[0]
            x, y, z = (Variable(letter, kind) for letter in "xyz")
            line = f"the order of {kind}"
            meaning = _meaning(predicate.order, line, x, y, z, problem.size(kind))
            formulas: list[Formula] = [Iff((Atom(name, (x, y)), meaning))]
            if line not in predicates:
                predicates[line] = Predicate(line, predicate.types, predicate.source)
                formulas += _linear(line, x, y, z)
            rules += [Rule(formula, predicate.source) for formula in formulas]
    return replace(problem, rules=tuple(rules), predicates=predicates)


def _linear(line: str, x: Variable, y: Variable, z: Variable) -> Iterator[Formula]:
    forth, back = Atom(line, (x, y)), Atom(line, (y, x))
    yield Or((forth, back))
    yield Or((Not(forth), Not(back), Among((x, y))))
    yield implies(And((forth, Atom(line, (y, z)))), Atom(line, (x, z)))


def _meaning(order: Order, line: str, x: Variable, y: Variable, z: Variable, size: int) -> Formula:
    if order.kind == "linear":
        return Atom(line, (x, y))
    gap = [(1, Exists((z,), Atom(line, (z, y)))), (-1, Exists((z,), Atom(line, (z, x))))]
    distances = [1, 1 - size] if order.kind == "circular" else [order.distance]
    return Or(tuple(compare(gap, "=", distance) for distance in distances))
