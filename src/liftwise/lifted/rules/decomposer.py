"""The decomposer: objects that share no atom are independent, and all alike."""

from collections.abc import Sequence

from liftwise.lifted.compiler import Compiler, Steps
from liftwise.lifted.theory import Clause, Theory, make_clause


def decomposer(compiler: Compiler, theory: Theory) -> Steps:
    """Fix a variable that every atom holds, always in the same position of its relation."""
    clauses, vocabulary = list(theory), compiler.vocabulary
    for variable, domain in enumerate(clauses[0].domains):
        if positions := _root_positions(clauses, variable):
            rest = vocabulary.without_one(domain)
            sliced = []
            for clause in clauses:
                domains = [rest if d == domain else d for d in clause.domains]
                literals = [
                    (vocabulary.slice(r, (at := positions[r],)), sign, a[:at] + a[at + 1 :])
                    for r, sign, a in clause.literals
                ]
                sliced.append(make_clause(domains, literals))
            return vocabulary.for_each(domain, (yield frozenset(sliced)))
    return None


def _root_positions(clauses: Sequence[Clause], first_root: int) -> dict[int, int] | None:
    """The clauses are connected, so the first one's root variable decides all the others."""
    users: dict[int, list[tuple[Clause, tuple[int, ...]]]] = {}
    for clause in clauses:
        for relation, _, arguments in clause.literals:
            users.setdefault(relation, []).append((clause, arguments))
    positions: dict[int, int] = {}
    pending = [(clauses[0], first_root)]
    while pending:
        clause, root = pending.pop()
        for relation, _, arguments in clause.literals:
            if root not in arguments:
                return None
            position = arguments.index(root)
            if positions.setdefault(relation, position) != position:
                return None
            pending += [(other, theirs[position]) for other, theirs in users.pop(relation, ())]
    return positions
