"""First-order formulas over typed terms, and the walks that everything else builds on."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    type: str = ""  # Readers leave types empty; `typecheck` fills them in.


@dataclass(frozen=True, slots=True)
class Constant:
    name: str
    type: str = ""


Term: TypeAlias = Variable | Constant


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


Formula: TypeAlias = Atom | Among | Not | And | Or | Iff | Exists

TRUE = And(())
FALSE = Or(())


def negate(formula: Formula) -> Formula:
    return formula.body if isinstance(formula, Not) else Not(formula)


def implies(condition: Formula, consequence: Formula) -> Formula:
    return Or((negate(condition), consequence))


def forall(variables: Iterable[Variable], body: Formula) -> Formula:
    return Not(Exists(tuple(variables), negate(body)))


def as_literal(formula: Formula) -> tuple[Atom, bool] | None:
    """The atom and its sign, if the formula is one literal."""
    positive = True
    while isinstance(formula, Not):
        formula, positive = formula.body, not positive
    return (formula, positive) if isinstance(formula, Atom) else None


def children(formula: Formula) -> tuple[Formula, ...]:
    if isinstance(formula, And | Or | Iff):
        return formula.parts
    if isinstance(formula, Not | Exists):
        return (formula.body,)
    return ()


def rebuild(formula: Formula, change: Callable[[Formula], Formula]) -> Formula:
    """The formula with `change` applied to each of its children."""
    if isinstance(formula, And | Or | Iff):
        return type(formula)(tuple([change(part) for part in formula.parts]))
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


def constants_in(formula: Formula) -> Iterator[Constant]:
    for part in subformulas(formula):
        if isinstance(part, Atom | Among):
            yield from (term for term in part.terms if isinstance(term, Constant))


def free_variables(formula: Formula) -> tuple[Variable, ...]:
    """The free variables, in order of first appearance."""
    if isinstance(formula, Atom | Among):
        return tuple(dict.fromkeys(t for t in formula.terms if isinstance(t, Variable)))
    bound = formula.variables if isinstance(formula, Exists) else ()
    found = [variable for part in children(formula) for variable in free_variables(part)]
    return tuple(variable for variable in dict.fromkeys(found) if variable not in bound)


def substitute(formula: Formula, binding: Mapping[Variable, Term]) -> Formula:
    """Replace free variables. The new terms must not be variables that the formula binds."""
    if isinstance(formula, Atom | Among):
        terms = (binding.get(t, t) if isinstance(t, Variable) else t for t in formula.terms)
        return replace(formula, terms=tuple(terms))
    if isinstance(formula, Exists):
        binding = {old: new for old, new in binding.items() if old not in formula.variables}
    return rebuild(formula, lambda part: substitute(part, binding))


_BARE_NAME = re.compile(r"-\d+|\w[\w'-]*")


def constant_text(name: str) -> str:
    """The name as a model file spells it, quoted where it would not read back as a constant."""
    if _BARE_NAME.fullmatch(name) and not name[0].islower() and name[0] != "_":
        return name
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def atom_text(predicate: str, arguments: Iterable[str]) -> str:
    """An atom, from arguments that are already spelt."""
    inside = ",".join(arguments)
    return f"{predicate}({inside})" if inside else predicate
