"""Turn formulas into joins, and quantified formulas into relations of gates."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from liftwise.errors import UnansweredError
from liftwise.ground.grounding.builder import LARGEST_SUM, Builder
from liftwise.ground.grounding.joins import Condition, Database, Matches, Relation, variables_of
from liftwise.ground.network import FALSE, TRUE
from liftwise.limits import Budget
from liftwise.logic.arrays import Integers, distinct_rows
from liftwise.logic.formulas import (
    Among,
    Atom,
    Bounds,
    Counting,
    Exists,
    Formula,
    Variable,
    free_variables,
    pattern_of,
)
from liftwise.logic.paths import MOST_PATHS, path_count, paths, shallow
from liftwise.logic.problem import Problem

_JOIN_COST = 1000  # In rows: what it takes to plan a query.
_ROWS_PER_STEP = 100  # DuckDB streams about this many rows in a microsecond.


class Piece(NamedTuple):
    """The groundings of a conjunction, each counted `power` times."""

    conditions: list[Condition]
    power: int


class Groundings:
    def __init__(
        self,
        problem: Problem,
        relations: Mapping[str, Relation],
        database: Database,
        builder: Builder,
        budget: Budget,
    ) -> None:
        self._problem, self._relations = problem, relations
        self._database, self._builder, self._budget = database, builder, budget
        self._derived: dict[Formula, Relation] = {}

    def ways(self, variables: Sequence[Variable]) -> int:
        return prod(self._problem.size(variable.type) for variable in variables)

    def where_false(
        self, formula: Formula, counted: Sequence[Variable], guard: Sequence[Condition]
    ) -> list[Piece]:
        """Conjunctions that hold just where the formula does not."""
        formula = shallow(formula)
        if path_count(formula, False) > MOST_PATHS:
            formula = Exists((), formula)
        return self._pieces(self._conjunctions(formula, False, guard), counted, 1)

    def number_true(
        self,
        formula: Formula,
        counted: Sequence[Variable],
        kept: Sequence[Variable],
        guard: Sequence[Condition] = (),
    ) -> tuple[int, list[Piece]]:
        """For each value of `kept`, the number of true groundings is a constant plus the pieces."""
        formula, options = shallow(formula), []
        for sign in (True, False):
            if path_count(formula, sign) <= MOST_PATHS:
                pieces = self._pieces(self._conjunctions(formula, sign, guard), counted, sign or -1)
                pieces = [part for piece in pieces for part in self._sparse(piece, counted, kept)]
                cost = sum(_JOIN_COST + self._database.forecast(p.conditions, kept) for p in pieces)
                options.append((cost, 0 if sign else self.ways(counted), pieces))
        return min(options, key=lambda option: option[0])[1:]

    def _conjunctions(
        self, formula: Formula, sign: bool, guard: Sequence[Condition]
    ) -> Iterator[list[Condition]]:
        for path in paths(formula, sign):
            yield [*guard, *(self.condition(leaf, side) for leaf, side in path.items())]

    def _pieces(
        self, conjunctions: Iterator[list[Condition]], counted: Sequence[Variable], power: int
    ) -> list[Piece]:
        """A variable that a conjunction does not use only multiplies its count."""
        pieces = []
        for conditions in conjunctions:
            used = variables_of(conditions, ())
            if ways := self.ways([variable for variable in counted if variable not in used]):
                pieces.append(Piece(conditions, power * ways))
        return pieces

    def _sparse(
        self, piece: Piece, counted: Sequence[Variable], kept: Sequence[Variable]
    ) -> list[Piece]:
        """Count the rows that a table lacks as all rows less those that it has, where cheaper."""
        cost = self._database.forecast(piece.conditions, kept)
        for condition in piece.conditions:
            if not condition.holds_unlisted or (condition.sign and not condition.relation):
                continue
            others = [other for other in piece.conditions if other is not condition]
            if self._database.forecast(others, kept) + _JOIN_COST < cost // 4:
                used = [v for v in variables_of(piece.conditions, ()) if v in counted]
                parts = self._pieces(iter([others]), used, piece.power)
                opposite = condition._replace(sign=not condition.sign)
                parts.append(Piece([*others, opposite], -piece.power))
                return [small for part in parts for small in self._sparse(part, counted, kept)]
        return [piece]

    def matches(self, conditions: Sequence[Condition], kept: Sequence[Variable]) -> Matches:
        rows = self._database.forecast(conditions, kept)
        self._budget.forecast(rows // _ROWS_PER_STEP, "grounding")
        open_ones = [part for part in conditions if part.relation and part.relation.open]
        width = len(open_ones) + 1
        self._builder.reserve(width * min(rows, self.ways(variables_of(open_ones, kept))))
        # The forecast falls short where a few objects have most of the links.
        found = self._database.join(conditions, kept, self._builder.room // width + 1)
        self._builder.reserve(width * len(found.counts))
        return found

    def condition(self, leaf: Formula, sign: bool) -> Condition:
        if isinstance(leaf, Among):
            return Condition(None, leaf.terms, sign)
        if isinstance(leaf, Atom):
            return Condition(self._relations[leaf.predicate], leaf.terms, sign)
        if (pattern := pattern_of(leaf)) not in self._derived:
            counting = leaf if isinstance(leaf, Counting) else Counting((leaf,), (1,), Bounds(1))
            self._derived[pattern] = self._database.add(*self.count_gates(counting)[:3])
        return Condition(self._derived[pattern], free_variables(leaf), sign)

    def count_gates(self, formula: Counting) -> tuple[list[Integers], Integers, int, int]:
        """The rows that have witnesses, their literals, the others' literal, and their sum."""
        kept, base, reach = free_variables(formula), 0, 0
        rows = [np.zeros((len(kept) + 2, 0), np.int64)]
        for coefficient, part in formula.terms():
            constant, pieces = self.number_true(part.body, part.variables, kept)
            base += coefficient * constant
            for conditions, power in pieces:
                found = self.matches(conditions, kept)
                reach += abs(coefficient * power) * int(found.counts.sum())
                if reach >= LARGEST_SUM:
                    raise UnansweredError("a ground count must stay below 10^15")
                if len(found.counts):
                    literals = self._builder.conjunctions(found.literals)
                    amounts = found.counts * (coefficient * power)
                    rows.append(np.stack([*found.kept, literals, amounts]))
        *columns, literals, amounts = np.concatenate(rows, axis=1)
        firsts, gates = distinct_rows(columns, len(literals))
        bounds = formula.bounds and formula.bounds.less(base)
        literals = self._builder.thresholds(gates, literals, amounts, bounds)
        unlisted = TRUE if bounds and bounds.holds(0) else FALSE
        listed = literals[: len(firsts)] if bounds else literals
        return [column[firsts] for column in columns], listed, unlisted, base

    def table(self, condition: Condition) -> Integers:
        """The ground literal for each value of the condition's variables, the last the fastest."""
        variables = condition.variables
        self._builder.reserve(self.ways(variables))
        table = np.full([self._problem.size(variable.type) for variable in variables], FALSE)
        found = self.matches([condition], variables)
        if len(found.counts):
            literals = self._builder.conjunctions(found.literals)
            table[tuple(found.kept)] = literals if variables else literals[0]
        return table.ravel()
