"""Say which facts and rules make a problem impossible."""

from collections.abc import Callable
from contextlib import suppress

from liftwise.errors import InputError, UnansweredError
from liftwise.limits import Budget
from liftwise.logic.conflicts import find_conflict
from liftwise.logic.problem import Problem

_FEW_FACTS = 100  # Among more, the conflict is first narrowed down by joins and propagation.


def explain_impossible(
    problem: Problem, is_possible: Callable[[Problem], bool], budget: Budget
) -> InputError:
    if sum(map(len, problem.facts.values())) > _FEW_FACTS:
        from liftwise.ground.broken import broken_instance, near_conflict

        with suppress(UnansweredError):
            if broken := broken_instance(problem, budget):
                problem = broken
            elif (near := near_conflict(problem, budget)) and not is_possible(near):
                problem = near
    try:
        conflict = find_conflict(problem, lambda part: not is_possible(part))
        heading = "the rules and evidence are impossible together; these cannot all hold:"
    except UnansweredError:
        conflict = [str(rule.source) for rule in problem.rules if rule.factor is None]
        heading = "the evidence is impossible; the conflict is between the facts and some of:"
    if not conflict:
        cause = "the weights of the worlds sum to zero, so no probability is defined"
        return InputError(
            cause, next(problem.negative_weights(), None), "Check the negative weights."
        )
    lines = conflict if len(conflict) <= 30 else [*conflict[:30], f"and {len(conflict) - 30} more"]
    fix = "Correct or remove one of them, or make a hard rule soft."
    return InputError("\n    ".join([heading, *lines]), fix=fix)
