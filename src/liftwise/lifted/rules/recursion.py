"""Domain recursion, and the rules that let it close (Kazemi, Kimmig, Van den Broeck and Poole).

One object is taken out of a domain and its atoms are summed out. If what is left is the same
theory on fewer objects, its circuit becomes a recurrence.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations, islice

from liftwise.lifted.canonical import canonical, renumbered
from liftwise.lifted.circuit import BySize, Call, Recurrence
from liftwise.lifted.compiler import Compiler, Depth, NotLiftedError, Steps
from liftwise.lifted.domains import is_known, whole, without_one
from liftwise.lifted.rules.atom_counting import has_groups, is_general, unary_relations
from liftwise.lifted.rules.small_domains import divided
from liftwise.lifted.splitting import objects, split
from liftwise.lifted.theory import Clause, Theory, without_variables
from liftwise.lifted.vocabulary import Domain, Relation

_MOST_SLACK = 2
_MOST_NAMED_CLAUSES = 100
_MOST_CUT_LITERALS = 10


def _is_portable(compiler: Compiler, theory: Theory) -> bool:
    """Whether the theory's count depends on nothing but the sizes of its own domains."""
    vocabulary = compiler.vocabulary
    return is_general(compiler, theory) and not any(
        has_groups(vocabulary, r)
        or (entry := vocabulary.relations[r]).if_true.sizes
        or entry.if_false.sizes
        for r in theory.relations
    )


def recurrence(compiler: Compiler, theory: Theory) -> Steps:
    """Name the theory as a function of its sizes, so that meeting it again is a call."""
    if theory in compiler.bodies or not _is_portable(compiler, theory):
        return None
    # While atoms can be counted, a name is not worth the guards that unknown sizes need, nor the
    # work of naming a large theory.
    is_needless = all(map(is_known, theory.domains)) or len(theory.clauses) > _MOST_NAMED_CLAUSES
    if is_needless and unary_relations(compiler.vocabulary, theory):
        return None
    if compiler.depth:
        return (yield from _call(compiler, theory, {}))

    def with_slack(slack: int) -> Steps:
        compiler.depth = Depth(None, slack)
        return (yield from _call(compiler, theory, {}))

    node = yield from compiler.first_of(theory, map(with_slack, range(_MOST_SLACK + 1)))
    if node is None:
        raise NotLiftedError(theory)
    return node


def _call(compiler: Compiler, theory: Theory, merged: Mapping[int, tuple[int, ...]]) -> Steps:
    vocabulary, depth = compiler.vocabulary, compiler.depth or Depth(None, 0)
    name, domains, relations = canonical(compiler, theory)
    if name in compiler.recurrences:
        compiler.refer(compiler.recurrences[name][1])
    elif compiler.failures.get((name, depth.last_size), -1) >= depth.slack:
        raise NotLiftedError(theory)
    else:
        function, body = compiler.recurrences[name] = _define(compiler, theory, domains, relations)
        try:
            function.body = yield body
        except NotLiftedError:
            compiler.failures[name, depth.last_size] = depth.slack
            raise
    function = compiler.recurrences[name][0]
    arguments = tuple(merged.get(domain, (domain,)) for domain in domains)
    texts = (" + ".join(map(vocabulary.domain_text, argument)) for argument in arguments)
    text = f"f{function.number}({', '.join(texts)})"
    compiler.note(lambda: text)
    return compiler.build.make(Call, function, arguments)


def _define(
    compiler: Compiler, theory: Theory, domains: list[int], relations: list[int]
) -> tuple[Recurrence, Theory]:
    """A new function, and its body: a copy of the theory over domains of any size."""
    vocabulary, parameters = compiler.vocabulary, {}
    for place, domain in enumerate(domains, 1):
        kind = vocabulary.domains[whole(domain)].type
        label = f"{kind}{place}" if len(domains) > 1 else kind
        parameters[domain] = vocabulary.add_domain(Domain(label, kind), is_known=False)
    copies, markers = {}, frozenset[int]()
    for relation in relations:
        entry = vocabulary.relations[relation]
        homes = tuple(parameters[domain] for domain in entry.domains)
        copies[relation] = vocabulary.add_relation(entry._replace(domains=homes))
        markers |= entry.if_true.markers | entry.if_false.markers
    body = Theory(renumbered(theory, parameters, copies))
    compiler.bodies[body] = Recurrence(
        len(compiler.recurrences) + 1, tuple(parameters.values()), markers
    )
    return compiler.bodies[body], body


