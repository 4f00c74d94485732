"""Two engines on cell models: an exact one, and a sampler. Their modules load on use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from liftwise.arithmetic import Number
from liftwise.arithmetic.certification import certified
from liftwise.arithmetic.rounding import log_decimal, ratio, sign_of, to_fraction
from liftwise.errors import UnansweredError
from liftwise.logic.forecasts import link_count, unknown_atoms
from liftwise.logic.formulas import (
    And,
    Atom,
    Not,
    Or,
    as_literal,
    atom_text,
    free_variables,
    predicates_in,
    subformulas,
)
from liftwise.logic.groundings import check_answer_count, object_text
from liftwise.logic.paths import MOST_PATHS, path_count, paths
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query
from liftwise.logic.requests import Request
from liftwise.logic.results import Answer, CountResult, Distribution, Explanation, QueryResult

if TYPE_CHECKING:
    from liftwise.ground.cells.questions import Target
    from liftwise.ground.cells.tables import Cells

LARGE = 100_000
"""Unknown atoms of relations, or links, from which summing out pairs is better than grounding."""


class _CellEngine:
    def __init__(self, request: Request) -> None:
        self._request = request

    def _cells(self, problem: Problem, queries: Sequence[Query]) -> "Cells":
        from liftwise.ground.cells.model import CellModel
        from liftwise.ground.cells.tables import Cells

        for query in queries:
            check_answer_count(problem, query)
        queried = (name for query in queries for name in predicates_in(query.formula))
        cells = Cells(CellModel(problem, queried, self._request.budget), self._request.budget)
        if not cells.model.types:
            raise UnansweredError("no rule is about objects")
        return cells

    def _refuse(self, *question: object) -> NoReturn:
        raise UnansweredError("with pairs summed out, there are no whole worlds")

    sample = map = is_possible = _refuse


class LinkedEngine(_CellEngine):
    """Exact, where the links of the evidence have a small treewidth."""

    def _cells(self, problem: Problem, queries: Sequence[Query]) -> "Cells":
        if self._request.method == "auto" and not unknown_atoms(problem, 2):
            raise UnansweredError("no relation is unknown, so grounding is as small")
        return super()._cells(problem, queries)

    def _weights(self, cells: "Cells", targets: Sequence["Target"]) -> Sequence[Number]:
        from liftwise.ground.cells.exact import LinkedSum

        problem, linked = cells.model.problem, LinkedSum(cells, self._request.budget)
        heaviest = max((abs(int(r.factor.exponent)) for r in problem.rules if r.factor), default=0)
        uses = sum(map(problem.atom_count, problem.predicates)) ** 2 * (heaviest + 1)
        return certified(
            lambda numbers: linked.evaluate(targets, numbers),
            self._request.exact,
            uses.bit_length(),
        )

    def count(self, problem: Problem) -> CountResult:
        (total,) = self._weights(self._cells(problem, ()), ())
        fraction = to_fraction(total) if self._request.exact else None
        return CountResult(log_count=log_decimal(total), sign=sign_of(total), count=fraction)

    def query(self, problem: Problem, queries: Sequence[Query]) -> QueryResult | None:
        import numpy as np

        from liftwise.ground.answers import Chances, answers
        from liftwise.ground.cells.questions import is_about_one_object, targets_of

        cells = self._cells(problem, queries)
        simple = [query for query in queries if is_about_one_object(query, cells)]
        for query in queries:
            if query not in simple and not _is_small_and_ground(query):
                raise UnansweredError("this query is about more than a few pairs", query.source)
        targets, asked = targets_of(simple, cells)
        total, *weights = self._weights(cells, targets)
        if total == 0:
            return None
        chances = Chances(2 * len(weights) + 2, self._request.exact)
        chances.set_certain(np.zeros(1, np.int64))
        chances.numbers |= {2 * row: ratio(w, total) for row, w in enumerate(weights, 1)}
        found: list[Answer | Distribution] = []
        for query in queries:
            if query in simple:
                found += answers(query, asked[simple.index(query)], chances, cells.model.numbering)
            else:
                chance = chances.rounded(ratio(self._weight_of(query, cells), total))
                found.append(Answer(_text(query, problem), chance))
        return QueryResult(answers=tuple(found))

    def _weight_of(self, query: Query, cells: "Cells") -> Number:
        """Each way for it to hold is more evidence."""
        from flint import ctx

        model, given, weights = cells.model, cells.model.given, list[Number]()
        for path in paths(query.formula, True):
            model.given = dict(given)
            model.add_given(And(tuple(atom if sign else Not(atom) for atom, sign in path.items())))
            cells.observe()
            weights += self._weights(cells, ())
        model.given = given
        with ctx.workprec(128):
            return sum(weights)

    def explain(self, problem: Problem) -> Explanation:
        from liftwise.ground.cells.exact import LinkedSum

        linked = LinkedSum(self._cells(problem, ()), self._request.budget)
        return Explanation(
            cost=f"about {linked.steps:,.0f} steps, to sum objects out along their links "
            "with a polynomial in the counts of cells"
        )


def _is_small_and_ground(query: Query) -> bool:
    formula = query.formula
    is_plain = all(isinstance(part, Atom | Not | And | Or) for part in subformulas(formula))
    return is_plain and not free_variables(formula) and path_count(formula, True) <= MOST_PATHS


def _text(query: Query, problem: Problem) -> str:
    if not (literal := as_literal(query.formula)):
        return query.source.text
    name = "!" * (not literal[1]) + literal[0].predicate
    return atom_text(name, (object_text(term.name, problem) for term in literal[0].terms))


class CellSampler(_CellEngine):
    """For large models. The ground engine has better moves, and solves small components exactly."""

    def _cells(self, problem: Problem, queries: Sequence[Query]) -> "Cells":
        if max(link_count(problem), pairs := unknown_atoms(problem, 2)) < LARGE:
            raise UnansweredError("the model is small enough to ground")
        if self._request.exact or next(problem.negative_weights(), None):
            raise UnansweredError("fractions and negative weights need an exact method")
        cells = super()._cells(problem, queries)
        if self._request.method == "auto" and pairs < LARGE and _is_thin(cells):
            raise UnansweredError("there are few enough links to try summing them out exactly")
        return cells

    def count(self, problem: Problem) -> CountResult:
        raise UnansweredError("chains estimate probabilities, not counts")

    def query(self, problem: Problem, queries: Sequence[Query]) -> QueryResult | None:
        import numpy as np

        from liftwise.ground.answers import Chances, answers
        from liftwise.ground.cells.questions import is_about_one_object, targets_of
        from liftwise.ground.cells.sampler import cell_chains

        cells, request = self._cells(problem, queries), self._request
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
        return QueryResult(
            answers=tuple(found),
            method="mcmc",
            exact=False,
            cut_short=cut_short,
            diagnostics=runner.report(summary),
        )

    def explain(self, problem: Problem) -> Explanation:
        cells = self._cells(problem, ())
        steps = sum(map(problem.size, cells.model.types)) + 2 * _link_count(cells)
        cost = f"{steps:,} steps for each sweep over the objects' cells, with pairs summed out"
        return Explanation(method="mcmc", exact=False, cost=cost)


def _link_count(cells: "Cells") -> int:
    return sum(len(observed.kinds) for types, observed in cells.observed.items() if types[1:])


def _is_thin(cells: "Cells") -> bool:
    """Whether there are at most three links for each object."""
    return _link_count(cells) <= 3 * sum(map(cells.model.problem.size, cells.model.types))
