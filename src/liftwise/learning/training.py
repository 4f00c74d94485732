"""A model's formulas, made ready to be learned from some worlds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import NamedTuple

from liftwise.errors import InputError
from liftwise.limits import MAX_LEARNED_WEIGHTS, magnitude
from liftwise.logic.formulas import Atom, Constant, Variable, as_literal, substitute
from liftwise.logic.model import Factor, Model, Predicate, Rule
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
    """Of the Gaussian prior on each weight."""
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
    soft += [_unit(model.predicates[name]) for name in names if not _has_unit(name, soft)]
    training = Training(hard, tuple(soft), worlds, names, deviation, request)
    if any(rule.per_constant for rule in soft):
        problems = training.problems()
        training = training._replace(features=tuple(_for_each_constant(soft, problems)))
    return training


def _unit(predicate: Predicate) -> Rule:
    letters = "xyz" if len(predicate.types) <= 3 else [f"x{i}" for i in range(len(predicate.types))]
    terms = tuple(map(Variable, letters, predicate.types))
    return Rule(Atom(predicate.name, terms), predicate.source, Factor())


def _has_unit(name: str, rules: Sequence[Rule]) -> bool:
    literals = filter(None, (as_literal(rule.constrained) for rule in rules))
    return any(
        atom.predicate == name
        and len({term for term in atom.terms if isinstance(term, Variable)}) == len(atom.terms)
        for atom, _ in literals
    )


def _for_each_constant(rules: Sequence[Rule], problems: Sequence[Problem]) -> Iterator[Rule]:
    """A variable marked `+` takes every object that any world names."""
    total = 0
    for rule in rules:
        kinds = [variable.type for variable in rule.per_constant]
        total += (size := prod(sum(len(p.objects(kind)) for p in problems) for kind in kinds))
        if size <= MAX_LEARNED_WEIGHTS * len(problems) ** len(kinds):
            objects = [{one: None for p in problems for one in p.objects(kind)} for kind in kinds]
            total += prod(map(len, objects)) - size
        if total > MAX_LEARNED_WEIGHTS:
            cause = (
                f"this makes {magnitude(total)} weights, and the limit is {MAX_LEARNED_WEIGHTS:,}"
            )
            raise InputError(cause, rule.source, "Mark fewer variables with +.")
        for names in product(*objects):
            binding = dict(zip(rule.per_constant, map(Constant, names, kinds), strict=True))
            where = rule.where and substitute(rule.where, binding)
            yield Rule(substitute(rule.formula, binding), rule.source, rule.factor, where)
