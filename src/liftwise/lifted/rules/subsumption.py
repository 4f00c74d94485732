"""Drop clauses and literals that others make needless. Recurrences close only without them."""

from functools import lru_cache
from itertools import permutations

from liftwise.lifted.compiler import Compiler, Steps
from liftwise.lifted.theory import Clause, Theory, make_clause

_MOST_VARIABLES = 6


def subsumption(compiler: Compiler, theory: Theory) -> Steps:
    """A clause that contains another adds nothing, and one that nearly does loses a literal."""
    if not (compiler.depth or theory.is_wide):
        return None
    kept: dict[int | None, list[tuple[Clause, set[int]]]] = {}  # By one of their relations.
    for whole in sorted(theory.clauses, key=lambda c: (len(c.literals), len(c.domains), c)):
        clause: Clause | None = whole
        relations = set(whole.relations)
        for first in (None, *sorted(relations)):
            for other, theirs in kept.get(first, ()):
                clause = _reduced(other, clause) if clause and theirs <= relations else clause
        if clause:
            kept.setdefault(min(clause.relations, default=None), []).append(
                (clause, set(clause.relations))
            )
    rest = theory._replace(clauses=frozenset(clause for row in kept.values() for clause, _ in row))
    if rest == theory:
        return None
    return compiler.smoothed((yield rest), rest, theory.relations)


@lru_cache(maxsize=1 << 16)
def _reduced(general: Clause, specific: Clause) -> Clause | None:
    """What is left of `specific` beside `general`: None if it contains an instance of it."""
    if len(specific.domains) > _MOST_VARIABLES:
        return specific
    literals, shorter = set(specific.literals), specific
    for images in permutations(range(len(specific.domains)), len(general.domains)):
        if tuple([specific.domains[v] for v in images]) == general.domains:
            instance = {(r, sign, tuple([images[v] for v in a])) for r, sign, a in general.literals}
            if not (missing := instance - literals):
                return None
            relation, sign, arguments = missing.pop()
            if not missing and (relation, not sign, arguments) in literals:
                # The resolvent of the two is `specific` without that literal.
                shorter = make_clause(
                    specific.domains, literals - {(relation, not sign, arguments)}
                )
    return shorter
