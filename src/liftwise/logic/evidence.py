"""Observed atoms, each with the line that gave it."""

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


class Evidence:
    """Collects facts from any number of files."""

    def __init__(self, facts: Facts) -> None:
        self.facts = {predicate: dict(table) for predicate, table in facts.items()}

    def add(self, predicate: str, arguments: Arguments, fact: Fact) -> None:
        table = self.facts.setdefault(predicate, {})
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
