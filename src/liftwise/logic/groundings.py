"""List the groundings of a query, one for all those that differ only in unnamed objects."""

from collections.abc import Iterator, Sequence
from math import prod

from liftwise.logic.formulas import Variable, constant_text
from liftwise.logic.populations import display_name, stand_in, stand_in_number
from liftwise.logic.problem import Problem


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
