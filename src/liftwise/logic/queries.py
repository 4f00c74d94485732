"""The questions that `query` answers."""

from dataclasses import dataclass

from liftwise.errors import Source
from liftwise.logic.formulas import Atom, Formula, Variable
from liftwise.logic.model import Predicate


@dataclass(frozen=True)
class Query:
    """The probability of a formula, for each grounding of its free variables."""

    formula: Formula
    source: Source
    by_name: bool = False
    """Asked as a bare predicate name, which skips the atoms that evidence fixes."""

    @staticmethod
    def of_predicate(predicate: Predicate, source: Source) -> "Query":
        terms = tuple(Variable(f"x{i}", name) for i, name in enumerate(predicate.types))
        return Query(Atom(predicate.name, terms), source, by_name=True)
