"""The lifted engine's answers to `count` and `query`."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from liftwise.arithmetic import Number
from liftwise.arithmetic.rounding import log_decimal, ratio, sign_of, to_float, to_fraction
from liftwise.lifted.counting import CompiledProblem, Setting
from liftwise.lifted.distributions import distribution
from liftwise.lifted.marginals import Marginals
from liftwise.logic.formulas import (
    Atom,
    Counting,
    Iff,
    Variable,
    as_literal,
    atom_text,
    free_variables,
)
from liftwise.logic.groundings import check_answer_count, groundings, object_text, row_count
from liftwise.logic.model import Predicate
from liftwise.logic.populations import display_name
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query
from liftwise.logic.requests import Request
from liftwise.logic.results import (
    Answer,
    CountResult,
    Distribution,
    Explanation,
    MapResult,
    Probability,
    QueryResult,
    SampleResult,
)

if TYPE_CHECKING:
    from liftwise.lifted.worlds.finder import WorldFinder

_FORMULA = "the query"  # Names a formula with free variables; no user's predicate has a space.


class LiftedEngine:
    def __init__(self, request: Request) -> None:
        self._setting = Setting(request.exact, request.budget)
        self._seed = request.seed

    def is_possible(self, problem: Problem) -> bool:
        return self.count(problem).sign != 0

    def count(self, problem: Problem) -> CountResult:
        total = CompiledProblem(problem, self._setting).count()
        fraction = to_fraction(total) if self._setting.exact else None
        return CountResult(log_count=log_decimal(total), sign=sign_of(total), count=fraction)

    def query(self, problem: Problem, queries: Sequence[Query]) -> QueryResult | None:
        """The answers, or None if the count is zero."""
        for query in queries:
            check_answer_count(problem, query)
        literals = filter(None, (as_literal(query.formula) for query in queries))
        targets = {(atom.predicate, sign) for atom, sign in literals}
        marginals = Marginals(problem, targets, self._setting)
        if marginals.total == 0:
            return None
        answers: list[Answer | Distribution] = []
        for query in queries:
            if literal := as_literal(query.formula):
                answers += self._literal(problem, query, *literal, marginals)
            elif isinstance(query.formula, Counting) and query.formula.bounds is None:
                values, mean = distribution(problem, query, marginals.total, self._setting)
                rounded = {value: self._round(chance) for value, chance in values.items()}
                answers.append(Distribution(query.source.text, rounded, to_float(mean)[0]))
            elif free_variables(query.formula):
                answers += self._open_formula(problem, query)
            else:
                both = problem.given(query.formula, query.source)
                weight = CompiledProblem(both, self._setting).count()
                answers.append(
                    Answer(query.source.text, self._round(ratio(weight, marginals.total)))
                )
        return QueryResult(answers=tuple(answers))

    def sample(self, problem: Problem, queries: Sequence[Query], count: int) -> SampleResult | None:
        return self._finder(problem, queries, self._seed).sample(count)

    def map(self, problem: Problem, queries: Sequence[Query]) -> MapResult | None:
        return self._finder(problem, queries, 0).best()

    def _finder(
        self, problem: Problem, queries: Sequence[Query], seed: int | None
    ) -> "WorldFinder":
        # Loads NumPy, which counting never needs.
        from liftwise.lifted.worlds.finder import WorldFinder

        return WorldFinder(problem, queries, self._setting, seed)

    def explain(self, problem: Problem) -> Explanation:
        from liftwise.lifted.explanation import explanation  # Other verbs need not load it.

        return explanation(CompiledProblem(problem, self._setting))

    def _round(self, probability: Number) -> Probability:
        return Probability(
            *to_float(probability), to_fraction(probability) if self._setting.exact else None
        )

    def _rows(
        self, problem: Problem, atom: Atom, sign: bool, marginals: Marginals, skip_fixed: bool
    ) -> Iterator[tuple[tuple[str, ...], Probability, int | None]]:
        """The arguments, probability and multiplicity of each grounding of a literal."""
        variables, target = free_variables(atom), (atom.predicate, sign)
        constants = tuple(term.name for term in atom.terms)
        places = [
            variables.index(term) if isinstance(term, Variable) else len(variables) + position
            for position, term in enumerate(atom.terms)
        ]
        types = [term.type for term in atom.terms]
        rows = row_count(problem, variables)
        known: dict[Hashable, Probability] = {}
        for done, (names, count) in enumerate(groundings(problem, variables)):
            if not done % 256:
                self._setting.budget.check("listing the answers", done, rows)
            arguments = tuple(map((names + constants).__getitem__, places))
            if skip_fixed and 0 in problem.observation(atom.predicate, arguments):
                continue
            objects = list(zip(types, arguments, strict=True))
            if (orbit := marginals.orbit(target, objects)) not in known:
                known[orbit] = self._round(marginals.probability(target, objects))
            yield arguments, known[orbit], count

    def _literal(
        self, problem: Problem, query: Query, atom: Atom, sign: bool, marginals: Marginals
    ) -> Iterator[Answer]:
        name = atom.predicate if sign else f"!{atom.predicate}"
        for arguments, probability, count in self._rows(
            problem, atom, sign, marginals, query.by_name
        ):
            yield Answer(
                atom_text(name, (object_text(n, problem) for n in arguments)),
                probability,
                None,
                count,
            )

    def _open_formula(self, problem: Problem, query: Query) -> Iterator[Answer]:
        """Define a predicate by the formula, and ask for its marginals."""
        variables = free_variables(query.formula)
        atom = Atom(_FORMULA, variables)
        predicate = Predicate(_FORMULA, tuple(v.type for v in variables), query.source)
        problem = replace(problem, predicates={**problem.predicates, _FORMULA: predicate})
        problem = problem.given(Iff((atom, query.formula)), query.source)
        marginals = Marginals(problem, [(_FORMULA, True)], self._setting)
        for arguments, probability, count in self._rows(problem, atom, True, marginals, False):
            if probability.digits != "0.0":
                names = map(display_name, arguments)
                bindings = {v.name: name for v, name in zip(variables, names, strict=True)}
                yield Answer(query.source.text, probability, bindings, count)
