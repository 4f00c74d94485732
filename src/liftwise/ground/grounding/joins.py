"""Find the groundings of a conjunction that the evidence allows, by one join in DuckDB.

Objects are numbers here, so no text of a user's reaches SQL.
"""

import threading
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import duckdb
import numpy as np

from liftwise.errors import UnansweredError
from liftwise.ground.network import FALSE, TRUE
from liftwise.ground.numbering import Numbering
from liftwise.limits import Budget
from liftwise.logic.arrays import Integers, sorted_rows
from liftwise.logic.formulas import Term, Variable


class Relation(NamedTuple):
    """A table with a column for each argument, and the ground literal of each row."""

    table: str
    unlisted: int | None
    """TRUE or FALSE; None if every row is listed."""
    true: int
    false: int
    open: int
    """How many rows there are of each kind."""


class Condition(NamedTuple):
    relation: Relation | None
    """None says that the first term equals one of the others."""
    terms: tuple[Term, ...]
    sign: bool

    @property
    def variables(self) -> list[Variable]:
        return [term for term in dict.fromkeys(self.terms) if isinstance(term, Variable)]

    @property
    def holds_unlisted(self) -> bool:
        """Such a condition can only filter rows, where others supply them."""
        return self.relation is None or self.relation.unlisted == (TRUE if self.sign else FALSE)


class Matches(NamedTuple):
    kept: list[Integers]
    """A column for each variable that was asked for."""
    literals: Integers
    """A row of ground literals that must all hold."""
    counts: Integers
    """How many groundings each row stands for."""


def variables_of(conditions: Sequence[Condition], kept: Sequence[Variable]) -> list[Variable]:
    return list(dict.fromkeys([*kept, *(v for part in conditions for v in part.variables)]))


class Database:
    def __init__(self, numbering: Numbering, budget: Budget) -> None:
        self._numbering, self._budget = numbering, budget
        self._tables = 0
        memory = f"{max(min(budget.megabytes, 1e9), 100):.0f}MB"
        self._connection = duckdb.connect(config={"memory_limit": memory, "temp_directory": ""})
        self._connection.execute("SET enable_progress_bar = false")

    def close(self) -> None:
        self._connection.close()

    def add(
        self, columns: Sequence[Integers], literals: Integers, unlisted: int | None
    ) -> Relation:
        if unlisted is not None:
            listed = literals != unlisted
            columns, literals = [column[listed] for column in columns], literals[listed]
        self._tables += 1
        arrays = {f"a{i}": np.ascontiguousarray(column) for i, column in enumerate(columns)}
        self._connection.register(name := f"r{self._tables}", {**arrays, "literal": literals})
        true, false = int((literals == TRUE).sum()), int((literals == FALSE).sum())
        return Relation(name, unlisted, true, false, len(literals) - true - false)

    def forecast(self, conditions: Sequence[Condition], kept: Sequence[Variable]) -> int:
        """The size of the join, if its conditions are independent."""
        size = self._numbering.size
        rows, among = prod(size(v.type) for v in variables_of(conditions, kept)), 1
        for condition in conditions:
            relation, terms, sign = condition
            if relation is None and sign:
                rows, among = rows * (len(terms) - 1), among * size(terms[0].type)
            elif relation and not condition.holds_unlisted:
                rows *= relation.open + (relation.true if sign else relation.false)
                among *= prod(size(term.type) for term in terms)
        return -(-rows // max(among, 1))

    def join(self, conditions: Sequence[Condition], kept: Sequence[Variable], most: int) -> Matches:
        """At most `most` rows."""
        columns: dict[Term, str] = {}
        sources, filters, literals = [], [], []
        determined = set(kept)

        def value(term: Term) -> str:
            is_variable = isinstance(term, Variable)
            return columns[term] if is_variable else str(self._numbering.of(term.type, term.name))

        ordered = sorted(conditions, key=lambda condition: condition.holds_unlisted)
        for index, condition in enumerate(ordered):
            for position, term in enumerate(() if condition.holds_unlisted else condition.terms):
                if isinstance(term, Variable):
                    columns.setdefault(term, f"t{index}.a{position}")
        for index, variable in enumerate(variables_of(conditions, kept)):
            if variable not in columns:
                columns[variable] = f"d{index}.range"
                sources.append(f"CROSS JOIN range({self._numbering.size(variable.type)}) d{index}")
        for index, condition in enumerate(ordered):
            relation, terms, sign = condition
            if relation is None:
                options = " OR ".join(f"{value(terms[0])} = {value(term)}" for term in terms[1:])
                filters.append(f"{'' if sign else 'NOT '}({options or 'false'})")
                continue
            same = ["true", *(f"t{index}.a{i} = {value(term)}" for i, term in enumerate(terms))]
            literal = f"t{index}.literal"
            if condition.holds_unlisted:
                sources.append(f"LEFT JOIN {relation.table} t{index} ON {' AND '.join(same)}")
                literal = f"coalesce({literal}, {relation.unlisted})"
            else:
                sources.insert(0, f"CROSS JOIN {relation.table} t{index}")
                filters += same
            filters.append(f"{literal} <> {FALSE if sign else TRUE}")
            if relation.open:
                literals.append(literal if sign else f"xor({literal}, 1)")
                determined.update(condition.variables)
        outputs = [*(columns[variable] for variable in kept), *literals]
        has_repeats = determined != columns.keys()
        outputs.append("count(*)" if has_repeats else "1")
        found = self._run(
            f"SELECT {', '.join(f'{output}::BIGINT AS c{i}' for i, output in enumerate(outputs))} "
            f"FROM (SELECT 1) {' '.join(sources)} WHERE {' AND '.join(filters) or 'true'} "
            f"{'GROUP BY ALL' if has_repeats else ''} LIMIT {min(most, 2**60)}"
        )
        # Threads deliver rows in any order, and a seed must give the same answer each time.
        rows = np.stack(found, axis=1)
        rows = rows[sorted_rows(found[:-1], len(rows))]
        rows = rows if rows[:, -1].all() else rows[:0]  # Counting nothing still gives a row.
        return Matches(list(rows.T[: len(kept)]), rows[:, len(kept) : -1], rows[:, -1])

    def _run(self, sql: str) -> list[Integers]:
        self._budget.check("grounding")
        seconds = min(self._budget.seconds_left + 0.01, threading.TIMEOUT_MAX)
        timer = threading.Timer(seconds, self._connection.interrupt)
        timer.start()
        try:
            return [np.asarray(x) for x in self._connection.execute(sql).fetchnumpy().values()]
        except duckdb.InterruptException:
            self._budget.check("grounding")
            raise
        except RuntimeError as error:  # This is how DuckDB reports Ctrl-C.
            raise (KeyboardInterrupt if str(error) == "Query interrupted" else error) from None
        except duckdb.OutOfMemoryException:
            cause = f"grounding needs more than the memory limit of {self._budget.megabytes:g} MB"
            raise UnansweredError(cause, fix="Raise --memory-limit.") from None
        finally:
            timer.cancel()
