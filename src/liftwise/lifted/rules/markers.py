"""A count over the whole population becomes the exponent of a marker in the weights."""

from liftwise.lifted.cells import fits_cells
from liftwise.lifted.circuit import Charge, Select
from liftwise.lifted.compiler import Compiler, Steps
from liftwise.lifted.domains import is_known, nested
from liftwise.lifted.theory import Ordering, Tally, Theory, make_clause
from liftwise.lifted.vocabulary import Vocabulary


def size_marker(compiler: Compiler, theory: Theory) -> Steps:
    """Count the rest as a polynomial, and select the coefficients that the condition allows."""
    vocabulary = compiler.vocabulary
    totals = [tally for tally in theory.tallies if not tally.domains and not tally.guard]
    # A plain cell sum does better with counts of objects: it skips the terms that they rule out.
    # It needs at least one object, though, which a part of a domain may lack.
    if (
        fits_cells(theory, vocabulary)
        and not any(t.is_quota for t in theory.tallies)
        and not theory.orderings
        and all(is_known(d) for r in theory.relations for d in vocabulary.relations[r].domains)
    ):
        totals = [t for t in totals if not t.terms or _arities(t, vocabulary) != {1}]
    if not totals:
        return None
    tally = min(totals, key=lambda total: total.terms)
    marker = compiler.markers.setdefault(tally.terms, len(compiler.markers))
    marked: dict[int, int] = {}
    for term in tally.terms:
        current = marked.get(term.relation, term.relation)
        relation, weights = vocabulary.relations[current], []
        for value, weight in (True, relation.if_true), (False, relation.if_false):
            amount = term.coefficient * (value == term.sign)
            exponents = amount - min(term.coefficient, 0), max(term.coefficient, 0) - amount
            weights.append(
                compiler.build.product([weight, compiler.build.make(Charge, marker, *exponents)])
            )
        charged = relation._replace(if_true=weights[0], if_false=weights[1])
        marked[term.relation] = vocabulary.derive((current, marker, term), charged)
        if term.relation in vocabulary.observed:
            vocabulary.observed[marked[term.relation]] = vocabulary.observed[term.relation]
    rest = _renamed(theory._replace(tallies=theory.tallies - {tally}), marked)
    child = compiler.smoothed((yield rest), rest, marked.values())
    terms = tuple(
        (term.coefficient, nested(vocabulary.relations[term.relation].domains))
        for term in tally.terms
    )
    return compiler.build.make(Select, marker, tally.condition, terms, child)


def _arities(tally: Tally, vocabulary: Vocabulary) -> set[int]:
    return {len(vocabulary.relations[term.relation].domains) for term in tally.terms}


def _renamed(theory: Theory, names: dict[int, int]) -> Theory:
    def new(relation: int) -> int:
        return names.get(relation, relation)

    clauses = (
        make_clause(clause.domains, [(new(r), sign, a) for r, sign, a in clause.literals])
        for clause in theory.clauses
    )
    tallies = (
        tally._replace(
            terms=tuple(term._replace(relation=new(term.relation)) for term in tally.terms),
            guard=tally.guard and (new(tally.guard[0]), True, tally.guard[2]),
        )
        for tally in theory.tallies
    )
    orderings = (
        Ordering(ordering.domains, tuple((new(r), order) for r, order in ordering.readings))
        for ordering in theory.orderings
    )
    return Theory(frozenset(clauses), frozenset(tallies), frozenset(orderings))
