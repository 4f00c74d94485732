"""How well a model fits data: the likelihood of a world, and the quality of predictions."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import MAX_PREC, Context
from itertools import groupby, product
from typing import NamedTuple

from liftwise.errors import InputError, Source
from liftwise.logic.evidence import IS_UNKNOWN, fact_source, first_soft
from liftwise.logic.formulas import Atom, Constant, Formula, Not, atom_text, constant_text
from liftwise.logic.groundings import check_answer_count
from liftwise.logic.model import Arguments, Fact, Facts, Model
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query
from liftwise.logic.results import Answer, Probability, QueryResult, ScoreResult
from liftwise.planner import Planner

_LEAST_ESTIMATE = 1e-6
"""Stands for an estimate of zero, which says only that the method never met the case."""
_NEARLY_CERTAIN = 1 - 1e-4
"""Above this, subtracting a probability from one would lose too many of its digits."""
_FEW_ATOMS = 100_000
_SOURCE = Source("--truth")


class _Case(NamedTuple):
    predicate: str
    arguments: Arguments
    is_true: bool


def score_world(planner: Planner, world: Problem, model: Model) -> ScoreResult:
    """The weight of the evidence, over that of all the worlds with the same objects."""
    _check_scorable(world, world.facts, but=model.facts)
    derived = {name: table for name, table in world.facts.items() if name not in model.predicates}
    closed = {name for name in model.facts if model.closed.get(name)} | derived.keys()
    own_facts = {name: table for name, table in model.facts.items() if name in world.predicates}
    total = planner.count(replace(world, facts=own_facts | derived, closed=world.closed & closed))
    own = planner.count(world)
    if not own.sign:
        planner.check_possible(world)
    return ScoreResult.like(
        replace(own if total.exact and not own.exact else total, closed=own.closed),
        log_likelihood=Context(prec=MAX_PREC).subtract(own.log_count, total.log_count),
    )


def pose_for_truth(
    pose: Callable[[Model, Facts], Problem], model: Model, facts: Facts, truth: Facts
) -> Problem:
    """The truth's objects join the types as evidence's do, but its facts stay hidden."""
    twins = {f"the truth of {name}": name for name in truth}  # No user's predicate has a space.
    predicates = {
        twin: replace(model.predicates[name], weights=None) for twin, name in twins.items()
    }
    problem = pose(
        replace(model, predicates={**model.predicates, **predicates}),
        {**facts, **{twin: truth[name] for twin, name in twins.items()}},
    )
    return replace(
        problem,
        predicates={name: p for name, p in problem.predicates.items() if name not in twins},
        facts={name: table for name, table in problem.facts.items() if name not in twins},
        closed=problem.closed - twins.keys(),
    )


def score_predictions(planner: Planner, problem: Problem, truth: Facts) -> ScoreResult:
    _check_scorable(problem, truth, but={})
    cases = [
        _Case(name, arguments, bool(weights[0]))
        for name, table in truth.items()
        for arguments, (weights, _, _) in table.items()
        if weights != IS_UNKNOWN
    ]
    if not cases:
        fix = "List true atoms as P(A) and false ones as !P(A), or give a table a truth column."
        raise InputError("it lists no true or false atom to predict", _SOURCE, fix)
    result = planner.query(problem, list(_queries(problem, truth)))
    found = dict(_answers(result))
    observed = [case for case in cases if 0 in problem.observation(*case[:2])]
    for case in observed:
        holds = problem.observation(*case[:2])[0] != 0
        found[_text(case, problem)] = Probability(float(holds), 0 if holds else -math.inf, 0, "")
    chances = [found[_text(case, problem)] for case in cases]
    logs = _logs_of_truth(planner, problem, cases, chances, result.exact)
    notes = []
    if observed:
        notes.append(f"the evidence fixes {len(observed):,} of the atoms that were scored")
    if len({case.is_true for case in cases}) == 1:
        notes.append("auc_pr says nothing unless the truth lists both true and false atoms")
    if not result.exact and (misses := logs.count(-math.inf)):
        logs = [math.log(_LEAST_ESTIMATE) if log == -math.inf else log for log in logs]
        notes.append(f"{misses:,} estimates gave the truth no chance: each counts as 1e-6")
    return ScoreResult.like(
        replace(result, notes=(*result.notes, *notes)),
        auc_pr=average_precision(map(_rank, chances), (case.is_true for case in cases)),
        conditional_log_likelihood=math.fsum(logs) / len(cases),
        atoms=len(cases),
        true_atoms=sum(case.is_true for case in cases),
    )


def score_hidden(planner: Planner, world: Problem, names: Sequence[str]) -> ScoreResult:
    """Predict every atom of some predicates from the rest of a whole world."""
    truth: dict[str, dict[Arguments, Fact]] = {}
    for name in names:
        predicate = world.predicates[name]
        check_answer_count(world, Query.of_predicate(predicate, predicate.source))
        atoms = product(*map(world.objects, predicate.types))
        truth[name] = dict.fromkeys(atoms, (world.unlisted(name), "", 0)) | {
            **world.facts.get(name, {})
        }
    facts = {name: table for name, table in world.facts.items() if name not in truth}
    return score_predictions(
        planner, replace(world, facts=facts, closed=world.closed - truth.keys()), truth
    )


def average_precision(scores: Iterable[float], truths: Iterable[bool]) -> float | None:
    """The mean, over true atoms, of the precision among all the atoms that score as high."""
    seen = hits = 0
    total = 0.0
    ranked = sorted(zip(scores, truths, strict=True), reverse=True)
    for _, tied in groupby(ranked, key=lambda pair: pair[0]):
        outcomes = [is_true for _, is_true in tied]
        seen, hits = seen + len(outcomes), hits + sum(outcomes)
        total += sum(outcomes) * hits / seen
    return total / hits if hits else None


def _check_scorable(problem: Problem, facts: Facts, but: Facts) -> None:
    if source := next(problem.negative_weights(), None):
        raise InputError("this has a negative weight, so there is no likelihood to score", source)
    for name, table in facts.items():
        if (soft := first_soft(table)) and soft[0] not in but.get(name, ()):
            fix = "Say whether it is true or false. Soft facts may be evidence beside --truth."
            raise InputError("a soft fact cannot be scored", fact_source(name, *soft), fix)


def _queries(problem: Problem, truth: Facts) -> Iterator[Query]:
    """By name, which is quickest, unless the truth lists a small part of a large predicate."""
    for name, table in truth.items():
        predicate = problem.predicates[name]
        named = math.prod(len(problem.objects(kind)) for kind in predicate.types)
        if named > max(_FEW_ATOMS, 20 * len(table)):
            yield from (Query(_atom(name, arguments, problem), _SOURCE) for arguments in table)
        else:
            yield Query.of_predicate(predicate, _SOURCE)


def _logs_of_truth(
    planner: Planner,
    problem: Problem,
    cases: Sequence[_Case],
    chances: Sequence[Probability],
    is_exact: bool,
) -> list[float]:
    logs, surprises = [], dict[int, Formula]()
    for place, (case, chance) in enumerate(zip(cases, chances, strict=True)):
        if case.is_true:
            logs.append(_log(chance))
            continue
        logs.append(math.log1p(-chance.value) if chance.value < 1 else -math.inf)
        if is_exact and chance.value > _NEARLY_CERTAIN:
            surprises[place] = Not(_atom(case.predicate, case.arguments, problem))
    if surprises:
        negations = planner.query(problem, [Query(f, _SOURCE) for f in surprises.values()])
        for place, (_, chance) in zip(surprises, _answers(negations), strict=True):
            logs[place] = _log(chance)
    return logs


def _answers(result: QueryResult) -> Iterator[tuple[str, Probability]]:
    return ((answer.query, answer.certified) for answer in result if isinstance(answer, Answer))


def _log(chance: Probability) -> float:
    return -math.inf if chance.log is None else chance.log


def _rank(chance: Probability) -> float:
    """To twelve digits, so that rounding does not break a tie."""
    return float(f"{_log(chance):.11e}")


def _atom(name: str, arguments: Arguments, problem: Problem) -> Atom:
    return Atom(name, tuple(map(Constant, arguments, problem.predicates[name].types)))


def _text(case: _Case, problem: Problem) -> str:
    return atom_text(case.predicate, (constant_text(n, problem.naming) for n in case.arguments))
