"""Which predicates the search may use, and which of them it does not fully understand."""

from collections.abc import Sequence
from typing import NamedTuple

from liftwise.learning.training import Training, is_unit
from liftwise.logic.evidence import IS_UNKNOWN
from liftwise.logic.formulas import Atom, predicates_in
from liftwise.logic.model import Factor
from liftwise.logic.problem import Problem


class Scope(NamedTuple):
    searched: list[str]
    bound: set[str]
    """Predicates that have rules of the user's, or unknown atoms. The search ignores those, so
    the weights that it finds for such a predicate are only a start."""
    units: dict[str, int]
    """The number, among the user's formulas, of a predicate's plain one-atom formula."""


def scope_of(training: Training, worlds: Sequence[Problem]) -> Scope:
    predicates, units, rules = training.model.predicates, dict[str, int](), []
    for number, rule in enumerate(training.features):
        atom = rule.formula
        is_plain = is_unit(rule) and rule.factor == Factor()
        if is_plain and isinstance(atom, Atom) and atom.predicate not in units:
            units[atom.predicate] = number
        else:
            rules.append(rule)
    bound = {name for r in (*rules, *training.model.rules) for name in predicates_in(r.formula)}
    bound.update(name for name, predicate in predicates.items() if predicate.weights)
    for world in worlds:
        bound.update(predicates.keys() - world.closed)
        for name, table in world.facts.items():
            if any(fact[0] == IS_UNKNOWN for fact in table.values()):
                bound.add(name)

    def is_searched(name: str) -> bool:
        arity, values = len(predicates[name].types), len(predicates[name].exactly_one)
        if values:
            return (arity, values) == (2, 1)
        return arity > 0 and (arity <= 2 or name not in bound)

    searched = list(filter(is_searched, training.predicted))
    return Scope(searched, bound | (predicates.keys() - searched), units)
