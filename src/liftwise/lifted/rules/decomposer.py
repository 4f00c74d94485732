"""The decomposer: objects that share no atom are independent, and all alike."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from liftwise.lifted.compiler import Compiler, Steps
from liftwise.lifted.domains import without_one
from liftwise.lifted.theory import (
    Clause,
    Literal,
    Tally,
    Theory,
    connected_parts,
    without_variables,
)
from liftwise.lifted.vocabulary import Vocabulary

_Uses = list[tuple[int, Mapping[int, int]]]
"""For each atom of a clause or tally, its relation and the position of each variable in it."""


def decomposer(compiler: Compiler, theory: Theory) -> Steps:
    """Fix a variable that every atom holds, always in the same position of its relation."""
    parts: list[Clause | Tally] = [*theory.clauses, *theory.tallies]
    if theory.orderings or not all(part.domains for part in parts):
        return None
    uses, vocabulary = list(map(_uses, parts)), compiler.vocabulary
    for variable, domain in enumerate(parts[0].domains):
        if positions := _root_positions(uses, variable):
            sliced = Theory.of(_sliced(part, domain, positions, vocabulary) for part in parts)
            compiler.note(partial(vocabulary.domain_text, domain))
            return vocabulary.for_each(domain, (yield sliced))
    return None


def rows_decompose(theory: Theory, known: Collection[int]) -> bool:
    """Whether, once these relations were known, the decomposer would take every group of
    clauses and tallies but those about pairs alone."""
    parts: list[Clause | Tally] = [*theory.tallies, *theory.clauses]
    uses = [[use for use in _uses(part) if use[0] not in known] for part in parts]
    for component in connected_parts([[relation for relation, _ in part] for part in uses]):
        group, first = [uses[i] for i in component], parts[component[0]]
        is_pairs = all(len(places) == 2 for part in group for _, places in part)
        is_decided = not group[0] and bool(first.domains)
        if is_decided or (is_pairs and isinstance(first, Clause)):
            continue
        if not any(_root_positions(group, v) for v in range(len(first.domains))):
            return False
    return True


def _uses(part: Clause | Tally) -> _Uses:
    if isinstance(part, Clause):
        return [(r, {v: i for i, v in enumerate(arguments)}) for r, _, arguments in part.literals]
    guards = _uses(Clause((), (part.guard,))) if part.guard else []
    return guards + [(term.relation, dict(enumerate(term.row))) for term in part.terms]


def _root_positions(parts: Sequence[_Uses], first_root: int) -> dict[int, int] | None:
    """The parts are connected, so the first one's root variable decides all the others."""
    users: dict[int, list[tuple[_Uses, Mapping[int, int]]]] = {}
    for part in parts:
        for relation, places in part:
            users.setdefault(relation, []).append((part, places))
    positions: dict[int, int] = {}
    pending: list[tuple[_Uses, int | None]] = [(parts[0], first_root)]
    while pending:
        part, root = pending.pop()
        for relation, places in part:
            if root is None or root not in places:
                return None
            if positions.setdefault(relation, places[root]) != places[root]:
                return None
            for other, theirs in users.pop(relation, ()):
                pending.append(
                    (other, next((v for v in theirs if theirs[v] == places[root]), None))
                )
    return positions


def _sliced(
    part: Clause | Tally, domain: int, positions: Mapping[int, int], vocabulary: Vocabulary
) -> Clause | Tally:
    domains = [without_one(d) if d == domain else d for d in part.domains]

    def cut(literal: Literal) -> Literal:
        relation, sign, arguments = literal
        at = positions[relation]
        return vocabulary.slice(relation, (at,)), sign, arguments[:at] + arguments[at + 1 :]

    relation, places = _uses(part)[0]
    root = next(v for v in places if places[v] == positions[relation])
    if isinstance(part, Clause):
        return without_variables(Clause(tuple(domains), tuple(map(cut, part.literals))), [root])
    terms = []
    for term in part.terms:
        at = positions[term.relation]
        row = tuple(p - (p > at) for p in term.row if p != at)
        terms.append(term._replace(relation=vocabulary.slice(term.relation, (at,)), row=row))
    guard = part.guard and cut(part.guard)
    guard = guard and (guard[0], True, tuple(v - (v > root) for v in guard[2]))
    return Tally((*domains[:root], *domains[root + 1 :]), tuple(terms), part.condition, guard)
