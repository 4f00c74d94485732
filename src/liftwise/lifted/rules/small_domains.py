"""Rules for domains that are, or may be, too small for a clause's distinct variables."""

from collections.abc import Iterable, Sequence

from liftwise.lifted.circuit import BySize
from liftwise.lifted.compiler import Compiler, Steps
from liftwise.lifted.splitting import Part, objects, split
from liftwise.lifted.theory import Clause, Theory, without_variables


def divided(compiler: Compiler, theory: Theory, domain: int, parts: Sequence[Part]) -> Steps:
    """The circuit of a theory with one domain divided into parts."""
    smaller, pieces = split(compiler.vocabulary, theory, domain, parts)
    return compiler.smoothed((yield smaller), smaller, pieces.values())


def size_bound(compiler: Compiler, theory: Theory) -> Steps:
    """A clause without literals is no contradiction: it says that a domain is small."""
    return (yield from _guard(compiler, theory, (c for c in theory.clauses if not c.literals)))


def size_guard(compiler: Compiler, theory: Theory) -> Steps:
    """A variable that no literal uses can go once its domain is large enough."""
    return (yield from _guard(compiler, theory, theory.clauses))


def _guard(compiler: Compiler, theory: Theory, clauses: Iterable[Clause]) -> Steps:
    needs = [
        (len(clause.literals), clause.domains.count(clause.domains[v]), clause.domains[v])
        for clause in clauses
        if clause.domains and clause.domains[0] < 0
        for v in clause.idle_variables
    ]
    if not needs:
        return None
    _, enough, domain = min(needs)
    sizes = [*map(str, range(enough)), f"{enough} or more"]
    compiler.note(lambda: compiler.vocabulary.domain_text(domain), sizes)
    cases = []
    for size in range(enough):
        cases.append((yield from divided(compiler, theory, domain, objects(size))))
    freed = frozenset(_freed(clause, domain, enough) for clause in theory.clauses)
    cases.append((yield theory._replace(clauses=freed)))
    return compiler.build.make(BySize, domain, tuple(cases), False)


def _freed(clause: Clause, domain: int, size: int) -> Clause:
    """Without the idle variables of a domain that has at least this size, if that is enough."""
    if clause.domains.count(domain) > size:
        return clause
    idle = [v for v in clause.idle_variables if clause.domains[v] == domain]
    return without_variables(clause, idle)


def single_object(compiler: Compiler, theory: Theory) -> Steps:
    """A domain of one object needs no variable."""
    vocabulary = compiler.vocabulary
    for domain in theory.domains if theory.is_clausal and not vocabulary.keeps_worlds else ():
        if vocabulary.is_single(domain):
            return (yield from divided(compiler, theory, domain, objects(1)))
    return None
