"""The ground engine's answers. Its modules load on use, since NumPy and DuckDB start slowly."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from liftwise.errors import UnansweredError
from liftwise.limits import MAX_ANSWERS
from liftwise.logic.formulas import as_literal, free_variables
from liftwise.logic.groundings import check_answer_count
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query
from liftwise.logic.requests import Request
from liftwise.logic.results import CountResult, Explanation, MapResult, QueryResult, SampleResult

if TYPE_CHECKING:
    from liftwise.ground.solver import Solver


class GroundEngine:
    """Under `auto`, components that are too wide for elimination are sampled."""

    def __init__(self, request: Request) -> None:
        self._request = request

    def _solver(self, problem: Problem, queries: Sequence[Query], verb: str) -> "Solver":
        from liftwise.ground.solver import Solver

        return Solver(problem, queries, self._request, verb)

    def is_possible(self, problem: Problem) -> bool:
        from liftwise.ground.counting import is_possible

        return is_possible(self._solver(problem, (), "possible"))

    def count(self, problem: Problem) -> CountResult:
        from liftwise.ground.counting import count

        if self._request.method == "mcmc":
            raise UnansweredError("chains estimate probabilities, not counts", fix="Drop --method.")
        return count(self._solver(problem, (), "count"))

    def query(self, problem: Problem, queries: Sequence[Query]) -> QueryResult | None:
        from liftwise.ground.answers import answers
        from liftwise.ground.marginals import Marginals

        for query in queries:
            is_literal, variables = as_literal(query.formula), free_variables(query.formula)
            if self._request.method == "bp" and not is_literal:
                cause = "belief propagation gives the probabilities of single atoms only"
                raise UnansweredError(cause, query.source, "Try --method mcmc.")
            # Otherwise only the groundings that can hold are listed, and grounding bounds those.
            has_unnamed = any(problem.populations[v.type].unnamed for v in variables)
            if has_unnamed or (is_literal and not query.by_name):
                check_answer_count(problem, query)
        solver = self._solver(problem, queries, "query")
        marginals, grounding = Marginals(solver), solver.grounding
        for query, asked in zip(queries, grounding.asked, strict=True):
            if len(asked.literals) > MAX_ANSWERS:
                check_answer_count(problem, query)
        if not marginals.find():
            return None
        rows = (
            answer
            for query, asked in zip(queries, grounding.asked, strict=True)
            for answer in answers(query, asked, marginals.chances, grounding.numbering)
        )
        return QueryResult(answers=tuple(rows), **marginals.fields)

    def sample(self, problem: Problem, queries: Sequence[Query], count: int) -> SampleResult | None:
        from liftwise.ground.worlds import Worlds

        return Worlds(problem, queries, self._request, "sample").sample(count)

    def map(self, problem: Problem, queries: Sequence[Query]) -> MapResult | None:
        from liftwise.ground.worlds import Worlds

        return Worlds(problem, queries, self._request, "map").best()

    def explain(self, problem: Problem) -> Explanation:
        solver = self._solver(problem, (), "query")
        solver.check_exact()
        network, wide = solver.grounding.network, solver.wide
        costs = [
            f"{network.first_gate - 1:,} atoms and {len(network) - network.first_gate:,} gates"
        ]
        if solver.narrow:
            costs.append(f"{solver.narrow.ordering.entries.sum():,.0f} table entries to sum out")
        if wide:
            costs.append(f"{len(wide) + len(wide.inputs):,} steps for each sweep")
            costs += [f"{rule.sizes.prod(dtype=float):,.0f} lazy groundings" for rule in wide.lazy]
        method = self._request.method
        method = method if method != "auto" else "mcmc" if wide else "ground"
        return Explanation(
            method=method,
            exact=method == "ground",
            cost="; ".join(costs),
            diagnostics=solver.shares() if solver.parts else {},
        )
