"""List the groundings of a query, one for all those that differ only in unnamed objects."""

from collections.abc import Iterator, Sequence
from math import prod

from liftwise.errors import UnansweredError
from liftwise.limits import MAX_ANSWERS, magnitude
from liftwise.logic.formulas import Variable, constant_text, free_variables
from liftwise.logic.populations import display_name, stand_in, stand_in_number
from liftwise.logic.problem import Problem
from liftwise.logic.queries import Query


def row_count(problem: Problem, variables: Sequence[Variable]) -> int:
    """An upper bound on the length of `groundings`."""
    populations = [problem.populations[variable.type] for variable in variables]
    return prod(len(p.objects) + min(p.unnamed, i + 1) for i, p in enumerate(populations))


def groundings(
    problem: Problem, variables: Sequence[Variable]
) -> Iterator[tuple[tuple[str, ...], int | None]]:
    """Objects for the variables. A row with stand-ins comes with how many it stands for."""
    if not variables:
        yield (), None
        return
    *earlier, last = variables
    population = problem.populations[last.type]
    for names, count in groundings(problem, earlier):
        for name in population.objects:
            yield (*names, name), count
        same_type = {name for name, v in zip(names, earlier, strict=True) if v.type == last.type}
        used = sum(stand_in_number(name) is not None for name in same_type)
        for number in range(min(used + 1, population.unnamed)):
            ways = population.unnamed - used if number == used else 1
            yield (*names, stand_in(number)), (count or 1) * ways


def object_text(name: str, problem: Problem) -> str:
    is_named = stand_in_number(name) is None
    return constant_text(name, problem.naming) if is_named else display_name(name)


def world_text(type_name: str, name: str, problem: Problem) -> str:
    """In a world, an unnamed object gets a name that no other has, so that it reads back."""
    if (number := stand_in_number(name)) is not None:
        stem = type_name.capitalize() if problem.naming == "lower" else type_name.lower()
        name = f"{stem}{number + 1}"
        while name in problem.objects(type_name):
            name += "_"
    return constant_text(name, problem.naming)


def check_answer_count(problem: Problem, query: Query) -> None:
    if (rows := row_count(problem, free_variables(query.formula))) > MAX_ANSWERS:
        raise UnansweredError(
            f"this query has {magnitude(rows)} answers, and the limit is {MAX_ANSWERS:,}",
            query.source,
            "Put constants in place of some variables.",
        )
