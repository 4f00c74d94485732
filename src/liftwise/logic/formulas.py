"""First-order formulas over typed terms, and the walks that everything else builds on."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    type: str = ""  # Readers leave types empty; `typecheck` fills them in.


@dataclass(frozen=True, slots=True)
class Constant:
    name: str
    type: str = ""


@dataclass(frozen=True, slots=True)
class Call:
    """A known function or a built-in, applied. `pose` removes these, so no engine sees one."""

    name: str
    terms: tuple[Term, ...]
    type: str = ""  # It stays empty for a built-in, and for a constant given to one.


Term: TypeAlias = Variable | Constant | Call


@dataclass(frozen=True, slots=True)
class Atom:
    predicate: str
    terms: tuple[Term, ...] = ()


@dataclass(frozen=True, slots=True)
class Among:
    """The first term equals one of the others: both `x = y` and `x in {A, B}`."""

    terms: tuple[Term, ...]


@dataclass(frozen=True, slots=True)
class Not:
    body: Formula


@dataclass(frozen=True, slots=True)
class And:
    parts: tuple[Formula, ...]


@dataclass(frozen=True, slots=True)
class Or:
    parts: tuple[Formula, ...]


@dataclass(frozen=True, slots=True)
class Iff:
    parts: tuple[Formula, ...]  # Always two.


@dataclass(frozen=True, slots=True)
class Exists:
    """The only plain quantifier: `forall` builds its dual."""

    variables: tuple[Variable, ...]
    body: Formula


class Bounds(NamedTuple):
    """The integers from `least` to `most`. None is no bound."""

    least: int | None = None
    most: int | None = None

    def holds(self, value: int) -> bool:
        return self.clipped(value, value) is not None

    def clipped(self, low: int, high: int) -> tuple[int, int] | None:
        """The ends of the part that lies from `low` to `high`, if there is one."""
        low = low if self.least is None else max(low, self.least)
        high = high if self.most is None else min(high, self.most)
        return (low, high) if low <= high else None

    def less(self, amount: int) -> Bounds:
        return Bounds(*(None if end is None else end - amount for end in self))

    def outside(self) -> list[Bounds]:
        below = [] if self.least is None else [Bounds(None, self.least - 1)]
        return below + ([] if self.most is None else [Bounds(self.most + 1, None)])


def sum_range(ends: Sequence[int]) -> tuple[int, int]:
    """The least and the greatest sum of terms that each lie between zero and their end."""
    return sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends)


@dataclass(frozen=True, slots=True)
class Counting:
    """A weighted sum of numbers of witnesses lies within bounds.

    `EXIST=2 y F(x, y)` has one part. In `2 * |P| + |Q| <= 9`, each size is a part.
    """

    parts: tuple[Formula, ...]
    """Each is an `Exists`, which here stands for the number of its witnesses."""
    coefficients: tuple[int, ...]
    bounds: Bounds | None
    """None in a query for the distribution of the sum."""

    def terms(self) -> Iterator[tuple[int, Exists]]:
        for coefficient, part in zip(self.coefficients, self.parts, strict=True):
            assert isinstance(part, Exists)
            yield coefficient, part


Formula: TypeAlias = Atom | Among | Not | And | Or | Iff | Exists | Counting

Naming: TypeAlias = Literal["lower", "capital", "letter"]
"""Which names a language takes for variables: those that start in lower case, those that start
with a capital, or single capitals."""

TRUE = And(())
FALSE = Or(())


def negate(formula: Formula) -> Formula:
    return formula.body if isinstance(formula, Not) else Not(formula)


def implies(condition: Formula, consequence: Formula) -> Formula:
    return Or((negate(condition), consequence))


def forall(variables: Iterable[Variable], body: Formula) -> Formula:
    return Not(Exists(tuple(variables), negate(body)))


def compare(parts: Iterable[tuple[int, Formula]], sign: str, bound: int) -> Formula:
    """A weighted sum of counts, compared with a number by one of = != < <= > >=."""
    bounds = {
        "=": Bounds(bound, bound),
        "!=": Bounds(bound, bound),
        "<": Bounds(None, bound - 1),
        "<=": Bounds(None, bound),
        ">": Bounds(bound + 1, None),
        ">=": Bounds(bound, None),
    }[sign]
    coefficients, counted = zip(*parts, strict=True)
    formula = Counting(counted, coefficients, bounds)
    return Not(formula) if sign == "!=" else formula


def size_of(name: str) -> Formula:
    """`|name|` as a part of a `Counting`. `typecheck` supplies the variables."""
    return Exists((), Atom(name))


def as_literal(formula: Formula) -> tuple[Atom, bool] | None:
    """The atom and its sign, if the formula is one literal."""
    positive = True
    while isinstance(formula, Not):
        formula, positive = formula.body, not positive
    return (formula, positive) if isinstance(formula, Atom) else None


def children(formula: Formula) -> tuple[Formula, ...]:
    if isinstance(formula, And | Or | Iff | Counting):
        return formula.parts
    if isinstance(formula, Not | Exists):
        return (formula.body,)
    return ()


def rebuild(formula: Formula, change: Callable[[Formula], Formula]) -> Formula:
    """The formula with `change` applied to each of its children."""
    if isinstance(formula, And | Or | Iff | Counting):
        return replace(formula, parts=tuple([change(part) for part in formula.parts]))
    if isinstance(formula, Not | Exists):
        return replace(formula, body=change(formula.body))
    return formula


def subformulas(formula: Formula) -> Iterator[Formula]:
    """The formula and all its parts, in reading order."""
    pending = [formula]
    while pending:
        part = pending.pop()
        yield part
        pending.extend(reversed(children(part)))


def predicates_in(formula: Formula) -> set[str]:
    return {part.predicate for part in subformulas(formula) if isinstance(part, Atom)}


def subterms(terms: Sequence[Term]) -> Sequence[Term]:
    """The terms and all that they are applied to, in reading order."""
    found: list[Term] = []
    for term in terms:
        found.append(term)
        if isinstance(term, Call):
            found += subterms(term.terms)
    return found


def terms_in(formula: Formula) -> Iterator[Term]:
    for part in subformulas(formula):
        if isinstance(part, Atom | Among):
            yield from subterms(part.terms)


def calls_in(formula: Formula) -> list[Call]:
    return [term for term in terms_in(formula) if isinstance(term, Call)]


def constants_in(formula: Formula) -> Iterator[Constant]:
    """The objects that a typed formula names, which the 1 in `i + 1` is not."""
    return (term for term in terms_in(formula) if isinstance(term, Constant) and term.type)


def variables_in(terms: Sequence[Term]) -> tuple[Variable, ...]:
    return tuple(dict.fromkeys(t for t in subterms(terms) if isinstance(t, Variable)))


def free_variables(formula: Formula) -> tuple[Variable, ...]:
    """The free variables, in order of first appearance."""
    if isinstance(formula, Atom | Among):
        return variables_in(formula.terms)
    bound = formula.variables if isinstance(formula, Exists) else ()
    found = [variable for part in children(formula) for variable in free_variables(part)]
    return tuple(variable for variable in dict.fromkeys(found) if variable not in bound)


def width(formula: Formula) -> int:
    """The most variables that any part of the formula has free at once."""
    return max(len(free_variables(part)) for part in subformulas(formula))


def substitute(formula: Formula, binding: Mapping[Variable, Term]) -> Formula:
    """Replace free variables. The new terms must not be variables that the formula binds."""
    if isinstance(formula, Atom | Among):
        return replace(formula, terms=tuple([_bound(term, binding) for term in formula.terms]))
    if isinstance(formula, Exists):
        binding = {old: new for old, new in binding.items() if old not in formula.variables}
    return rebuild(formula, lambda part: substitute(part, binding))


def _bound(term: Term, binding: Mapping[Variable, Term]) -> Term:
    if isinstance(term, Call):
        return replace(term, terms=tuple([_bound(inner, binding) for inner in term.terms]))
    return binding.get(term, term) if isinstance(term, Variable) else term


def pattern_of(formula: Formula) -> Formula:
    """The formula with standard names for its variables, so that variants are equal."""

    def renamed(part: Formula, names: Mapping[Variable, Term]) -> Formula:
        if isinstance(part, Atom | Among):
            return substitute(part, names)
        if isinstance(part, Exists):
            fresh = {
                v: Variable(f" {len(names) + i}", v.type) for i, v in enumerate(part.variables)
            }
            return Exists(tuple(fresh.values()), renamed(part.body, {**names, **fresh}))
        return rebuild(part, lambda child: renamed(child, names))

    return renamed(
        formula, {v: Variable(f" {i}", v.type) for i, v in enumerate(free_variables(formula))}
    )


def is_variable(name: str, naming: Naming) -> bool:
    if naming == "lower":
        return name[0].islower()
    return name[0].isupper() and (naming == "capital" or len(name) == 1)


_BARE_NAME = re.compile(r"-\d+|\w[\w'-]*")


def constant_text(name: str, naming: Naming = "lower") -> str:
    """The name as a model file spells it, quoted where it would not read back as a constant."""
    if _BARE_NAME.fullmatch(name) and not is_variable(name, naming) and name[0] != "_":
        return name
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def are_bare(names: Sequence[str], naming: Naming) -> bool:
    """A quick test that many names are surely spelt as they are."""
    name = rf"[{'A-Z' if naming == 'lower' else 'a-z'}0-9][\w'-]*+"
    return re.fullmatch(f"(?:{name}\n)*+{name}", "\n".join(names)) is not None


def atom_text(predicate: str, arguments: Iterable[str]) -> str:
    """An atom, from arguments that are already spelt."""
    inside = ",".join(arguments)
    return f"{predicate}({inside})" if inside else predicate
