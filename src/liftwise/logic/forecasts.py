"""Quick guesses at what a problem would cost each engine."""

from math import prod

from liftwise.logic.evidence import FactTable
from liftwise.logic.formulas import free_variables, predicates_in, subformulas
from liftwise.logic.preparation import choose_expansions
from liftwise.logic.problem import Problem

MOST_BLOCKS = 16
"""Groups of objects with the same links. The lifted engine's cost is exponential in them."""
LARGE_BLOCK = 20
"""More blocks of this average size are worth a try, since they may be independent."""


def _used(problem: Problem, least_arity: int) -> list[str]:
    used = {name for rule in problem.rules for name in predicates_in(rule.formula)}
    return [name for name in used if len(problem.predicates[name].types) >= least_arity]


def unknown_atoms(problem: Problem, least_arity: int = 0) -> int:
    """Of the open predicates that the rules use."""
    names = _used(problem, least_arity)
    return sum(problem.atom_count(name) for name in names if name not in problem.closed)


def link_count(problem: Problem) -> int:
    """Facts on the relations that the rules use."""
    return sum(len(problem.facts.get(name, ())) for name in _used(problem, 2))


def ground_size(problem: Problem) -> int:
    """How many groundings the parts of the rules have, whatever the evidence."""
    parts = (part for rule in problem.rules for part in subformulas(rule.formula))
    return sum(prod(problem.size(v.type) for v in free_variables(part)) for part in parts)


def is_tangled(problem: Problem) -> bool:
    """Whether evidence on relations tells too many objects apart to lift."""
    relations = [name for name in _used(problem, 2) if name in problem.facts]
    expanded = choose_expansions(problem) if relations else set()
    for name in relations:
        table, types = problem.facts[name], problem.predicates[name].types
        large = [position for position, kind in enumerate(types) if kind not in expanded]
        for position in large if len(large) > 1 else ():
            if isinstance(table, FactTable):
                blocks = table.distinct_links(position)
            else:
                links: dict[str, int] = {}
                for arguments, (weights, _, _) in table.items():
                    link = arguments[:position], arguments[position + 1 :], weights
                    links[arguments[position]] = links.get(arguments[position], 0) ^ hash(link)
                blocks = len(set(links.values()))
            if blocks > max(MOST_BLOCKS, len(problem.objects(types[position])) // LARGE_BLOCK):
                return True
    return False
