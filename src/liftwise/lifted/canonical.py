"""A name for a theory that does not depend on how its domains and relations are numbered.

Colour refinement orders them by their roles, and breaks ties without backtracking. The name is
the renumbered theory itself. So two theories with one name are certainly alike, though two that
are alike could, rarely, get different names.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from liftwise.lifted.compiler import Compiler
from liftwise.lifted.theory import Clause, Theory, make_clause


class Canonical(NamedTuple):
    signatures: tuple[tuple[int, int, bool, tuple[int, ...]], ...]
    """For each relation: its two weights, whether it is defined, and its domains."""
    clauses: frozenset[Clause]


def renumbered(
    theory: Theory, domains: Mapping[int, int], relations: Mapping[int, int]
) -> frozenset[Clause]:
    return frozenset(
        make_clause(
            [domains[d] for d in clause.domains],
            [(relations[r], s, a) for r, s, a in clause.literals],
        )
        for clause in theory.clauses
    )


def canonical(
    compiler: Compiler, theory: Theory, pinned: bool = False
) -> tuple[Canonical, list[int], list[int]]:
    """The name, with the domains and relations in its order. `pinned` domains keep their roles."""
    entries = {relation: compiler.vocabulary.relations[relation] for relation in theory.relations}
    weights = {r: (e.if_true.number, e.if_false.number, e.is_defined) for r, e in entries.items()}
    relation_colours = {r: hash((weights[r], len(e.domains))) for r, e in entries.items()}
    domain_colours = {domain: domain * pinned for domain in theory.domains}
    colourings = domain_colours, relation_colours
    while (count := _classes(*colourings)) < len(domain_colours) + len(relation_colours):
        compiler.spend(theory)
        _refine(theory, *colourings)
        if _classes(*colourings) <= count:
            tied = next(c for c in colourings if len(set(c.values())) < len(c))
            colour = min(colour for colour, size in Counter(tied.values()).items() if size > 1)
            tied[min(key for key in tied if tied[key] == colour)] = hash((colour, count))
    domains = sorted(domain_colours, key=domain_colours.__getitem__)
    relations = sorted(relation_colours, key=relation_colours.__getitem__)
    # Negative numbers are domains of unknown size, whose idle variables a clause keeps.
    places = {domain: ~place for place, domain in enumerate(domains)}
    signatures = tuple(
        (*weights[r], tuple(places[d] for d in entries[r].domains)) for r in relations
    )
    clauses = renumbered(theory, places, {relation: i for i, relation in enumerate(relations)})
    return Canonical(signatures, clauses), domains, relations


def _classes(*colourings: dict[int, int]) -> int:
    return sum(len(set(colouring.values())) for colouring in colourings)


def _refine(theory: Theory, domains: dict[int, int], relations: dict[int, int]) -> None:
    """Give each domain and relation a colour that also tells of the clauses that it is in."""
    seen_by_domain, seen_by_relation = defaultdict(list), defaultdict(list)
    for clause in theory.clauses:
        roles: list[list[tuple[int, bool, int]]] = [[] for _ in clause.domains]
        for relation, sign, arguments in clause.literals:
            for position, variable in enumerate(arguments):
                roles[variable].append((relations[relation], sign, position))
        variables = [
            hash((domains[d], *sorted(role))) for d, role in zip(clause.domains, roles, strict=True)
        ]
        literals = [
            hash((relations[r], s, *[variables[v] for v in a])) for r, s, a in clause.literals
        ]
        colour = hash((*sorted(variables), *sorted(literals)))
        for domain, own in zip(clause.domains, variables, strict=True):
            seen_by_domain[domain].append((colour, own))
        for literal, own in zip(clause.literals, literals, strict=True):
            seen_by_relation[literal[0]].append((colour, own))
    for colouring, seen in (domains, seen_by_domain), (relations, seen_by_relation):
        for key, colour in colouring.items():
            colouring[key] = hash((colour, *sorted(seen[key])))
