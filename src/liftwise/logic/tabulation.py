"""Compute closed predicates that hold the results of functions and built-ins."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import permutations, product
from math import prod
from typing import NamedTuple, TypeVar

from liftwise.errors import InputError, Source, UnansweredError
from liftwise.limits import MAX_EVALUATIONS, magnitude
from liftwise.logic.evidence import IS_TRUE
from liftwise.logic.formulas import (
    FALSE,
    TRUE,
    Among,
    Atom,
    Call,
    Constant,
    Formula,
    Variable,
    calls_in,
    constant_text,
    free_variables,
    pattern_of,
    variables_in,
)
from liftwise.logic.functions import Interpretation
from liftwise.logic.model import Arguments, Fact, Facts, Model, Predicate
from liftwise.logic.operations import UndefinedError, UnknownError
from liftwise.logic.populations import Population, stand_in

Result = TypeVar("Result")


class Use(NamedTuple):
    """Where a call is written."""

    source: Source
    relevant: Formula
    """Objects that make this false have no effect, so they need no values."""


class _Rows(NamedTuple):
    true: list[Arguments]
    defined: list[Arguments] | None
    """None if all are."""


class Tables:
    def __init__(self, model: Model, populations: Mapping[str, Population], facts: Facts) -> None:
        self.predicates: dict[str, Predicate] = {}
        self.facts: dict[str, Mapping[Arguments, Fact]] = {}
        self.populations = populations
        self.declared = model.predicates
        self._meaning = Interpretation(model, populations, facts)
        self._known: dict[Hashable, tuple[str, str | None]] = {}
        self._evaluations = 0

    def row_count(self, variables: Sequence[Variable]) -> int:
        populations = (self.populations[variable.type] for variable in variables)
        return prod(len(p.objects) + bool(p.unnamed) for p in populations)

    def constant(self, call: Call, kind: str, source: Source) -> Constant:
        """The value of a term without variables."""
        name = _once(self._meaning.evaluator(call, ()), source)
        if name not in self.populations[kind].objects:
            cause = (
                f"{call.name} gives {constant_text(name)}, which is not an object of type {kind}"
            )
            raise InputError(cause, source, "Add it to the type, or correct the term.")
        return Constant(name, kind)

    def comparison(self, comparison: Among, use: Use) -> tuple[Formula, Formula]:
        """An atom that holds where the comparison does, and where the comparison is defined."""
        variables = free_variables(comparison)
        if not variables:
            return TRUE if _once(self._meaning.test(comparison, ()), use.source) else FALSE, TRUE
        inputs, select = self._selector(comparison)
        columns = (*inputs, *(variable for variable in variables if variable not in inputs))
        key: Hashable = pattern_of(comparison)
        if key not in self._known:
            rows, is_partial = self._tabulate(comparison, inputs, select, use)
            # Rows that one formula does not need may be an error in another.
            key = len(self._known) if is_partial else key
            self._known[key] = (
                self._declare(columns, rows.true, use.source),
                None if rows.defined is None else self._declare(inputs, rows.defined, use.source),
            )
        holds, defined = self._known[key]
        return Atom(holds, columns), TRUE if defined is None else Atom(defined, inputs)

    def _selector(
        self, comparison: Among
    ) -> tuple[tuple[Variable, ...], Callable[[Arguments], Arguments | None]]:
        """The variables to run through, and the true row that a choice of them gives, if any."""
        if solved := _solved(comparison):
            # For y = f(x), computing y is far cheaper than trying every y.
            result, call = solved
            inputs, objects = variables_in([call]), self.populations[result.type].objects
            value = self._meaning.evaluator(call, inputs)
            return inputs, lambda row: (*row, name) if (name := value(row)) in objects else None
        inputs = free_variables(comparison)
        test = self._meaning.test(comparison, inputs)
        return inputs, lambda row: row if test(row) else None

    def _tabulate(
        self,
        comparison: Among,
        inputs: Sequence[Variable],
        select: Callable[[Arguments], Arguments | None],
        use: Use,
    ) -> tuple[_Rows, bool]:
        """The rows, and whether any were passed over for want of a value."""
        self._spend(self.row_count(inputs) * len(calls_in(comparison)), use.source)
        matters = self._meaning.verdict(use.relevant, inputs)
        true, defined = [], []
        is_total, is_partial = True, False
        for row in self._choices(inputs):
            try:
                found = select(row)
            except UndefinedError:
                is_total = False
            except UnknownError as unknown:
                if matters(row) is not False:
                    raise InputError(unknown.args[0], use.source, unknown.args[1]) from None
                is_partial = True
            else:
                defined.append(row)
                if found is not None:
                    true.append(found)
        return _Rows(true, None if is_total else defined), is_partial

    def _choices(self, variables: Sequence[Variable]) -> Iterator[Arguments]:
        if not self.row_count(variables):
            return iter(())  # The other types may be too large to list.
        populations = [self.populations[variable.type] for variable in variables]
        return product(*([*p.objects, *[stand_in(0)] * bool(p.unnamed)] for p in populations))

    def _spend(self, evaluations: int, source: Source) -> None:
        self._evaluations += evaluations
        if self._evaluations > MAX_EVALUATIONS:
            raise UnansweredError(
                f"with this formula, functions and built-ins take {magnitude(self._evaluations)} "
                f"evaluations, and the limit is {MAX_EVALUATIONS:,}",
                source,
                "Use smaller types, or give the relation as evidence on a predicate.",
            )

    def _declare(self, columns: Sequence[Variable], rows: list[Arguments], source: Source) -> str:
        name = f"computed {len(self.predicates) + 1}"  # No user's predicate has a space.
        types = tuple(variable.type for variable in columns)
        self.predicates[name] = Predicate(name, types, source, computed=True)
        self.facts[name] = dict.fromkeys(rows, (IS_TRUE, source.name, source.line))
        return name


def _solved(comparison: Among) -> tuple[Variable, Call] | None:
    """The two sides, if one is a variable that the other determines."""
    for result, call in permutations(comparison.terms, 2):
        if isinstance(result, Variable) and isinstance(call, Call):
            return None if result in variables_in([call]) else (result, call)
    return None


def _once(evaluate: Callable[[Arguments], Result], source: Source) -> Result:
    try:
        return evaluate(())
    except UnknownError as unknown:
        raise InputError(unknown.args[0], source, unknown.args[1]) from None
    except UndefinedError:
        fix = "It divides by zero, or applies a function to something outside its type."
        raise InputError("a term without variables has no value", source, fix) from None
