"""Decide which objects each type holds, from the model, the evidence and the options."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat

from liftwise.errors import InputError, Source, suggest
from liftwise.limits import MAX_OBJECTS
from liftwise.logic.evidence import column, fact_source
from liftwise.logic.formulas import TRUE, Formula, constant_text, constants_in
from liftwise.logic.model import Arguments, Fact, Facts, Model, Objects, Type

_UNNAMED = "\0"  # No reader lets this character into a name.


@dataclass(frozen=True)
class Population:
    size: int
    objects: Objects
    """The named objects; the other `size - len(objects)` have no names."""
    added: tuple[str, ...] = ()
    """Objects that enlarged a type that the model lists."""

    @property
    def unnamed(self) -> int:
        return self.size - len(self.objects)

    def everybody(self) -> list[str]:
        """Every object of a small type, with stand-ins for the unnamed."""
        return [*self.objects, *map(stand_in, range(self.unnamed))]


def stand_in(number: int) -> str:
    """A handle on one of the unnamed objects of a type, counting from zero."""
    return f"{_UNNAMED}{number}"


def stand_in_number(name: str) -> int | None:
    return int(name[1:]) if name.startswith(_UNNAMED) else None


def display_name(name: str) -> str:
    """Unnamed objects of a type show as _1, _2 and so on, and are distinct."""
    number = stand_in_number(name)
    return name if number is None else f"_{number + 1}"


def settle_populations(
    model: Model,
    facts: Facts,
    asked: Sequence[tuple[Formula, Source]],
    sizes: Mapping[str, int],
) -> dict[str, Population]:
    for name, size in sizes.items():
        source = Source("--domain", 0, f"{name}={size}")
        if name not in model.types:
            fix = suggest(name, model.types, f"The types are: {', '.join(model.types)}.")
            raise InputError(f"unknown type {name}", source, fix)
        if not isinstance(size, int) or not 0 <= size <= MAX_OBJECTS:
            raise InputError(f"the size of {name} must be an integer from 0 to 10^18", source)
    rosters = {name: _Roster(model, kind, sizes.get(name)) for name, kind in model.types.items()}
    for rule in model.rules:
        for constant in constants_in(rule.formula):
            rosters[constant.type].admit(constant.name, rule.source, may_enlarge=True)
    for predicate, table in facts.items():
        for position, type_name in enumerate(model.columns(predicate)):
            sources = _sources(model, predicate, facts, position)
            rosters[type_name].admit_all(column(table, position), sources)
    for rule in model.rules:
        for constant in constants_in(rule.where or TRUE):
            rosters[constant.type].expect(constant.name, rule.source, rosters.values())
    for formula, source in asked:
        for constant in constants_in(formula):
            rosters[constant.type].admit(constant.name, source, may_enlarge=False)
    return {name: roster.population() for name, roster in rosters.items()}


def value_source(function: str, row: Arguments, fact: Fact) -> Source:
    """The line that gives a value of a function."""
    *arguments, value = map(constant_text, row)
    return Source(*fact[1:], f"{value} = {function}({','.join(arguments)})")


def _sources(model: Model, name: str, facts: Facts, position: int) -> Iterator[tuple[str, Source]]:
    locate = value_source if name in model.functions else fact_source
    for arguments, fact in facts[name].items():
        yield arguments[position], locate(name, arguments, fact)


class _Roster:
    """The objects of one type, as constants turn up."""

    def __init__(self, model: Model, kind: Type, size: int | None) -> None:
        if kind.objects.prefix and size is not None:
            # These names are made from the size, so they follow it.
            kind = replace(kind, objects=Objects((), range(size), kind.objects.prefix))
        self.kind = kind
        self.new: dict[str, None] = {}
        self.size = kind.size if size is None else size
        if self.size is not None and self.size < len(kind.objects):
            raise InputError(
                f"{kind.name} names {len(kind.objects)} objects, so its size cannot be {self.size}",
                kind.source,
                f"Give {kind.name} a size of at least {len(kind.objects)}, or name fewer objects.",
            )
        is_value = any(
            predicate.types[position] == kind.name
            for predicate in model.predicates.values()
            for position in predicate.exactly_one
        )
        if self.size is None and (kind.objects.integers or (kind.listed and is_value)):
            self.size = len(kind.objects)

    def _room(self) -> int:
        return (MAX_OBJECTS if self.size is None else self.size) - len(self.kind.objects)

    def admit(self, name: str, source: Source, may_enlarge: bool) -> None:
        if self.knows(name):
            return
        if len(self.new) >= self._room() or (self.size is None and not may_enlarge):
            size = len(self.population().objects)
            known = islice(chain(self.kind.objects, self.new), 10_000)
            enlarge = f"Add it to the type, or make room with --domain {self.kind.name}={size + 1}."
            raise InputError(
                f"{constant_text(name)} is not one of the {size} objects of type {self.kind.name}",
                source,
                f"{suggest(name, known, '')} {enlarge}".strip(),
            )
        self.new[name] = None

    def knows(self, name: str) -> bool:
        return name in self.new or name in self.kind.objects

    def expect(self, name: str, source: Source, rosters: Iterable["_Roster"]) -> None:
        """A constraint makes no objects: a misspelt one would silently constrain nothing."""
        if not self.knows(name):
            homes = [roster.kind.name for roster in rosters if roster.knows(name)]
            known = islice(chain(self.kind.objects, self.new), 10_000)
            fix = suggest(name, known, f"List it in the braces of {self.kind.name}.")
            raise InputError(
                f"the constraint names {constant_text(name)}, "
                f"which is not an object of type {self.kind.name}",
                source,
                f"It is of type {homes[0]}." if homes else fix,
            )

    def admit_all(self, names: Iterable[str], located: Iterable[tuple[str, Source]]) -> None:
        """Admit a column of evidence in bulk; `located` is read only to report an error."""
        if self.kind.objects:
            names = (name for name in dict.fromkeys(names) if name not in self.kind.objects)
        together = self.new.copy()
        together.update(zip(names, repeat(None)))
        if len(together) > self._room():
            for name, source in located:
                self.admit(name, source, may_enlarge=True)
        self.new = together

    def population(self) -> Population:
        listed = self.kind.objects
        objects = Objects(chain(listed.names, self.new), listed.integers, listed.prefix)
        if self.size is not None:
            return Population(self.size, objects)
        return Population(len(objects), objects, tuple(self.new) if self.kind.listed else ())
