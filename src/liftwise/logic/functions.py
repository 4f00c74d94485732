"""Evaluate terms and comparisons, from the built-ins and the values that the evidence gives."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import TypeAlias

from liftwise.errors import InputError
from liftwise.logic.formulas import (
    Among,
    And,
    Call,
    Constant,
    Formula,
    Not,
    Or,
    Term,
    Variable,
    constant_text,
    free_variables,
)
from liftwise.logic.model import Arguments, Facts, Function, Model
from liftwise.logic.operations import OPERATIONS, UndefinedError, UnknownError
from liftwise.logic.populations import Population, stand_in_number, value_source

Evaluator: TypeAlias = Callable[[Arguments], str]
"""From objects for some variables to the name of a result."""
Verdict: TypeAlias = Callable[[Arguments], bool | None]


class Interpretation:
    def __init__(self, model: Model, populations: Mapping[str, Population], facts: Facts) -> None:
        self._functions = model.functions
        self._populations = populations
        self._values = {name: _values(name, facts) for name in model.functions}

    def evaluator(self, term: Term, variables: Sequence[Variable]) -> Evaluator:
        if isinstance(term, Variable):
            return itemgetter(variables.index(term))
        if isinstance(term, Constant):
            return lambda _: term.name
        inner = [self.evaluator(argument, variables) for argument in term.terms]
        apply = self._lookup(self._functions[term.name]) if term.type else self._built_in(term)
        return lambda row: apply(*[argument(row) for argument in inner])

    def _lookup(self, function: Function) -> Callable[..., str]:
        values = self._values[function.name]

        def value(*arguments: str) -> str:
            if arguments in values:
                return values[arguments]
            for name, kind in zip(arguments, function.types, strict=True):
                if stand_in_number(name) is not None:
                    cause = f"{function.name} has no value for the unnamed objects of type {kind}"
                    raise UnknownError(cause, "Name every object, or leave them out with where.")
                if name not in self._populations[kind].objects:
                    raise UndefinedError
            call = f"{function.name}({','.join(map(constant_text, arguments))})"
            fix = f"Add a line VALUE = {call} to the evidence. A rule can skip it with where."
            raise UnknownError(f"{call} is needed, but the evidence gives it no value", fix)

        return value

    def _built_in(self, call: Call) -> Callable[..., str]:
        apply = OPERATIONS[call.name].apply
        kinds = {
            place: term.type
            for place, term in enumerate(call.terms)
            if isinstance(term, Variable) and self._populations[term.type].unnamed
        }

        def on_names(*names: str) -> str:
            for place, kind in kinds.items():
                if stand_in_number(names[place]) is not None:
                    cause = f"{call.name} works on names, but type {kind} has unnamed objects"
                    raise UnknownError(cause, f"List them all, as in: {kind} = {{1, ..., 10}}")
            return apply(*names)

        return on_names if kinds else apply

    def test(self, comparison: Among, variables: Sequence[Variable]) -> Callable[[Arguments], bool]:
        first, *options = (self.evaluator(term, variables) for term in comparison.terms)
        return lambda row: first(row) in [option(row) for option in options]

    def verdict(self, formula: Formula, variables: Sequence[Variable]) -> Verdict:
        """What comparisons of just these variables say of a formula; None if it stays open."""
        if isinstance(formula, Among) and set(free_variables(formula)) <= set(variables):
            return self._compared(formula, variables)
        if isinstance(formula, Not):
            body = self.verdict(formula.body, variables)
            return lambda row: None if (found := body(row)) is None else not found
        if not isinstance(formula, And | Or):
            return lambda _: None
        parts = [self.verdict(part, variables) for part in formula.parts]
        decisive = isinstance(formula, Or)

        def joined(row: Arguments) -> bool | None:
            found = {part(row) for part in parts}
            return decisive if decisive in found else None if None in found else not decisive

        return joined

    def _compared(self, comparison: Among, variables: Sequence[Variable]) -> Verdict:
        test = self.test(comparison, variables)
        places = [variables.index(variable) for variable in free_variables(comparison)]

        def compared(row: Arguments) -> bool | None:
            if sum(stand_in_number(row[place]) is not None for place in places) > 1:
                return None  # One stand-in is used for all the unnamed objects, equal or not.
            try:
                return test(row)
            except (UndefinedError, UnknownError):
                return None

        return compared


def _values(function: str, facts: Facts) -> dict[Arguments, str]:
    values: dict[Arguments, str] = {}
    for row, fact in facts.get(function, {}).items():
        if (value := values.setdefault(row[:-1], row[-1])) != row[-1]:
            first = (*row[:-1], value)
            earlier = value_source(function, first, facts[function][first])
            raise InputError(
                f"this value contradicts {earlier}",
                value_source(function, row, fact),
                "A function has one value. Remove one of the two, or use a predicate.",
            )
    return values
