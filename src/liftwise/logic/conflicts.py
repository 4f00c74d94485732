"""Find a few rules and facts that cannot hold together, by QuickXplain (Junker, 2004)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from liftwise.errors import Source
from liftwise.logic.evidence import IS_UNKNOWN, fact_source
from liftwise.logic.model import Arguments, Fact, Rule, Weights
from liftwise.logic.problem import Problem


class _Observed(NamedTuple):
    predicate: str
    arguments: Arguments


class _Declared(NamedTuple):
    predicate: str
    restriction: str


_Demand: TypeAlias = Rule | _Observed | _Declared
_CLOSED = "its unlisted atoms are false"
_EXACTLY_ONE = "exactly one value holds"
_ZERO_WEIGHT = "one of its weights is zero"


def find_conflict(problem: Problem, is_impossible: Callable[[Problem], bool]) -> list[str]:
    """A minimal conflict, described line by line; empty if the count is zero by cancellation."""
    demands: list[_Demand] = [rule for rule in problem.rules if _is_hard(rule)]
    stated = {name: p for name, p in problem.predicates.items() if not p.computed}
    for name, predicate in stated.items():
        applies = {
            _EXACTLY_ONE: predicate.exactly_one,
            _ZERO_WEIGHT: 0 in (predicate.weights or ()),
            _CLOSED: name in problem.closed,
        }
        demands += [_Declared(name, restriction) for restriction in applies if applies[restriction]]
    for name in filter(stated.__contains__, problem.facts):
        table = problem.facts[name]
        demands += [_Observed(name, arguments) for arguments in table if 0 in table[arguments][0]]

    def shrink(kept: list[_Demand], grew: bool, candidates: list[_Demand]) -> list[_Demand]:
        if grew and is_impossible(_demanding(problem, kept)):
            return []
        if len(candidates) == 1:
            return candidates
        front, back = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        back = shrink(kept + front, True, back)
        return shrink(kept + back, bool(back), front) + back

    if not demands or not is_impossible(_demanding(problem, demands)):
        return []
    return list(dict.fromkeys(_describe(problem, demand) for demand in shrink([], False, demands)))


def _is_hard(rule: Rule) -> bool:
    return rule.factor is None or not rule.factor.scale


def _support(weights: Weights) -> Weights:
    return int(weights[0] != 0), int(weights[1] != 0)


def _demanding(problem: Problem, demands: Sequence[_Demand]) -> Problem:
    """The problem with no restrictions but these, and no weights."""
    declared = {demand for demand in demands if isinstance(demand, _Declared)}
    closed = frozenset(name for name, restriction in declared if restriction == _CLOSED)
    predicates = {
        name: replace(
            predicate,
            exactly_one=predicate.exactly_one if (name, _EXACTLY_ONE) in declared else (),
            weights=_support(predicate.weights or (1, 1))
            if (name, _ZERO_WEIGHT) in declared
            else None,
        )
        for name, predicate in problem.predicates.items()
    }
    # A fact that is left out must not turn false in a closed predicate.
    facts: dict[str, dict[Arguments, Fact]] = {
        name: dict.fromkeys(problem.facts.get(name, ()), (IS_UNKNOWN, "", 0)) for name in closed
    }
    for demand in demands:
        if isinstance(demand, _Observed):
            weights = _support(problem.observation(*demand))
            facts.setdefault(demand.predicate, {})[demand.arguments] = (weights, "", 0)
    rules = tuple(demand for demand in demands if isinstance(demand, Rule))
    # Computed tables are part of what their rules mean, so they always stay.
    tables = {name: problem.facts[name] for name in predicates if predicates[name].computed}
    return Problem(
        problem.populations, predicates, rules, {**facts, **tables}, closed.union(tables)
    )


def _describe(problem: Problem, demand: _Demand) -> str:
    if isinstance(demand, Rule):
        return str(demand.source)
    if isinstance(demand, _Observed):
        return str(fact_source(*demand, problem.facts[demand.predicate][demand.arguments]))
    source: Source = problem.predicates[demand.predicate].source
    advice = f"; see --open {demand.predicate}" if demand.restriction == _CLOSED else ""
    return f"{source} ({demand.restriction}{advice})"
