"""Divide a domain of a theory into smaller domains and single objects."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from liftwise.lifted.theory import Clause, Theory, make_clause
from liftwise.lifted.vocabulary import ONE, Vocabulary

Part: TypeAlias = int | str
"""A domain, or the name of one object."""


class Split(NamedTuple):
    theory: Theory
    pieces: dict[tuple[int, tuple[Part, ...]], int]
    """What each relation became, by the part that each argument lies in."""


def objects(count: int) -> list[Part]:
    return [ONE + "'" * number for number in range(count)]


def split(vocabulary: Vocabulary, theory: Theory, domain: int, parts: Sequence[Part]) -> Split:
    def placements(domains: tuple[int, ...]) -> Iterator[tuple[Part, ...]]:
        for placement in product(*(parts if home == domain else [home] for home in domains)):
            named = [part for part in placement if isinstance(part, str)]
            if len(set(named)) == len(named):
                yield placement

    pieces = {}
    for relation in sorted(theory.relations):
        entry = vocabulary.relations[relation]
        for placement in placements(entry.domains):
            names = {i: part for i, part in enumerate(placement) if isinstance(part, str)}
            piece = entry.fixing(names, [part for part in placement if isinstance(part, int)])
            is_same = placement == entry.domains
            pieces[relation, placement] = (
                relation if is_same else vocabulary.derive((relation, domain, placement), piece)
            )
    clauses: list[Clause] = []
    for clause in theory.clauses:
        if domain not in clause.domains:
            clauses.append(clause)
            continue
        for placement in placements(clause.domains):
            kept = {v: part for v, part in enumerate(placement) if isinstance(part, int)}
            numbers = {variable: number for number, variable in enumerate(kept)}
            literals = [
                (
                    pieces[r, tuple([placement[v] for v in a])],
                    sign,
                    tuple([numbers[v] for v in a if v in kept]),
                )
                for r, sign, a in clause.literals
            ]
            clauses.append(make_clause(list(kept.values()), literals))
    return Split(Theory(frozenset(clauses)), pieces)
