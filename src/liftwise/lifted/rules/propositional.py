"""The rules of propositional model counting, which carry over to whole relations."""

from collections import Counter

from liftwise.lifted.compiler import Compiler, Steps
from liftwise.lifted.theory import Theory, connected_parts


def _conditioned(compiler: Compiler, theory: Theory, values: dict[int, bool]) -> Steps:
    rest = compiler.vocabulary.restrict(theory, values)
    node = compiler.smoothed((yield rest), rest, theory.relations - values.keys())
    fixed = (compiler.vocabulary.weight(relation, value) for relation, value in values.items())
    return compiler.build.product([node, *fixed])


def unit_propagation(compiler: Compiler, theory: Theory) -> Steps:
    """A clause of one literal fixes every atom of its relation."""
    singles = (clause for clause in theory.clauses if len(clause.literals) == 1)
    units = dict(clause.literals[0][:2] for clause in singles if not clause.idle_variables)
    for ordering in theory.orderings:
        for relation in ordering.relations:
            units.pop(relation, None)  # The order must still be checked against it.
    if not units:
        return None
    text = compiler.vocabulary.atom_text
    compiler.note(lambda: ", ".join(sorted({"!" * (not units[r]) + text(r) for r in units})))
    return (yield from _conditioned(compiler, theory, units))


def independence(compiler: Compiler, theory: Theory) -> Steps:
    """Parts that share no relation are counted apart, and multiplied."""
    parts = theory.parts
    components = connected_parts([part.relations for part in parts])
    if len(components) < 2:
        return None
    factors = []
    for component in sorted(components, key=len):
        factors.append((yield Theory.of(parts[position] for position in component)))
        if factors[-1] is compiler.build.zero:
            break
    return compiler.build.product(factors)


def shannon(compiler: Compiler, theory: Theory) -> Steps:
    """An atom without variables is true or false."""
    relations = compiler.vocabulary.relations
    uses = Counter(r for part in theory.parts for r in part.relations if not relations[r].domains)
    if not uses:
        return None
    # Guards and atoms that touch a population go first: the rest then falls away from it.
    early = {r for clause in theory.clauses if clause.domains for r in clause.relations}
    early |= {tally.guard[0] for tally in theory.tallies if tally.guard}
    atom = max(uses, key=lambda relation: (relation in early, uses[relation], -relation))
    compiler.note(lambda: compiler.vocabulary.atom_text(atom), ("true", "false"))
    cases = []
    for value in (True, False):
        cases.append((yield from _conditioned(compiler, theory, {atom: value})))
    return compiler.build.sum(filter(None, cases))
