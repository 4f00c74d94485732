"""Divide a domain of a theory into smaller domains and single objects."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from liftwise.lifted.theory import Clause, Tally, Theory, make_clause
from liftwise.lifted.vocabulary import ONE, Vocabulary

Part: TypeAlias = int | str
"""A domain, or the name of one object."""
Pieces: TypeAlias = dict[tuple[int, tuple[Part, ...]], int]
"""What each relation became, by the part that each argument lies in."""


class Split(NamedTuple):
    theory: Theory
    pieces: Pieces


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
    tallies = (
        part
        for tally in theory.tallies
        for placement in placements(tally.domains)
        for part in vocabulary.settle(_placed(tally, placement, pieces))
    )
    return Split(Theory.of([*clauses, *tallies]), pieces)


def _placed(tally: Tally, placement: tuple[Part, ...], pieces: Pieces) -> Tally:
    """The tally for variables in these parts. It counts every piece that agrees with them."""
    kept = {v: part for v, part in enumerate(placement) if isinstance(part, int)}
    terms = []
    for term in tally.terms:
        for (relation, parts), piece in pieces.items():
            if relation == term.relation and tuple(parts[i] for i in term.row) == placement:
                left = [i for i, part in enumerate(parts) if isinstance(part, int)]
                row = tuple(left.index(term.row[v]) for v in kept)
                terms.append(
                    term._replace(relation=piece, row=row, is_single=len(row) == len(left))
                )
    guard = None
    if tally.guard:
        relation, _, arguments = tally.guard
        piece = pieces[relation, tuple(placement[v] for v in arguments)]
        guard = piece, True, tuple(list(kept).index(v) for v in arguments if v in kept)
    return Tally(tuple(kept.values()), tuple(terms), tally.condition, guard)
