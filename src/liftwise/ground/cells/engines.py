"""Two engines on cell models: an exact one, and a sampler. Their modules load on use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from liftwise.arithmetic.rounding import log_decimal, sign_of, to_fraction
from liftwise.errors import UnansweredError
from liftwise.logic.forecasts import link_count, unknown_atoms
from liftwise.logic.formulas import (
    predicates_in,
)
from liftwise.logic.groundings import check_answer_count
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query
from liftwise.logic.requests import Request
from liftwise.logic.results import CountResult, Explanation, QueryResult

if TYPE_CHECKING:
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

    def count(self, problem: Problem) -> CountResult:
        cells = self._cells(problem, ())
        from liftwise.ground.cells.replies import exact_weights

        (total,) = exact_weights(cells, (), self._request)
        fraction = to_fraction(total) if self._request.exact else None
        return CountResult(log_count=log_decimal(total), sign=sign_of(total), count=fraction)

    def query(self, problem: Problem, queries: Sequence[Query]) -> QueryResult | None:
        cells = self._cells(problem, queries)
        from liftwise.ground.cells.replies import exact_answers

        return exact_answers(cells, queries, self._request)

    def explain(self, problem: Problem) -> Explanation:
        from liftwise.ground.cells.exact import LinkedSum

        linked = LinkedSum(self._cells(problem, ()), self._request.budget)
        return Explanation(
            cost=f"about {linked.steps:,.0f} steps, to sum objects out along their links "
            "with a polynomial in the counts of cells"
        )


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
        cells = self._cells(problem, queries)
        from liftwise.ground.cells.replies import estimates

        return estimates(cells, queries, self._request)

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
