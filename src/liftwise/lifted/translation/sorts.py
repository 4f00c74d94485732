"""Give argument positions that no variable links their own copy of their type.

In `S(x, m) v !S(y, m)`, nothing compares a first argument with a second. With separate copies,
the diagonal S(a, a) is no special case, and the rules for many variables have far less to split.
"""

from collections.abc import Hashable
from dataclasses import replace

from liftwise.lifted.theory import connected_parts
from liftwise.lifted.translation.encoding import Encoding, OpenClause
from liftwise.logic.formulas import Among, Atom, Variable
from liftwise.logic.problem import Problem

_COPY = " "  # No name of a user's type has a space.


def base_type(sort: str) -> str:
    return sort.partition(_COPY)[0]


def separate_sorts(problem: Problem, encoding: Encoding) -> Problem:
    """Retype the encoding, and return the problem with the copies among its types."""
    has_many = any(len(clause.variables) > 2 for clause in encoding.clauses)
    if not has_many or encoding.tallies or problem.order_types():
        return problem
    numbers: dict[Hashable, int] = {}
    places = [
        (name, i) for name, symbol in encoding.symbols.items() for i in range(len(symbol.types))
    ]
    links = [[numbers.setdefault(place, len(numbers))] for place in places]
    for index, clause in enumerate(encoding.clauses):
        for atom, _ in clause.literals:
            variables = [
                (i, numbers.setdefault((index, t), len(numbers)))
                for i, t in enumerate(atom.terms)
                if isinstance(t, Variable)
            ]
            if isinstance(atom, Among):
                links.append([number for _, number in variables])
            else:
                links += [[numbers[atom.predicate, i], number] for i, number in variables]
    components = {
        key: c
        for c, part in enumerate(connected_parts(links))
        for link in part
        for key in links[link]
    }
    copies: dict[str, list[int]] = {name: [] for name in problem.populations}

    def sort(type_name: str, key: Hashable) -> str:
        component, known = components[numbers[key]], copies[type_name]
        if type_name in encoding.expanded:
            return type_name
        known += [] if component in known else [component]
        return f"{type_name}{_COPY}{copy + 1}" if (copy := known.index(component)) else type_name

    def retyped(index: int, atom: Atom | Among) -> Atom | Among:
        keys = [
            (index, t) if isinstance(atom, Among) else (atom.predicate, i)
            for i, t in enumerate(atom.terms)
        ]
        terms = (
            replace(t, type=sort(t.type, key)) for t, key in zip(atom.terms, keys, strict=True)
        )
        return replace(atom, terms=tuple(terms))

    encoding.clauses = [
        OpenClause(
            tuple((retyped(index, atom), sign) for atom, sign in clause.literals), clause.source
        )
        for index, clause in enumerate(encoding.clauses)
    ]
    for name, symbol in encoding.symbols.items():
        symbol.types = tuple(sort(type_name, (name, i)) for i, type_name in enumerate(symbol.types))
    extra = {
        f"{t}{_COPY}{copy + 1}": problem.populations[t]
        for t in copies
        for copy in range(1, len(copies[t]))
    }
    return replace(problem, populations={**problem.populations, **extra})
