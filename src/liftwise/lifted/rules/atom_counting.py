"""Rules for many variables that make a theory smaller without recursion."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

from liftwise.lifted.cells import fits_cells
from liftwise.lifted.circuit import Cell, Partition
from liftwise.lifted.compiler import Compiler, Steps
from liftwise.lifted.domains import nested
from liftwise.lifted.rules.decomposer import rows_decompose
from liftwise.lifted.splitting import split
from liftwise.lifted.theory import Theory, relations_of, without_variables
from liftwise.lifted.vocabulary import Vocabulary

_FEW_TRAITS = 4
_MOST_ROLE_TERMS = 100_000


def is_general(compiler: Compiler, theory: Theory) -> bool:
    """Whether the rules for many variables apply. They take plain clauses, and only count."""
    return theory.is_clausal and not compiler.vocabulary.keeps_worlds


def unary_relations(vocabulary: Vocabulary, theory: Theory) -> list[int]:
    """The most used first; before all, any that has a clause to itself."""
    uses: Counter[int] = Counter()
    for clause in theory.clauses:
        for relation in clause.relations:
            uses[relation] += 1000 if len(set(clause.relations)) == 1 else 1
    unary = (relation for relation in uses if len(vocabulary.relations[relation].domains) == 1)
    return sorted(unary, key=lambda relation: (-uses[relation], relation))


def has_groups(vocabulary: Vocabulary, relation: int) -> bool:
    entry = vocabulary.relations[relation]
    return bool(entry.if_true.varying or entry.if_false.varying)


def atom_counting(compiler: Compiler, theory: Theory) -> Steps:
    """The binomial rule: only the number of objects that have a property matters."""
    if not is_general(compiler, theory):
        return None
    vocabulary = compiler.vocabulary
    unary = unary_relations(vocabulary, theory)
    choices = [[relation] for relation in unary[:2]]
    # The parts of a domain have no groups, so all the evidence on it must be counted at once.
    if grouped := [relation for relation in unary if has_groups(vocabulary, relation)]:
        home = vocabulary.relations[grouped[0]].domains
        choices = [[r for r in grouped if vocabulary.relations[r].domains == home]]
    return (yield from compiler.first_of(theory, (_count(compiler, theory, c) for c in choices)))


def role_counting(compiler: Compiler, theory: Theory) -> Steps:
    """Once the objects with one property are counted, each object's rows are independent."""
    vocabulary = compiler.vocabulary
    has_quotas = any(tally.is_quota for tally in theory.tallies)
    if theory.orderings or vocabulary.keeps_worlds or compiler.depth:
        return None
    shared = relations_of(clause for clause in theory.clauses if len(clause.domains) > 1)
    roles = [relation for relation in unary_relations(vocabulary, theory) if relation in shared]
    # A cell sum has a cell for each combination of these, but only it can skip terms.
    traits = len(roles) + sum(tally.is_quota for tally in theory.tallies)
    is_short = has_quotas or vocabulary.largest_size <= _MOST_ROLE_TERMS
    if traits <= _FEW_TRAITS and (fits_cells(theory, vocabulary) or theory.is_clausal):
        return None
    if not is_short or any(has_groups(vocabulary, relation) for relation in theory.relations):
        return None
    if not rows_decompose(theory, roles):
        return None
    for relation in roles[::-1]:
        if rows_decompose(theory, fewer := [role for role in roles if role != relation]):
            roles = fewer
    homes = {vocabulary.relations[role].domains for role in roles}
    is_cheap = 0 < len(roles) == len(homes) <= 2
    return (yield from compiler.first_of(theory, [_count(compiler, theory, roles[:1])] * is_cheap))


def _count(compiler: Compiler, theory: Theory, relations: Sequence[int]) -> Steps:
    vocabulary, build = compiler.vocabulary, compiler.build
    (domain,) = vocabulary.relations[relations[0]].domains
    found = set()
    for setting in _settings(vocabulary, relations):
        if setting not in found:
            found.add(setting)
            compiler.spend(theory, len(found))  # Pairs of parts are the least that splitting makes.
    settings = sorted(found, reverse=True)
    names = [vocabulary.atom_text(relation, "_") for relation in relations]
    parts, cells = [], []
    for setting in settings:
        values = list(zip(relations, setting, strict=True))
        label = ",".join(
            "!" * (not value) + name for name, value in zip(names, setting, strict=True)
        )
        parts.append(vocabulary.part(domain, tuple(values), f"{{{label}}}"))
        cells.append(
            Cell(domain, build.product(vocabulary.atom_weight(*v) for v in values), (), ())
        )
    compiler.note(lambda: f"{', '.join(names)}, over {vocabulary.domain_text(domain)}")
    smaller, pieces = split(vocabulary, theory, domain, parts)
    known = {
        pieces[relation, (part,)]: value
        for part, setting in zip(parts, settings, strict=True)
        for relation, value in zip(relations, setting, strict=True)
    }
    rest = vocabulary.restrict(smaller, known)
    child = compiler.smoothed((yield rest), rest, set(pieces.values()) - known.keys())
    return build.make(Partition, tuple(cells), tuple(parts), child)


def _settings(vocabulary: Vocabulary, relations: Sequence[int]) -> Iterator[tuple[bool, ...]]:
    """The values that the evidence lets one object have."""
    groups = max(len(vocabulary.observed.get(relation, [None])) for relation in relations)
    columns = [vocabulary.observed.get(relation, [None] * groups) for relation in relations]
    for pattern in set(zip(*columns, strict=True)):
        yield from product(*((True, False) if value is None else (value,) for value in pattern))


def single_occurrence(compiler: Compiler, theory: Theory) -> Steps:
    """If a soft rule no longer depends on one of its variables, its weight is raised to a power."""
    if not is_general(compiler, theory):
        return None
    relations = compiler.vocabulary.relations
    defined = (relation for relation in theory.relations if relations[relation].is_defined)
    alone = {(r, position) for r in defined for position in range(len(relations[r].domains))}
    for clause in theory.clauses if alone else ():
        uses = Counter(variable for _, _, arguments in clause.literals for variable in arguments)
        for relation, _, arguments in clause.literals:
            is_partial = len(arguments) < len(clause.domains)
            alone -= {(relation, i) for i, v in enumerate(arguments) if is_partial or uses[v] > 1}
    choices = [_raised(compiler, theory, *min(alone))] if alone else []
    return (yield from compiler.first_of(theory, choices))


def _raised(compiler: Compiler, theory: Theory, relation: int, position: int) -> Steps:
    vocabulary = compiler.vocabulary
    entry = vocabulary.relations[relation]
    kept = entry.domains[:position] + entry.domains[position + 1 :]
    copies = nested((*kept, entry.domains[position]))[-1]
    raised = entry.fixing({position: "*"}, kept)._replace(
        if_true=vocabulary.for_each(copies, entry.if_true),
        if_false=vocabulary.for_each(copies, entry.if_false),
    )
    new = vocabulary.derive((relation, "raised", position), raised)
    compiler.note(lambda: vocabulary.atom_text(new))
    clauses = []
    for clause in theory.clauses:
        dropped = [arguments[position] for r, _, arguments in clause.literals if r == relation]
        literals = [(new if r == relation else r, sign, a) for r, sign, a in clause.literals]
        clauses.append(without_variables(clause._replace(literals=tuple(literals)), dropped))
    return (yield Theory(frozenset(clauses)))
