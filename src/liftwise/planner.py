"""Choose an engine for a problem. Each engine answers, or says why it cannot."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from liftwise.errors import InputError, UnansweredError
from liftwise.lifted.engine import ExpandingEngine, LiftedEngine
from liftwise.logic.conflicts import find_conflict
from liftwise.logic.formulas import subformulas, width
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query
from liftwise.logic.requests import Request
from liftwise.logic.results import (
    CountResult,
    Explanation,
    MapResult,
    QueryResult,
    Result,
    SampleResult,
)

_SECONDS_TO_EXPLAIN = 10


class Engine(Protocol):
    def count(self, problem: Problem) -> CountResult: ...

    def query(self, problem: Problem, queries: Sequence[Query]) -> QueryResult | None:
        """The answers, or None if the count is zero."""

    def sample(
        self, problem: Problem, queries: Sequence[Query], count: int
    ) -> SampleResult | None: ...

    def map(self, problem: Problem, queries: Sequence[Query]) -> MapResult | None: ...

    def explain(self, problem: Problem) -> Explanation: ...


ENGINES: dict[str, Callable[[Request], Engine]] = {
    "lifted": LiftedEngine,
    "ground": ExpandingEngine,
}
"""By method, best first."""
METHODS = ("auto", *ENGINES)

AnyResult = TypeVar("AnyResult", bound=Result)


class Planner:
    def __init__(self, request: Request) -> None:
        if (method := request.method) not in METHODS:
            raise InputError(f"unknown method {method}", fix=f"Choose from {', '.join(METHODS)}.")
        self._method = method
        self._request = request
        self._refusals: dict[str, UnansweredError] = {}

    def count(self, problem: Problem) -> CountResult:
        return self._solve(problem, lambda engine: engine.count(problem))

    def query(self, problem: Problem, queries: Sequence[Query]) -> QueryResult:
        return self._solve(problem, lambda engine: engine.query(problem, queries))

    def sample(self, problem: Problem, queries: Sequence[Query], count: int) -> SampleResult:
        _check_positive(problem)
        return self._solve(problem, lambda engine: engine.sample(problem, queries, count))

    def map(self, problem: Problem, queries: Sequence[Query]) -> MapResult:
        _check_positive(problem)
        return self._solve(problem, lambda engine: engine.map(problem, queries))

    def explain(self, problem: Problem) -> Explanation:
        try:
            found = self._solve(problem, lambda engine: engine.explain(problem))
        except UnansweredError:
            if self._method != "auto":
                raise
            found = _located(Explanation(exact=False), "none", problem)
        unneeded = f"{found.method} comes first" if self._method == "auto" else "not asked for"
        others = (method for method in ENGINES if method != found.method)
        return replace(found, declined={m: str(self._refusals.get(m, unneeded)) for m in others})

    def _solve(self, problem: Problem, ask: Callable[[Engine], AnyResult | None]) -> AnyResult:
        for rule in problem.rules:
            if self._request.exact and rule.factor and rule.factor.exponent:
                raise InputError(
                    "--exact needs rational weights, but a soft rule multiplies by exp(weight)",
                    rule.source,
                    "Drop --exact, or give a predicate multipliers, as in: weight Friends 4 1",
                )
        for method in ENGINES if self._method == "auto" else [self._method]:
            try:
                result = ask(ENGINES[method](self._request))
            except RecursionError:
                self._refusals[method] = UnansweredError(
                    "the circuit is nested too deeply to evaluate"
                )
                continue
            except UnansweredError as refusal:
                self._refusals[method] = _with_suspect(refusal, problem)
                continue
            if result is None:
                raise self._impossible(problem)
            return _located(result, method, problem)
        (_, first), *others = self._refusals.items()
        raise UnansweredError(
            first.cause,
            first.source,
            "\n".join(
                [
                    first.fix,
                    *(f"Nor does {m} answer: {why.cause}." for m, why in others if first.source),
                ]
            ),
        )

    def _impossible(self, problem: Problem) -> InputError:
        planner = Planner(Request(self._request.budget.within(_SECONDS_TO_EXPLAIN), self._method))
        try:
            conflict = find_conflict(problem, lambda part: planner.count(part).sign == 0)
            heading = "the rules and evidence are impossible together; these cannot all hold:"
        except UnansweredError:
            conflict = [str(rule.source) for rule in problem.rules if rule.factor is None]
            heading = "the evidence is impossible; the conflict is between the facts and some of:"
        if not conflict:
            cause = "the weights of the worlds sum to zero, so no probability is defined"
            return InputError(
                cause, next(problem.negative_weights(), None), "Check the negative weights."
            )
        lines = (
            conflict if len(conflict) <= 30 else [*conflict[:30], f"and {len(conflict) - 30} more"]
        )
        fix = "Correct or remove one of them, or make a hard rule soft."
        return InputError("\n    ".join([heading, *lines]), fix=fix)


def _check_positive(problem: Problem) -> None:
    if source := next(problem.negative_weights(), None):
        cause = "this has a negative weight, so the worlds have no probabilities"
        raise InputError(cause, source, "Use count or query, which allow negative weights.")


def _located(result: AnyResult, method: str, problem: Problem) -> AnyResult:
    populations = problem.populations.items()
    return replace(
        result,
        method=method,
        sizes={name: population.size for name, population in populations},
        closed=problem.reported_closed(),
        added={name: population.added for name, population in populations if population.added},
    )


def _with_suspect(refusal: UnansweredError, problem: Problem) -> UnansweredError:
    """A limit is reached by the model as a whole, but one rule usually drives the cost."""
    if refusal.source is None and problem.rules:
        rule = max(
            problem.rules, key=lambda r: (width(r.constrained), len(list(subformulas(r.formula))))
        )
        refusal.fix += f"\nThe largest formula is at {rule.source}"
    return refusal
