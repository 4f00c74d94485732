"""The rules of propositional model counting, which carry over to whole relations."""

from collections import Counter

from liftwise.lifted.compiler import Compiler, Steps
from liftwise.lifted.theory import Theory, connected_parts, relations_of, restrict


def _conditioned(compiler: Compiler, theory: Theory, values: dict[int, bool]) -> Steps:
    rest = restrict(theory, values)
    node = compiler.smoothed((yield rest), rest, relations_of(theory) - values.keys())
    fixed = (compiler.vocabulary.weight(relation, value) for relation, value in values.items())
    return compiler.build.product([node, *fixed])


def unit_propagation(compiler: Compiler, theory: Theory) -> Steps:
    """A clause of one literal fixes every atom of its relation."""
    units = dict(clause.literals[0][:2] for clause in theory if len(clause.literals) == 1)
    if not units:
        return None
    return (yield from _conditioned(compiler, theory, units))


def independence(compiler: Compiler, theory: Theory) -> Steps:
    """Parts that share no relation are counted apart, and multiplied."""
    clauses = list(theory)
    parts = connected_parts([[literal[0] for literal in clause.literals] for clause in clauses])
    if len(parts) < 2:
        return None
    factors = []
    for part in sorted(parts, key=len):
        factors.append((yield frozenset(clauses[position] for position in part)))
        if factors[-1] is compiler.build.zero:
            break
    return compiler.build.product(factors)


def shannon(compiler: Compiler, theory: Theory) -> Steps:
    """An atom without variables is true or false."""
    uses = Counter(r for clause in theory for r, _, arguments in clause.literals if not arguments)
    if not uses:
        return None
    # Atoms that touch a population go first: the rest then falls away from it.
    lifted = {literal[0] for clause in theory if clause.domains for literal in clause.literals}
    atom = max(uses, key=lambda relation: (relation in lifted, uses[relation], -relation))
    cases = []
    for value in (True, False):
        cases.append((yield from _conditioned(compiler, theory, {atom: value})))
    return compiler.build.sum(filter(None, cases))
