"""Answers from a cell model: exact ones, and estimates."""

from collections.abc import Sequence

import numpy as np
from flint import ctx

from liftwise.arithmetic import Number
from liftwise.arithmetic.certification import certified
from liftwise.arithmetic.rounding import ratio
from liftwise.errors import UnansweredError
from liftwise.ground.answers import Chances, answers
from liftwise.ground.cells.exact import LinkedSum
from liftwise.ground.cells.questions import Target, is_about_one_object, targets_of
from liftwise.ground.cells.sampler import cell_chains
from liftwise.ground.cells.tables import Cells
from liftwise.ground.network import TRUE
from liftwise.logic.formulas import (
    And,
    Atom,
    Not,
    Or,
    as_literal,
    atom_text,
    free_variables,
    subformulas,
)
from liftwise.logic.groundings import object_text
from liftwise.logic.paths import MOST_PATHS, path_count, paths
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query
from liftwise.logic.requests import Request
from liftwise.logic.results import Answer, Distribution, QueryResult


def exact_weights(cells: Cells, targets: Sequence[Target], request: Request) -> Sequence[Number]:
    """The count, and then the weight of each row of each target."""
    problem, linked = cells.model.problem, LinkedSum(cells, request.budget)
    heaviest = problem.heaviest_weight()
    uses = sum(map(problem.atom_count, problem.predicates)) ** 2 * (heaviest + 1)
    return certified(
        lambda numbers: linked.evaluate(targets, numbers), request.exact, uses.bit_length()
    )


def exact_answers(cells: Cells, queries: Sequence[Query], request: Request) -> QueryResult | None:
    simple = [query for query in queries if is_about_one_object(query, cells)]
    for query in queries:
        if query not in simple and not _is_small_and_ground(query):
            raise UnansweredError("this query is about more than a few pairs", query.source)
    targets, asked = targets_of(simple, cells)
    total, *weights = exact_weights(cells, targets, request)
    if total == 0:
        return None
    chances = Chances(2 * len(weights) + 2, request.exact)
    chances.set_certain(np.array([TRUE]))
    chances.numbers |= {2 * row: ratio(weight, total) for row, weight in enumerate(weights, 1)}
    found: list[Answer | Distribution] = []
    for query in queries:
        if query in simple:
            found += answers(query, asked[simple.index(query)], chances, cells.model.numbering)
        else:
            chance = chances.rounded(ratio(_weight_of(query, cells, request), total))
            found.append(Answer(_text(query, cells.model.problem), chance))
    return QueryResult(answers=tuple(found))


def _is_small_and_ground(query: Query) -> bool:
    formula = query.formula
    is_plain = all(isinstance(part, Atom | Not | And | Or) for part in subformulas(formula))
    return is_plain and not free_variables(formula) and path_count(formula, True) <= MOST_PATHS


def _weight_of(query: Query, cells: Cells, request: Request) -> Number:
    """Each way for it to hold is more evidence."""
    model, given, weights = cells.model, cells.model.given, list[Number]()
    for path in paths(query.formula, True):
        model.given = dict(given)
        model.add_given(And(tuple(atom if sign else Not(atom) for atom, sign in path.items())))
        cells.observe()
        weights += exact_weights(cells, (), request)
    model.given = given
    with ctx.workprec(128):
        return sum(weights)


def _text(query: Query, problem: Problem) -> str:
    if not (literal := as_literal(query.formula)):
        return query.source.text
    name = "!" * (not literal[1]) + literal[0].predicate
    return atom_text(name, (object_text(term.name, problem) for term in literal[0].terms))


def estimates(cells: Cells, queries: Sequence[Query], request: Request) -> QueryResult | None:
    for query in queries:
        if not is_about_one_object(query, cells):
            raise UnansweredError("this query is not about single objects", query.source)
    targets, asked = targets_of(queries, cells)
    runner = cell_chains(cells, targets, np.random.default_rng(request.seed), request.budget)
    if runner is None:
        return None
    rows = sum(len(target.objects) for target in targets)
    summary, cut_short = runner.estimate(np.arange(runner.outcomes) < rows, request.accuracy)
    chances = Chances(2 * rows + 2, False)
    with np.errstate(divide="ignore"):
        chances.logs[2::2] = np.log(summary.means[:rows])
    chances.errors[2::2] = summary.errors[:rows]
    found = (
        answer
        for query, groundings in zip(queries, asked, strict=True)
        for answer in answers(query, groundings, chances, cells.model.numbering)
    )
    report = runner.report(summary)
    return QueryResult(
        answers=tuple(found), method="mcmc", exact=False, cut_short=cut_short, diagnostics=report
    )
