"""Gather evidence from `.db` files, tables, folders of tables and DataFrames."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from liftwise.errors import InputError, Source
from liftwise.formats.db import read_db
from liftwise.formats.files import list_folder, read_text
from liftwise.limits import MAX_EVIDENCE_BYTES, Budget
from liftwise.logic import model as logic
from liftwise.logic.evidence import Evidence
from liftwise.logic.problem import Problem

if TYPE_CHECKING:
    from liftwise.formats.tables.reader import TableReader

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".duckdb")
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")


class Facts(NamedTuple):
    """Evidence given as the text of a `.db` file."""

    text: str
    name: str = "<facts>"


class Gathered(NamedTuple):
    facts: logic.Facts
    notes: tuple[str, ...]
    """What was skipped or assumed, which the user should hear of."""
    has_tables: bool

    def doubts(self, problem: Problem) -> Iterator[str]:
        """More notes, for which all the objects must be known."""
        if self.has_tables:
            from liftwise.formats.tables.doubts import lookalikes

            for name, population in problem.populations.items():
                yield from lookalikes(name, list(population.objects.names))


def read_evidence(
    items: Iterable[object], model: logic.Model, budget: Budget, earlier: logic.Facts
) -> Gathered:
    """An item is a `Path`, `Facts`, or a mapping from predicates to their tables."""
    gatherer = _Gatherer(model, budget, earlier)
    for item in items:
        gatherer.read(item)
    return gatherer.finish()


def tables_in(folder: Path) -> list[Path]:
    return [path for path in list_folder(folder) if path.suffix.lower() in TABLE_SUFFIXES]


class _Gatherer:
    def __init__(self, model: logic.Model, budget: Budget, earlier: logic.Facts) -> None:
        self._model, self._budget = model, budget
        self._listed = Evidence(earlier)
        self._notes: list[str] = []

    @cached_property
    def _tables(self) -> "TableReader":
        # Loading DuckDB and NumPy takes longer than a small query.
        from liftwise.formats.tables.reader import TableReader

        return TableReader(self._model, self._budget, self._notes)

    def read(self, item: object) -> None:
        if isinstance(item, Facts):
            read_db(item.text, item.name, self._model, self._listed, self._budget)
        elif isinstance(item, Mapping):
            for name, table in item.items():
                if isinstance(table, str | os.PathLike):
                    self._tables.read_file(Path(table), str(name))
                else:
                    self._tables.read_frame(table, str(name))
        elif not isinstance(item, Path):
            fix = 'Give a table with its predicate, as in evidence={"Friends": table}.'
            raise InputError(f"a {type(item).__name__} is not evidence by itself", fix=fix)
        elif item.is_dir():
            self._read_folder(item)
        elif item.suffix.lower() in TABLE_SUFFIXES:
            self._tables.read_file(item, item.stem)
        elif item.suffix.lower() in _WORKBOOK_SUFFIXES:
            fix = "Save each sheet as CSV, named after its predicate."
            raise InputError("workbooks are not read", Source(str(item)), fix)
        else:
            self.read(Facts(read_text(item, MAX_EVIDENCE_BYTES), str(item)))

    def _read_folder(self, folder: Path) -> None:
        tables = tables_in(folder)
        if not tables:
            fix = f"Tables end in {', '.join(TABLE_SUFFIXES)}. Give each .db file by its own path."
            raise InputError("this folder has no tables", Source(str(folder)), fix)
        for path in list_folder(folder):
            if path in tables:
                self.read(path)
            elif path.suffix.lower() in (".db", *_WORKBOOK_SUFFIXES) or (
                path.name.partition(".")[0] in self._model.predicates
            ):
                self._notes.append(f"{path} was skipped: only a folder's tables are read")

    def finish(self) -> Gathered:
        facts = self._listed.facts
        has_tables = "_tables" in vars(self)
        merged = self._tables.merged(facts) if has_tables else facts
        return Gathered(merged, tuple(self._notes), has_tables)
