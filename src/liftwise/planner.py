"""Choose an engine for a problem. Each engine answers, or says why it cannot."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, Protocol, TypeVar

from liftwise.errors import DisagreementError, InputError, OutOfTimeError, UnansweredError
from liftwise.ground.cells.engines import CellSampler, LinkedEngine
from liftwise.ground.engine import GroundEngine
from liftwise.impossibility import explain_impossible
from liftwise.lifted.engine import LiftedEngine
from liftwise.logic.forecasts import ground_size, is_tangled, link_count, unknown_atoms
from liftwise.logic.formulas import as_literal, subformulas, width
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
# The lifted engine's first turn, in seconds, where grounding could be much quicker.
_TINY, _TINY_TURN = 300, 0.4
_SMALL, _SMALL_TURN = 100_000, 3.0
_MOST_TO_SAMPLE = 10**7  # Unknown atoms. With more, the lifted engine may take all the time.


class Engine(Protocol):
    def is_possible(self, problem: Problem) -> bool: ...

    def count(self, problem: Problem) -> CountResult: ...

    def query(self, problem: Problem, queries: Sequence[Query]) -> QueryResult | None:
        """The answers, or None if the count is zero."""

    def sample(
        self, problem: Problem, queries: Sequence[Query], count: int
    ) -> SampleResult | None: ...

    def map(self, problem: Problem, queries: Sequence[Query]) -> MapResult | None: ...

    def explain(self, problem: Problem) -> Explanation: ...


ENGINES: dict[str, tuple[Callable[[Request], Engine], ...]] = {
    "lifted": (LiftedEngine, LinkedEngine),
    "ground": (GroundEngine,),
    "mcmc": (CellSampler, GroundEngine),
    "bp": (GroundEngine,),
}
"""By method, best first. The ground engine is told the method, and follows it."""
METHODS = ("auto", *ENGINES)


class _Attempt(NamedTuple):
    method: str
    engine: Callable[[Request], Engine]
    request: Request


AnyResult = TypeVar("AnyResult", bound=Result)
Outcome = TypeVar("Outcome")


class Planner:
    def __init__(self, request: Request) -> None:
        if (method := request.method) not in METHODS:
            raise InputError(f"unknown method {method}", fix=f"Choose from {', '.join(METHODS)}.")
        self._method = method
        self._request = request
        self._may_estimate = not request.exact
        self._refusals: dict[str, UnansweredError] = {}

    def count(self, problem: Problem) -> CountResult:
        self._may_estimate = False
        return self._solve(problem, lambda engine: engine.count(problem))

    def query(self, problem: Problem, queries: Sequence[Query]) -> QueryResult:
        return self._solve(problem, lambda engine: engine.query(problem, queries))

    def sample(self, problem: Problem, queries: Sequence[Query], count: int) -> SampleResult:
        _check_positive(problem)
        return self._solve(problem, lambda engine: engine.sample(problem, queries, count))

    def map(self, problem: Problem, queries: Sequence[Query]) -> MapResult:
        _check_positive(problem)
        return self._solve(problem, lambda engine: engine.map(problem, queries))

    def check_possible(self, problem: Problem) -> None:
        """Names the facts and rules that conflict, if no world keeps them all."""
        if not self._is_possible(problem):
            raise self._impossible(problem)

    def _is_possible(self, problem: Problem) -> bool:
        return self._first_answer(problem, lambda engine: engine.is_possible(problem))

    def explain(self, problem: Problem) -> Explanation:
        try:
            found = self._solve(problem, lambda engine: engine.explain(problem))
        except UnansweredError:
            if self._method != "auto":
                raise
            found = _located(Explanation(method="none", exact=False), problem)
        unneeded = f"{found.method} comes first" if self._method == "auto" else "not asked for"
        others = (method for method in ENGINES if method != found.method)
        if self._method == "auto" and found.method == "mcmc":
            self._refusals.setdefault("ground", UnansweredError("the atoms are too closely linked"))
        return replace(found, declined={m: str(self._refusals.get(m, unneeded)) for m in others})

    def _solve(self, problem: Problem, ask: Callable[[Engine], AnyResult | None]) -> AnyResult:
        for rule in problem.rules:
            if self._request.exact and rule.factor and rule.factor.exponent:
                raise InputError(
                    "--exact needs rational weights, but a soft rule multiplies by exp(weight)",
                    rule.source,
                    "Drop --exact, or give a predicate multipliers, as in: weight Friends 4 1",
                )
        if (result := self._first_answer(problem, ask)) is None:
            raise self._impossible(problem)
        return _located(result, problem)

    def _attempts(self, problem: Problem) -> Iterator[_Attempt]:
        """Exact methods come first, but none may use up the time of one that would be quick."""
        request, budget = self._request, self._request.budget
        if self._method != "auto":
            engines = ENGINES[self._method]
            step = -1 if self._method == "lifted" and is_tangled(problem) else 1
            yield from (_Attempt(self._method, engine, request) for engine in engines[::step])
            return

        def lifted(seconds: float) -> _Attempt:
            shorter = request._replace(budget=budget.within(seconds))
            return _Attempt("lifted", LiftedEngine, request if seconds == math.inf else shorter)

        can_sample = self._may_estimate and unknown_atoms(problem) <= _MOST_TO_SAMPLE
        patience = 0.7 * budget.seconds if can_sample else math.inf
        size, links, tangled = ground_size(problem), link_count(problem), is_tangled(problem)
        is_small = size <= _SMALL or links
        if tangled:
            self._refusals["lifted"] = UnansweredError("the evidence tells too many objects apart")
        else:
            turn = _TINY_TURN if size <= _TINY else _SMALL_TURN + 2e-5 * links
            yield lifted(turn if is_small else patience)
        was_hurried = is_small and isinstance(self._refusals.get("lifted"), OutOfTimeError)
        if links:
            yield _Attempt("lifted", LinkedEngine, request._replace(budget=budget.within(patience)))
        if was_hurried:
            exactly = request._replace(method="ground", budget=budget.within(budget.seconds / 3))
            yield _Attempt("ground", GroundEngine, exactly)
            del self._refusals["lifted"]
            yield lifted(patience * budget.seconds_left / budget.seconds)
        yield _Attempt("mcmc", CellSampler, request)
        yield _Attempt("ground", GroundEngine, request)
        yield _Attempt("mcmc", CellSampler, request._replace(method="mcmc"))
        if tangled and links <= _SMALL:
            del self._refusals["lifted"]
            yield lifted(math.inf)

    def _first_answer(self, problem: Problem, ask: Callable[[Engine], Outcome]) -> Outcome:
        self._refusals.clear()
        for method, engine, request in self._attempts(problem):
            try:
                return ask(engine(request))
            except RecursionError:
                refusal = UnansweredError("the circuit is nested too deeply to evaluate")
            except DisagreementError as disagreement:
                raise _with_tightest(disagreement, problem) from None
            except UnansweredError as error:
                refusal = _with_suspect(error, problem)
            # That a model is not of the special shape which an engine needs is no news.
            is_news = isinstance(refusal, OutOfTimeError) and method == "mcmc"
            if is_news or engine in (LiftedEngine, GroundEngine):
                self._refusals.setdefault(method, refusal)
        (_, first), *others = (self._refusals or {method: refusal}).items()
        more: Iterator[str] = (f"Nor does {method} answer: {why.cause}." for method, why in others)
        is_late = any(isinstance(why, OutOfTimeError) for _, why in others)
        more = chain(more, ["Raise --time-limit."] * is_late)
        raise UnansweredError(first.cause, first.source, "\n".join([first.fix, *more]).strip())

    def _impossible(self, problem: Problem) -> InputError:
        budget = self._request.budget.within(_SECONDS_TO_EXPLAIN)
        planner = Planner(Request(budget))
        return explain_impossible(problem, planner._is_possible, budget)


def _check_positive(problem: Problem) -> None:
    if source := next(problem.negative_weights(), None):
        cause = "this has a negative weight, so the worlds have no probabilities"
        raise InputError(cause, source, "Use count or query, which allow negative weights.")


def _located(result: AnyResult, problem: Problem) -> AnyResult:
    populations = problem.populations.items()
    return replace(
        result,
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


def _with_tightest(refusal: UnansweredError, problem: Problem) -> UnansweredError:
    """Chains are kept apart by a hard or heavy rule that links atoms."""
    linking = [rule for rule in problem.rules if not as_literal(rule.formula)]
    weights = [abs(float(rule.factor.exponent)) if rule.factor else math.inf for rule in linking]
    refusal.source = linking[weights.index(max(weights))].source if linking else None
    return refusal