def merge(compiler: Compiler, theory: Theory) -> Steps:
    """Two domains that no clause tells apart any more are one again."""
    if theory not in compiler.bodies:
        return None
    vocabulary = compiler.vocabulary
    homes = [vocabulary.relations[relation].domains for relation in theory.relations]
    for kept, other in combinations(theory.domains, 2):
        if sum(kept in home for home in homes) != sum(other in home for home in homes):
            continue
        compiler.spend(theory, 2)
        joined = split(vocabulary, theory, other, []).theory
        again, pieces = split(vocabulary, joined, kept, [kept, other])
        is_close = len(again.clauses) == len(theory.clauses) and len(pieces) == len(homes)
        if (
            is_close
            and canonical(compiler, theory, True)[:2] == canonical(compiler, again, True)[:2]
        ):
            call = _call(compiler, joined, {kept: (kept, other)})
            return (yield from compiler.first_of(theory, [call]))
    return None


def _descend(compiler: Compiler, theory: Theory) -> bool:
    """Whether one more step that can enlarge the theory is allowed."""
    assert compiler.depth
    size = len(theory.domains), len(theory.relations), sum(len(c.literals) for c in theory.clauses)
    last_size, slack = compiler.depth
    compiler.depth = Depth(size, slack - (last_size is not None and size >= last_size))
    return compiler.depth.slack >= 0


def _needs_recursion(compiler: Compiler, theory: Theory) -> bool:
    return theory in compiler.bodies and not unary_relations(compiler.vocabulary, theory)


def domain_recursion(compiler: Compiler, theory: Theory) -> Steps:
    """Take one object out of a domain, in the hope of meeting this theory again."""
    if not _needs_recursion(compiler, theory):
        return None

    def peel(domain: int) -> Steps:
        if not _descend(compiler, theory):
            return None
        compiler.note(
            lambda: compiler.vocabulary.domain_text(domain), ("empty", "one object, and the rest")
        )
        empty = yield from divided(compiler, theory, domain, [])
        peeled = yield from divided(compiler, theory, domain, [without_one(domain), *objects(1)])
        return compiler.build.make(BySize, domain, (empty, peeled), True)

    return (yield from compiler.first_of(theory, map(peel, theory.domains)))


def clause_cut(compiler: Compiler, theory: Theory) -> Steps:
    """By inclusion and exclusion, "all F or all G" is "all F", plus "all G", less both."""
    if not _needs_recursion(compiler, theory):
        return None
    vocabulary, build = compiler.vocabulary, compiler.build

    def cut(clause: Clause, halves: tuple[Clause, Clause], shared: tuple[int, ...]) -> Steps:
        if not _descend(compiler, theory):
            return None
        # A switch enforces its half. The first alone weighs 1, the second alone 1, and both -1.
        homes, minus = tuple(clause.domains[v] for v in shared), build.constant(-1)
        shape = tuple(range(len(shared)))
        switches = [
            vocabulary.add_relation(Relation(name, homes, if_true, if_false, shape=shape))
            for name, if_true, if_false in (
                ("first", build.one, minus),
                ("second", minus, build.one),
            )
        ]
        parts = [(*h.literals, (s, False, shared)) for h, s in zip(halves, switches, strict=True)]
        parts.append(tuple((switch, True, shared) for switch in switches))
        clauses = (Clause(clause.domains, literals) for literals in parts)
        added = {without_variables(c, c.idle_variables) for c in clauses}
        return (yield Theory(theory.clauses - {clause} | added))

    return (
        yield from compiler.first_of(theory, (cut(*found) for found in islice(_cuts(theory), 1)))
    )


def _cuts(theory: Theory) -> Iterator[tuple[Clause, tuple[Clause, Clause], tuple[int, ...]]]:
    """Clauses whose halves share at most one variable, and otherwise use different domains."""
    for clause in sorted(theory.clauses):
        literals = clause.literals
        for size in range(1, len(literals) // 2 + 1) if len(literals) <= _MOST_CUT_LITERALS else ():
            for chosen in combinations(literals, size):
                halves = chosen, tuple(literal for literal in literals if literal not in chosen)
                ours, theirs = ({v for _, _, a in half for v in a} for half in halves)
                own, other = (
                    {clause.domains[v] for v in only} for only in (ours - theirs, theirs - ours)
                )
                if len(ours & theirs) < 2 and own and other and not own & other:
                    first, second = (Clause(clause.domains, half) for half in halves)
                    yield clause, (first, second), tuple(ours & theirs)
