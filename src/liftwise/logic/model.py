"""What a model declares: types, predicates and weighted rules."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias

from liftwise.errors import InputError, Source, suggest
from liftwise.logic.formulas import And, Formula, Naming, Variable, implies

Rational: TypeAlias = Fraction | int
Weights: TypeAlias = tuple[Rational, Rational]
"""Multipliers for an atom that is true, and for one that is false."""
Arguments: TypeAlias = tuple[str, ...]
Fact: TypeAlias = tuple[Weights, str, int]
"""An observation, with its file and line. A plain tuple, because there may be millions."""
Facts: TypeAlias = Mapping[str, Mapping[Arguments, Fact]]
"""By predicate, then by arguments."""

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,30}")


def integer_named(name: str) -> int | None:
    return int(name) if _INTEGER.fullmatch(name) else None


def log_size(number: Rational) -> float:
    """The log of the magnitude, also where a float would underflow."""
    size = abs(Fraction(number))
    if 1e-300 < size < 1e300:
        return math.log(size)
    return math.log(size.numerator) - math.log(size.denominator) if size else -math.inf


class Factor(NamedTuple):
    """The multiplier `scale * exp(exponent)`, held exactly."""

    scale: Rational = 1
    exponent: Rational = 0


class Objects:
    """Named objects in a fixed order. A range of integers, after a prefix, is never spelt out."""

    def __init__(
        self, names: Iterable[str] = (), integers: range = range(0), prefix: str = ""
    ) -> None:
        self.integers = integers
        self.prefix = prefix
        self.names = dict.fromkeys(names)
        if integers:
            self.names = dict.fromkeys(name for name in self.names if not self._in_range(name))

    def _in_range(self, name: str) -> bool:
        if not self.integers or not name.startswith(self.prefix):
            return False
        number = integer_named(name.removeprefix(self.prefix))
        return number is not None and number in self.integers

    def __contains__(self, name: str) -> bool:
        return name in self.names or self._in_range(name)

    def __iter__(self) -> Iterator[str]:
        yield from (f"{self.prefix}{number}" for number in self.integers)
        yield from self.names

    def __len__(self) -> int:
        return len(self.integers) + len(self.names)


@dataclass(frozen=True)
class Type:
    name: str
    source: Source
    objects: Objects = field(default_factory=Objects)
    size: int | None = None
    """The stated size, named objects included."""
    listed: bool = False
    """Whether the model lists objects in braces."""


class Order(NamedTuple):
    """How a predicate reads the one hidden linear order of its type. All n! orders count."""

    kind: Literal["linear", "predecessor", "circular"]
    """P(x, y) says that x is no later than y, or `distance` places before it, or that y is
    next after x around a circle."""
    distance: int = 1


@dataclass(frozen=True)
class Predicate:
    name: str
    types: tuple[str, ...]
    source: Source
    exactly_one: tuple[int, ...] = ()
    """Positions marked `!`: for each choice of the others, exactly one choice of these holds."""
    weights: Weights | None = None
    order: Order | None = None
    computed: bool = False
    """A closed table that stands for a function or a built-in. Replies do not mention it."""


@dataclass(frozen=True)
class Function:
    """Its values come from the evidence: facts under its name, with the value last."""

    name: str
    types: tuple[str, ...]
    result: str
    source: Source


@dataclass(frozen=True)
class Rule:
    """A formula for each grounding of its free variables: hard, or a factor where it is true."""

    formula: Formula
    source: Source
    factor: Factor | None = None
    where: Formula | None = None
    """Comparisons that pick out the groundings that exist."""
    per_constant: tuple[Variable, ...] = ()
    """Free variables marked `+`: learning gives each choice of their objects its own weight."""
    needs_weight: bool = False
    """Written with neither a weight nor a full stop. Until it is learned, its factor is one."""

    @property
    def constrained(self) -> Formula:
        """One formula for all groundings: the others hold if it is hard, and fail if it is soft."""
        if self.where is None:
            return self.formula
        return And((self.where, self.formula)) if self.factor else implies(self.where, self.formula)


@dataclass(frozen=True)
class Model:
    types: Mapping[str, Type]
    predicates: Mapping[str, Predicate]
    rules: tuple[Rule, ...] = ()
    closed: Mapping[str, bool] = field(default_factory=dict)
    """What the model says of unlisted atoms: false (True) or unknown (False)."""
    facts: Facts = field(default_factory=dict)
    """Evidence that the model's own file holds."""
    naming: Naming = "lower"
    functions: Mapping[str, Function] = field(default_factory=dict)
    as_alchemy: bool = False
    """Whether weights are divided among clauses, and doubtful predicates are closed."""

    def predicate(self, name: str, source: Source) -> Predicate:
        """Look a predicate up; another letter case is accepted where it is unambiguous."""
        if name in self.predicates:
            return self.predicates[name]
        alike = [known for known in self.predicates if known.casefold() == name.casefold()]
        if len(alike) == 1:
            return self.predicates[alike[0]]
        if name in self.functions:
            fix = f"Use its value as an argument, or compare it, as in y = {name}(x)."
            raise InputError(f"{name} is a function, not a predicate", source, fix)
        fix = suggest(name, self.predicates, "Check its spelling, or add it to the model.")
        raise InputError(f"unknown predicate {name}", source, fix)

    def function(self, name: str, source: Source) -> Function:
        if name in self.functions:
            return self.functions[name]
        if name in self.predicates:
            fix = "An atom has no value to use as a term; hybrid formulas are not supported."
            raise InputError(f"{name} is a predicate, not a function", source, fix)
        fix = suggest(name, self.functions, f"Declare it, as in: person {name}(person)")
        raise InputError(f"unknown function {name}", source, fix)

    def columns(self, name: str) -> tuple[str, ...]:
        """The types in a fact about a predicate or a function."""
        if function := self.functions.get(name):
            return *function.types, function.result
        return self.predicates[name].types


def check_arity(predicate: Predicate | Function, found: int, source: Source) -> None:
    expected = len(predicate.types)
    if found != expected:
        raise InputError(
            f"{predicate.name} takes {expected} argument{'s' * (expected != 1)}, not {found}",
            source,
            f"It is declared at {predicate.source}",
        )
