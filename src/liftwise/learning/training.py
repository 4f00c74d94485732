"""A model's formulas, made ready to be learned from some worlds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from math import prod
from typing import NamedTuple

from liftwise.errors import InputError
from liftwise.limits import MAX_LEARNED_WEIGHTS
from liftwise.logic.formulas import (
    FALSE,
    TRUE,
    Among,
    And,
    Atom,
    Constant,
    Formula,
    Iff,
    Not,
    Or,
    Variable,
    as_literal,
    children,
    predicates_in,
    rebuild,
    substitute,
)
from liftwise.logic.model import Factor, Model, Predicate, Rule
from liftwise.logic.normal_forms import comparison, join, negation
from liftwise.logic.problem import Problem
from liftwise.logic.requests import Request

World = Callable[[Model], Problem]
"""Poses one training world under a model: closed throughout, with unknown atoms marked."""


class Training(NamedTuple):
    model: Model
    """With only its hard rules."""
    features: tuple[Rule, ...]
    """The formulas whose weights are learned. A weight that one has already is its prior's mean."""
    worlds: Sequence[World]
    predicted: tuple[str, ...]
    """The predicates that are learned. The others are only ever given."""
    deviation: float
    """Of the Gaussian prior on each weight. It is zero until the objective has chosen one."""
    request: Request

    def problems(self) -> list[Problem]:
        """In each, the features come first, in their order, and then the hard rules."""
        model = replace(self.model, rules=(*self.features, *self.model.rules))
        return [world(model) for world in self.worlds]


def prepare(
    model: Model,
    worlds: Sequence[World],
    predicted: Sequence[str],
    deviation: float,
    request: Request,
) -> Training:
    soft = [replace(rule, needs_weight=False) for rule in model.rules if rule.factor]
    for rule in soft:
        if rule.factor and rule.factor.scale != 1:
            fix = "Write the model as a .mln file, with a weight or none before each formula."
            raise InputError("only the weights of Markov logic can be learned", rule.source, fix)
    hard = replace(model, rules=tuple(r for r in model.rules if not r.factor), as_alchemy=False)
    names = tuple(predicted or (name for name, p in model.predicates.items() if not p.order))
    covered = {name for rule in filter(is_unit, soft) for name in predicates_in(rule.formula)}
    soft += [_unit(model.predicates[name]) for name in names if name not in covered]
    training = Training(hard, tuple(soft), worlds, names, deviation, request)
    if any(rule.per_constant for rule in soft):
        problems = training.problems()
        training = training._replace(features=tuple(_for_each_constant(soft, problems)))
    return training


def _unit(predicate: Predicate) -> Rule:
    letters = "xyz" if len(predicate.types) <= 3 else [f"x{i}" for i in range(len(predicate.types))]
    terms = tuple(map(Variable, letters, predicate.types))
    return Rule(Atom(predicate.name, terms), predicate.source, Factor())


def is_unit(rule: Rule) -> bool:
    """Whether it is one literal that covers all the atoms of its predicate."""
    literal = as_literal(rule.constrained)
    terms = literal[0].terms if literal else ()
    return literal is not None and len({t for t in terms if isinstance(t, Variable)}) == len(terms)


def _for_each_constant(rules: Sequence[Rule], problems: Sequence[Problem]) -> Iterator[Rule]:
    """A variable marked `+` takes every object that any world names."""
    total = 0
    for rule in rules:
        kinds = [variable.type for variable in rule.per_constant]
        # The objects of a range are not spelt out until they are known to be few.
        objects = [
            dict.fromkeys(
                one for p in problems for one in islice(p.objects(kind), MAX_LEARNED_WEIGHTS + 1)
            )
            for kind in kinds
        ]
        total += prod(map(len, objects))
        if total > MAX_LEARNED_WEIGHTS:
            cause = f"this takes the number of weights past the limit of {MAX_LEARNED_WEIGHTS:,}"
            raise InputError(cause, rule.source, "Mark fewer variables with +.")
        for names in product(*objects):
            binding = dict(zip(rule.per_constant, map(Constant, names, kinds), strict=True))
            formula, where = (
                _folded(substitute(f, binding)) for f in (rule.formula, rule.where or TRUE)
            )
            if formula not in (TRUE, FALSE) and where != FALSE:
                yield Rule(formula, rule.source, rule.factor, None if where == TRUE else where)


def _folded(formula: Formula) -> Formula:
    """Without comparisons of constants alone, whose type a reader could not tell."""
    if isinstance(formula, Among) and all(isinstance(term, Constant) for term in formula.terms):
        return comparison(formula)
    formula = rebuild(formula, _folded)
    if isinstance(formula, Not | And | Or | Iff) and {TRUE, FALSE} & set(
        parts := children(formula)
    ):
        if isinstance(formula, And | Or):
            return join(type(formula), parts)
        known, other = (
            parts[:: 1 if parts[0] in (TRUE, FALSE) else -1] if parts[1:] else (FALSE, parts[0])
        )
        return other if known == TRUE else negation(other)
    return formula
