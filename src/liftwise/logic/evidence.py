"""Observed atoms, each with the line that gave it."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping

from liftwise.errors import InputError, Source
from liftwise.logic.formulas import atom_text, constant_text
from liftwise.logic.model import Arguments, Fact, Facts, Weights

# An observation multiplies the two weights of its atom.
IS_TRUE: Weights = (1, 0)
IS_FALSE: Weights = (0, 1)
IS_UNKNOWN: Weights = (1, 1)


def combine(first: Weights, second: Weights) -> Weights:
    return first[0] * second[0], first[1] * second[1]


def fact_source(predicate: str, arguments: Arguments, fact: Fact) -> Source:
    (if_true, if_false), file, line = fact
    mark = "!" if not if_true else "?" if if_true and if_false else ""
    return Source(file, line, mark + atom_text(predicate, map(constant_text, arguments)))


def add_fact(
    table: dict[Arguments, Fact], predicate: str, arguments: Arguments, fact: Fact
) -> None:
    earlier = table.setdefault(arguments, fact)
    if earlier is not fact:
        weights = combine(earlier[0], fact[0])
        if weights == (0, 0):
            raise InputError(
                f"this fact contradicts {fact_source(predicate, arguments, earlier)}",
                fact_source(predicate, arguments, fact),
                "Remove one of the two.",
            )
        decisive = earlier if 0 in earlier[0] else fact
        table[arguments] = (weights, *decisive[1:])


class FactTable(Mapping[Arguments, Fact]):
    """Facts about one predicate, held so that these questions need not visit each of them."""

    @abstractmethod
    def column(self, position: int) -> Iterable[str]: ...

    @abstractmethod
    def distinct_links(self, position: int) -> int:
        """About how many objects in one argument differ in what they are listed with."""

    @abstractmethod
    def first_doubtful(self) -> Fact | None: ...

    @abstractmethod
    def first_soft(self) -> tuple[Arguments, Fact] | None: ...


def column(table: Mapping[Arguments, Fact], position: int) -> Iterable[str]:
    """The names in one argument, in order of appearance, perhaps with repeats."""
    if isinstance(table, FactTable):
        return table.column(position)
    return (arguments[position] for arguments in table)


def first_doubtful(table: Mapping[Arguments, Fact]) -> Fact | None:
    """A false or soft fact, if there is one."""
    if isinstance(table, FactTable):
        return table.first_doubtful()
    return next((fact for fact in table.values() if fact[0] not in (IS_TRUE, IS_UNKNOWN)), None)


def first_soft(table: Mapping[Arguments, Fact]) -> tuple[Arguments, Fact] | None:
    if isinstance(table, FactTable):
        return table.first_soft()
    soft = (item for item in table.items() if 0 not in item[1][0] and item[1][0] != IS_UNKNOWN)
    return next(soft, None)


class Evidence:
    """Collects facts from any number of files."""

    def __init__(self, facts: Facts) -> None:
        self.facts = {predicate: dict(table) for predicate, table in facts.items()}

    def add(self, predicate: str, arguments: Arguments, fact: Fact) -> None:
        add_fact(self.facts.setdefault(predicate, {}), predicate, arguments, fact)
